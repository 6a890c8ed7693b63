package migrate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
	"github.com/holdfast/holdfast/migrate/internal/archive"
)

const (
	// smallFile is the largest value that is read whole, so that many can be under way at once.
	smallFile = 256 << 10
	// mostTries bounds the chase after a value that others keep replacing.
	mostTries = 100
)

func (b *backup) copyStore(ctx context.Context, n *node, save func(saved) error) error {
	store := format.Store(n.path)
	identity, err := readNode(ctx, b.session, store.Identity())
	if err != nil || !identity.Exists {
		return err
	}
	if _, err := format.Decode[format.Identity](identity.Data); err != nil {
		return b.damaged(n.path, err)
	}
	if err := cmp.Or(save(n.saved()), save(identity.saved())); err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Clone(n.children), func(name string) bool { return name == format.IdentityName })
	if newest := cluster.NewestCheckpoint(names); newest > 0 {
		entry, err := b.copyNewest(ctx, store, newest)
		if err == nil && entry.isEntry {
			err = save(entry)
		}
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == layout.CheckpointName(newest) })
	}
	for batch := range slices.Chunk(names, batchSize) {
		entries := make([]saved, len(batch))
		err := async.ForEach(len(batch), func(i int) (err error) {
			entries[i], _, err = b.copyEntry(ctx, store, batch[i])
			return err
		})
		for _, entry := range entries {
			if err == nil && entry.isEntry {
				err = save(entry)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyNewest copies a checkpoint that is no older than wanted, unless the job has lost them all.
func (b *backup) copyNewest(ctx context.Context, store format.Store, wanted uint64) (saved, error) {
	entry, isGone, err := b.copyEntry(ctx, store, layout.CheckpointName(wanted))
	for try := 0; isGone && err == nil; try++ {
		if try == mostTries {
			return saved{}, fmt.Errorf("each checkpoint of %q was trimmed before it could be read: let the backup write, so that it can lock one, or keep more checkpoints", store)
		}
		names, listErr := b.session.Children(ctx, string(store))
		newest := cluster.NewestCheckpoint(names)
		if newest <= wanted {
			return saved{}, failure.IgnoreNotFound(listErr)
		}
		// A job can be faster than a round trip, so each try aims further ahead.
		ahead := min(uint64(1)<<min(try, 8), math.MaxUint64-newest+1)
		locks := b.lockCheckpoints(ctx, store, newest, ahead)
		for i, lock := range locks {
			if lock != "" {
				wanted = newest + uint64(i)
			}
		}
		wanted = max(wanted, newest)
		entry, isGone, err = b.copyEntry(ctx, store, layout.CheckpointName(wanted))
		b.unlock(ctx, locks)
	}
	return entry, err
}

// lockCheckpoints returns the lock's path for each id that it could lock. A leader's adds go on
// regardless, and it trims a locked checkpoint later.
func (b *backup) lockCheckpoints(ctx context.Context, store format.Store, first, count uint64) []string {
	locks := make([]string, count)
	async.Each(len(locks), func(i int) error {
		lock := store.Locks(layout.CheckpointName(first+uint64(i))) + "/" + randid.New()
		_, err := b.session.Commit(ctx, coord.CreateEphemeral(lock, []byte("a backup")))
		if err == nil {
			locks[i] = lock
		}
		return err
	})
	return locks
}

// unlock leaves a lock that it cannot delete to the end of the session.
func (b *backup) unlock(ctx context.Context, locks []string) {
	locks = slices.DeleteFunc(locks, func(lock string) bool { return lock == "" })
	async.Each(len(locks), func(i int) error {
		_, err := b.session.Commit(ctx, coord.Delete(locks[i], coord.AnyVersion))
		return err
	})
}

// copyEntry writes an entry's file, if it has one, to the archive. It returns no entry for one that is gone, or
// damaged and skipped.
func (b *backup) copyEntry(ctx context.Context, store format.Store, name string) (_ saved, isGone bool, _ error) {
	var failed string // the key whose file could not be read
	var cause error
	for range mostTries {
		n, err := readNode(ctx, b.session, store.Entry(name))
		if err != nil || !n.Exists {
			return saved{}, true, err
		}
		handle, err := format.Decode[format.Handle](n.Data)
		switch {
		case err != nil:
			return saved{}, false, b.damaged(n.path, err)
		case !n.has(format.LocksName):
			return saved{}, true, nil // It is marked for removal.
		case handle.IsInline():
			return saved{archive.Node{Path: n.path, Data: n.Data}, n.Created, true}, false, nil
		case handle.Key == failed && errors.Is(cause, blob.ErrNotFound) && b.dirs.isGuess(handle):
			if err := b.dirs.search(ctx, b.bucket, handle); err != nil {
				return saved{}, false, err
			}
		case handle.Key == failed && errors.Is(cause, blob.ErrNotFound):
			return saved{}, false, b.damaged(n.path, fmt.Errorf("%w: its file %q is missing; is this the right storage?", format.ErrCorrupt, b.dirs.key(store, handle)))
		case handle.Key == failed && errors.Is(cause, format.ErrCorrupt):
			return saved{}, false, b.damaged(n.path, cause)
		case handle.Key == failed:
			return saved{}, false, fmt.Errorf("%q: %w", n.path, cause)
		}
		key := b.dirs.key(store, handle)
		file, err := b.copyValue(ctx, key, handle)
		if err == nil {
			return saved{archive.Node{Path: n.path, File: file}, n.Created, true}, false, nil
		}
		// The next reading tells whether the entry has moved on. A search may have ended meanwhile, too.
		if failed, cause = handle.Key, err; key != b.dirs.key(store, handle) {
			failed = ""
		}
		if err := b.session.Sync(ctx); err != nil {
			return saved{}, false, err
		}
	}
	return saved{}, false, fmt.Errorf("%q was replaced %d times before it could be read", store.Entry(name), mostTries)
}

func (b *backup) copyValue(ctx context.Context, key string, handle format.Handle) (file int, _ error) {
	if b.options.DryRun {
		b.step.add(0, 0, handle.Size)
		return 1, nil
	}
	if handle.Size > smallFile { // It is opened only when its turn has come.
		if err := b.writing.Lock(ctx); err != nil {
			return 0, err
		}
		defer b.writing.Unlock()
	}
	r, err := b.bucket.Get(ctx, key)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	value := io.Reader(r)
	if handle.Size <= smallFile {
		data, err := io.ReadAll(io.LimitReader(r, handle.Size+1))
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = b.writing.Lock(ctx)
		}
		if err != nil {
			return 0, err
		}
		defer b.writing.Unlock()
		value = bytes.NewReader(data)
	}
	sum := new(format.Checksum)
	file, err = b.out.File(key, handle.Size, io.TeeReader(value, io.MultiWriter(sum, b.step)))
	if err == nil {
		_, err = io.CopyN(io.Discard, value, 1)
		if errors.Is(err, io.EOF) && sum.CRC32C == handle.CRC32C {
			return file, nil
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: its file %q has another size or checksum", format.ErrCorrupt, path.Base(key))
	}
	return 0, err
}
