package handlestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
)

// trustedSize is the most memory set aside on a handle's word alone.
const trustedSize = 64 << 20

// Value fetches the entry's value, verifies it and decodes it. It fails with
// [ErrReplaced] if the value has been replaced since the entry was read, with
// [coord.ErrNotFound] if the entry has been removed, and with [ErrCorrupt] if the
// blob is missing or damaged. A value inside its handle came with the entry, and is
// returned as it was then.
func (e Entry[T]) Value(ctx context.Context) (value T, err error) {
	r, err := e.Open(ctx)
	if err != nil {
		return value, err
	}
	defer r.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(e.Size, trustedSize)+bytes.MinRead))
	if _, err := data.ReadFrom(r); err != nil {
		return value, err
	}
	if value, err = e.store.codec.Unmarshal(data.Bytes()); err != nil {
		return value, fmt.Errorf("decode %q: %w", e.Name, err)
	}
	return value, nil
}

// Values fetches the entries' values concurrently, as [Entry.Value] does, and
// returns them in the same order. It goes on past a failure, which leaves a zero
// value, and joins the errors.
func Values[T any](ctx context.Context, entries []Entry[T]) ([]T, error) {
	values := make([]T, len(entries))
	errs := async.Each(len(entries), func(i int) (err error) {
		values[i], err = entries[i].Value(ctx)
		return err
	})
	return values, joinDistinct(errs, ctx.Err())
}

// Open streams the entry's bytes, without the codec. It fails as [Entry.Value]
// does. The checksum can be judged only at the end, so trust nothing that was
// read until the reader has returned [io.EOF]. The context covers the reading.
func (e Entry[T]) Open(ctx context.Context) (_ io.ReadCloser, err error) {
	defer describe(&err, "read", e.Name)
	switch {
	case e.store == nil:
		return nil, fmt.Errorf("%w entry: it did not come from a store", coord.ErrInvalid)
	case e.Err != nil:
		return nil, e.Err
	case e.Version.key == "":
		return io.NopCloser(async.Reader(ctx, strings.NewReader(e.inline))), nil
	}
	r := &valueReader{ctx: ctx, store: e.store.core, name: e.Name, version: e.Version, want: format.Checksum{Size: e.Size, CRC32C: e.crc32c}}
	if r.blob, err = e.store.bucket.Get(ctx, r.key()); err != nil {
		return nil, r.explain(err)
	}
	return r, nil
}

// valueReader checks a blob against its handle.
type valueReader struct {
	ctx       context.Context
	store     *core
	name      string
	version   Version
	blob      io.ReadCloser
	want, got format.Checksum
	err       error
}

func (r *valueReader) key() string { return r.store.prefix + r.version.key }

// Read withholds the last bytes of a bad blob, so that a caller who reads exactly
// its size still gets the error.
func (r *valueReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.blob.Read(p)
	r.got.Add(p[:n])
	switch {
	case r.got.Size > r.want.Size:
		r.err = fmt.Errorf("%w: the blob %q is longer than its %d bytes", ErrCorrupt, r.key(), r.want.Size)
	case r.got.Size == r.want.Size && r.got.CRC32C != r.want.CRC32C:
		r.err = fmt.Errorf("%w: the blob %q fails its checksum", ErrCorrupt, r.key())
	case err == io.EOF && r.got.Size < r.want.Size:
		r.err = fmt.Errorf("%w: the blob %q has %d of its %d bytes", ErrCorrupt, r.key(), r.got.Size, r.want.Size)
	case err != nil && err != io.EOF:
		r.err = r.explain(err)
	default:
		return n, err
	}
	describe(&r.err, "read", r.name)
	return 0, r.err
}

// WriteTo lets [io.Copy] fetch and check one piece while it writes another.
func (r *valueReader) WriteTo(w io.Writer) (int64, error) {
	if r.want.Size > pieceSize {
		return copyOverlapped(w, r)
	}
	return io.Copy(w, struct{ io.Reader }{r}) // The wrapper hides this method.
}

func (r *valueReader) Close() error { return r.blob.Close() }

// explain finds out whether the bucket failed because the entry has moved on.
func (r *valueReader) explain(bucketErr error) error {
	missing := errors.Is(bucketErr, blob.ErrNotFound)
	var now record
	err := r.store.session.Sync(r.ctx)
	if err == nil {
		now, err = r.store.readLive(r.ctx, r.name)
	}
	switch {
	case errors.Is(err, coord.ErrNotFound):
		return fmt.Errorf("%w: the entry was removed", coord.ErrNotFound)
	case err == nil && now.handle.Key != r.version.key:
		return ErrReplaced
	case !missing:
		return bucketErr
	case err != nil:
		return fmt.Errorf("look up the entry, whose blob is gone: %w", err)
	}
	return fmt.Errorf("%w: the blob %q is missing; is this the right storage?", ErrCorrupt, r.key())
}
