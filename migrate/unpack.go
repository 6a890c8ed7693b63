package migrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/migrate/internal/archive"
)

// checkpointMargin covers over a year of 100 checkpoints a second.
const checkpointMargin = 1 << 32

var counterSuffix = func() string {
	job, _ := anyCluster.Job("any")
	return strings.TrimPrefix(job.Counter(), job.Path())
}()

// unpacker writes a backup's files and nodes under new names. The attempt is the files' writer.
type unpacker struct {
	*root
	bucket blob.Bucket
	step   *step
	ids    map[string]string // new store ids, by old
	files  []restoredFile
	small  map[string][]byte // files that wait to be written together
}

type restoredFile struct {
	key     string
	size    int64
	crc     uint32
	isNamed bool
}

func (u *unpacker) newID(old string) string {
	if u.ids[old] == "" {
		u.ids[old] = randid.New()
	}
	return u.ids[old]
}

func (u *unpacker) unpack(ctx context.Context, in *archive.Reader) (revision int64, err error) {
	u.small = map[string][]byte{}
	revision, err = in.Each(
		func(key string, size int64, content io.Reader) error { return u.putFile(ctx, key, size, content) },
		func(nodes []archive.Node) error { return u.putNodes(ctx, nodes) })
	if err == nil {
		err = u.putSmall(ctx)
	}
	var spare []string // the values of what the backup left out after all
	for _, f := range u.files {
		if !f.isNamed {
			spare = append(spare, f.key)
		}
	}
	if err == nil && len(spare) > 0 && !u.options.DryRun {
		err = u.bucket.Delete(ctx, spare...)
	}
	return revision, err
}

// firstError keeps a failure of the archive from being taken for one of the bucket.
type firstError struct {
	io.Reader
	err error
}

func (r *firstError) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}

func (u *unpacker) putFile(ctx context.Context, oldKey string, size int64, content io.Reader) (err error) {
	oldID, _, _ := format.ParseBlobKey(path.Base(oldKey))
	key := path.Join(path.Dir(oldKey), format.BlobKey(u.newID(oldID), u.record.Attempt, uint64(len(u.files)+1)))
	sum := new(format.Checksum)
	source := &firstError{Reader: io.TeeReader(async.Reader(ctx, content), io.MultiWriter(sum, u.step))}
	switch {
	case u.options.DryRun:
		_, err = io.Copy(io.Discard, source)
	case size > smallFile:
		err = u.put(ctx, key, source)
	default:
		if u.small[key], err = io.ReadAll(source); err == nil && len(u.small) == batchSize {
			err = u.putSmall(ctx)
		}
	}
	u.files = append(u.files, restoredFile{key: key, size: size, crc: sum.CRC32C})
	if source.err != nil {
		return source.err
	}
	return err
}

func (u *unpacker) put(ctx context.Context, key string, content io.Reader) error {
	err := u.bucket.Put(ctx, key, content)
	if errors.Is(err, blob.ErrInvalid) || errors.Is(err, coord.ErrInvalid) {
		return refuse("the storage cannot hold %q: %w", key, err)
	}
	return err
}

func (u *unpacker) putSmall(ctx context.Context) error {
	defer clear(u.small)
	keys := slices.Sorted(maps.Keys(u.small))
	return async.ForEach(len(keys), func(i int) error { return u.put(ctx, keys[i], bytes.NewReader(u.small[keys[i]])) })
}

func (u *unpacker) putNodes(ctx context.Context, nodes []archive.Node) error {
	levels := map[int][]change{}
	for _, n := range nodes {
		c, err := u.translate(n)
		if err != nil {
			return err
		}
		levels[depth(n.Path)] = append(levels[depth(n.Path)], c)
		u.step.add(len(c.ops), min(n.File, 1), int64(len(n.Data)))
	}
	if u.options.DryRun {
		return nil
	}
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		if err := u.apply(ctx, levels[depth]); errors.Is(err, coord.ErrNotFound) || errors.Is(err, coord.ErrExists) {
			return fmt.Errorf("%w: it is damaged: %w", ErrBadArchive, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) translate(n archive.Node) (change, error) {
	if n.File > 0 {
		return u.translateEntry(n)
	}
	data := n.Data
	if handle, err := format.Decode[format.Handle](data); handle.IsInline() {
		return u.createEntry(n.Path, handle)
	} else if err == nil { // It would point to a file of the original's.
		return change{}, fmt.Errorf("%w: the entry %q has no file", ErrBadArchive, n.Path)
	}
	if format.IsIdentity(n.Path, data) {
		old, _ := format.Decode[format.Identity](data)
		data = format.Encode(format.Identity{ID: u.newID(old.ID)})
	}
	if strings.HasSuffix(n.Path, counterSuffix) {
		if counter, err := format.Decode[format.Counter](data); err == nil {
			data = format.Encode(format.Counter{Last: counter.Last + min(checkpointMargin, (math.MaxUint64-counter.Last)/2)})
		}
	}
	if needsSeal(n.Path, data) {
		data = format.Sealed{By: u.record.ID, Record: data}.Encode()
	}
	return create(n.Path, data), checkFits(u.path, n.Path, data)
}

func (u *unpacker) translateEntry(n archive.Node) (change, error) {
	f := &u.files[n.File-1]
	if f.isNamed {
		return change{}, fmt.Errorf("%w: the entry %q has another's file", ErrBadArchive, n.Path)
	}
	f.isNamed = true
	return u.createEntry(n.Path, format.Handle{Key: path.Base(f.key), Size: f.size, CRC32C: f.crc})
}

// createEntry gives the entry a new tag, so that no version of the original's matches it.
func (u *unpacker) createEntry(node string, handle format.Handle) (change, error) {
	handle.Tag = randid.New()
	store, name := format.Store(strings.TrimSuffix(path.Dir(node), "/")), path.Base(node)
	data := format.Encode(handle)
	c := create(node, data)
	c.ops = append(c.ops, coord.Create(store.Tag(name, handle.Tag), nil), coord.Create(store.Locks(name), nil))
	return c, checkFits(u.path, store.Tag(name, handle.Tag), data)
}
