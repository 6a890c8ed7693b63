package ha

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/layout"
)

// Latest returns the newest checkpoint, or the zero [Checkpoint] if there is none.
//
// If the newest is damaged, Latest returns its ID with an error that matches
// [handlestore.ErrCorrupt]. It never falls back by itself: to accept the loss, pick
// an older one from [Checkpoints.Recover].
func (c *Checkpoints) Latest(ctx context.Context) (latest Checkpoint, err error) {
	defer describe(&err, "get the latest checkpoint")
	latest.ID, err = c.withNewest(ctx, func(_ uint64, entry handlestore.Entry[[]byte]) (err error) {
		latest.State, err = entry.Value(ctx)
		return err
	})
	return latest, err
}

// withNewest locks the newest checkpoint, if any, and spares it during use.
func (c *Checkpoints) withNewest(ctx context.Context, use func(uint64, handlestore.Entry[[]byte]) error) (uint64, error) {
	if err := c.catchUp(ctx); err != nil {
		return 0, err
	}
	for {
		id := c.index.pin(0)
		if id == 0 {
			c.unpin(id)
			// Only a term that still holds can trust an empty listing.
			return 0, c.leader.commit(ctx)
		}
		entry, err := c.getPinned(ctx, id)
		gone := errors.Is(err, coord.ErrNotFound)
		if err == nil {
			err = use(id, entry)
		}
		c.noteDamage(id, err)
		c.unpin(id)
		if !gone {
			return id, err
		}
		// It may have gone in an add whose outcome is unknown. That one must be in the
		// index first, or another call could find the job without a checkpoint.
		if err := c.catchUp(ctx); err != nil {
			return 0, err
		}
		c.index.remove(id)
	}
}

// getPinned waits for a trim that began before the pin.
func (c *Checkpoints) getPinned(ctx context.Context, id uint64) (handlestore.Entry[[]byte], error) {
	unlock, err := c.locks.RLock(ctx, id)
	if err != nil {
		return handlestore.Entry[[]byte]{}, err
	}
	defer unlock()
	return c.store.GetAndLock(ctx, layout.CheckpointName(id))
}

func (c *Checkpoints) unpin(id uint64) {
	c.index.unpin(id)
	if len(c.surplus()) > 0 {
		c.trimmer.schedule()
	}
}

func (c *Checkpoints) noteDamage(id uint64, err error) {
	if errors.Is(err, handlestore.ErrCorrupt) {
		c.index.markCorrupt(id)
	}
	if errors.Is(err, errors.ErrUnsupported) && errors.Is(err, handlestore.ErrCorrupt) {
		c.index.pin(id) // A later release wrote it, and can still read it.
	}
}

// Recover locks all of the job's checkpoints, and returns their ids, the newest
// first. It reads no state, so damaged ones are among them.
func (c *Checkpoints) Recover(ctx context.Context) (ids []uint64, err error) {
	defer describe(&err, "recover checkpoints")
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	entries, err := c.store.GetAllAndLock(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if id, ok := layout.ParseCheckpointName(entry.Name); ok && id > 0 {
			c.noteDamage(id, entry.Err)
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil, c.leader.commit(ctx) // Locking has not checked the term.
	}
	c.releaseOlder(ctx)
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids, nil
}

// Get returns one checkpoint. It fails with [coord.ErrNotFound] if that is not kept,
// and with [handlestore.ErrCorrupt] if it is damaged.
func (c *Checkpoints) Get(ctx context.Context, id uint64) (_ Checkpoint, err error) {
	defer describe(&err, "get checkpoint")
	entry, done, err := c.lock(ctx, id)
	if err != nil {
		return Checkpoint{}, err
	}
	defer done()
	state, err := entry.Value(ctx)
	if err != nil {
		c.noteDamage(id, err)
		return Checkpoint{}, err
	}
	return Checkpoint{ID: id, State: state}, nil
}

// Open is [Checkpoints.Get] for a state of any size. Damage may show only at the end,
// so trust nothing until the reader has returned [io.EOF]. The context covers the
// reading. The checkpoint is not trimmed until the reader is closed.
func (c *Checkpoints) Open(ctx context.Context, id uint64) (_ io.ReadCloser, err error) {
	defer describe(&err, "open checkpoint")
	entry, done, err := c.lock(ctx, id)
	if err != nil {
		return nil, err
	}
	state, err := entry.Open(ctx)
	if err != nil {
		c.noteDamage(id, err)
		done()
		return nil, err
	}
	return &stateReader{state: state, checkpoints: c, id: id, done: sync.OnceFunc(done)}, nil
}

// lock spares a checkpoint from trimming until done.
func (c *Checkpoints) lock(ctx context.Context, id uint64) (entry handlestore.Entry[[]byte], done func(), err error) {
	if id == 0 {
		return entry, nil, fmt.Errorf("%w: ids start at 1", coord.ErrNotFound)
	}
	c.index.pin(id)
	if entry, err = c.getPinned(ctx, id); err != nil {
		c.noteDamage(id, err)
		c.unpin(id)
		return entry, nil, err
	}
	return entry, func() { c.unpin(id) }, nil
}

type stateReader struct {
	state       io.ReadCloser
	checkpoints *Checkpoints
	id          uint64
	done        func()
}

func (r *stateReader) Read(p []byte) (int, error) {
	n, err := r.state.Read(p)
	r.checkpoints.noteDamage(r.id, err)
	return n, err
}

func (r *stateReader) Close() error {
	defer r.done()
	return r.state.Close()
}
