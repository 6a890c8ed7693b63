package handlestore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/internal/recipe/rotation"
)

// upload is a value that no entry has yet: a durable blob, or bytes inside a handle.
type upload struct {
	writer *writer
	handle format.Handle // without its tag
	// published is set once a commit of the handle may have landed.
	published bool
	// spare is the key to delete when the write is over: this blob's until a
	// commit that points to it may have landed, then the replaced blob's or none.
	spare string
}

// content is a value on its way to a blob: data, unless there is a stream.
type content struct {
	data   []byte
	stream io.Reader
	err    error
}

func (s *Store[T]) encoded(value T) content {
	data, err := s.codec.Marshal(value)
	if err != nil {
		err = fmt.Errorf("encode the value: %w", err)
	}
	return content{data: data, err: err}
}

func streamed(r io.Reader) content {
	if r == nil {
		return content{err: fmt.Errorf("%w reader: it is nil", coord.ErrInvalid)}
	}
	return content{stream: r}
}

// buffered reads a stream into data if it has no more than limit bytes.
func (c content) buffered(ctx context.Context, limit int) (content, error) {
	if c.stream == nil || limit == 0 {
		return c, nil
	}
	head, err := io.ReadAll(io.LimitReader(async.Reader(ctx, c.stream), int64(limit)+1))
	if len(head) > limit {
		return content{stream: io.MultiReader(bytes.NewReader(head), c.stream)}, err
	}
	return content{data: head}, err
}

// write uploads a value, and then locks the name to point an entry to it.
func (s *core) write(ctx context.Context, name string, c content, point func(context.Context, string, *upload) (Version, error)) (_ Version, err error) {
	defer s.cleanupIfFailed(&err)
	if err := cmp.Or(s.checkCall(name), c.err); err != nil {
		return Version{}, err
	}
	u, err := s.upload(ctx, name, c)
	if err != nil {
		return Version{}, s.stripUnknownOutcome(ctx, err)
	}
	defer func() {
		if u.spare != "" {
			_ = s.discard(ctx, u.spare) // Its failure is not the write's.
		}
		if !u.published {
			err = s.stripUnknownOutcome(ctx, err)
		}
	}()
	unlock, err := s.lockName(ctx, name)
	if err != nil {
		return Version{}, err
	}
	defer unlock()
	return point(ctx, name, u)
}

// stripUnknownOutcome is for a call that failed before its deciding commit. If a step on
// the way has an unknown outcome, the caller must not take that for the call's.
func (s *core) stripUnknownOutcome(ctx context.Context, err error) error {
	if !errors.Is(err, coord.ErrOutcomeUnknown) {
		return err
	}
	return cmp.Or(s.interruption(ctx), fmt.Errorf("a step before the write failed: %s", err.Error()))
}

func (s *core) upload(ctx context.Context, name string, c content) (*upload, error) {
	w, err := s.currentWriter(ctx)
	if err != nil {
		return nil, err
	}
	if c, err = c.buffered(ctx, s.inlineBytes); err != nil {
		return nil, fmt.Errorf("write the value: %w", err)
	}
	if c.stream == nil && s.inlineBytes > 0 && len(c.data) <= s.inlineBytes {
		return &upload{writer: w, handle: format.InlineHandle(c.data)}, nil
	}
	var least uint64
	if r := rotation.From(ctx, s.nodes.Entry(name)); r != nil {
		least = r.LeastBlobNumber
	}
	key := w.newKey(least)
	var sum format.Checksum
	var source io.Reader
	if c.stream != nil {
		source = io.TeeReader(c.stream, &sum)
	} else {
		sum.Add(c.data)
		source = bytes.NewReader(c.data) // Buckets can see its length.
	}
	if err := s.bucket.Put(ctx, s.prefix+key, source); err != nil {
		_ = s.discard(ctx, key) // Only the reply may have been lost.
		return nil, fmt.Errorf("write the value: %w", err)
	}
	return &upload{writer: w, handle: format.Handle{Key: key, Size: sum.Size, CRC32C: sum.CRC32C}, spare: key}, nil
}

// publish commits ops that point an entry to the upload.
func (s *core) publish(ctx context.Context, u *upload, ops ...coord.Op) error {
	err := s.commit(ctx, append([]coord.Op{coord.Guard(u.writer.path)}, ops...)...)
	if err == nil || errors.Is(err, coord.ErrOutcomeUnknown) {
		u.published, u.spare = true, ""
	}
	if failure.At(err, u.writer.path, coord.ErrFenced) {
		s.writer.current.CompareAndSwap(u.writer, nil)
		return errStoreDeleted
	}
	return err
}
