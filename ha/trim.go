package ha

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/recipe"
	"github.com/holdfast/holdfast/layout"
)

func (c *Checkpoints) surplus() []uint64 {
	if !c.added.Load() {
		return nil
	}
	return c.index.surplus(c.leader.cluster.options.KeepCheckpoints)
}

// pinIfStale keeps earlier terms' checkpoints if the tree seems to be an old copy. The
// current tree may still need their files, and those that lack one are the evidence
// that stops every later collection.
func (c *Checkpoints) pinIfStale(ctx context.Context) error {
	newest := c.unchecked.Load()
	if newest == 0 {
		return nil
	}
	l := c.leader
	switch err := l.checkJob(ctx, c.job); {
	case errors.Is(err, handlestore.ErrStale):
		l.warn("keeping the checkpoints of earlier terms", err)
		c.index.pinUpTo(newest)
	case err != nil:
		return err
	}
	c.unchecked.Store(0)
	return nil
}

// trim leaves to an earlier trim what that has begun. A deletion that hangs then keeps
// no later checkpoint from being marked, which frees its lock.
func (c *Checkpoints) trim(ctx context.Context) error {
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	own, others, end := c.index.beginTrim(c.surplus())
	err := c.removeAll(ctx, own)
	end()
	if err != nil {
		return err
	}
	for _, ended := range others {
		select {
		case <-ended: // If it failed, it is retried.
		case <-ctx.Done():
		}
	}
	return nil
}

// trimLast does what the end of the term has interrupted. The first pass may only wait for that to stop.
func (c *Checkpoints) trimLast() {
	ctx, cancel := context.WithTimeout(c.leader.term.Context(), recipe.CleanupGrace)
	defer cancel()
	if ctx.Err() == nil && c.trim(ctx) == nil {
		_ = c.trim(ctx) // The next leader trims what is left.
	}
}

func (c *Checkpoints) removeAll(ctx context.Context, surplus []uint64) error {
	if len(surplus) == 0 {
		return nil
	}
	if err := c.pinIfStale(ctx); err != nil {
		return err
	}
	removed := make([]bool, len(surplus))
	errs := async.Each(len(surplus), func(i int) (err error) {
		removed[i], err = c.removeIfSurplus(ctx, surplus[i])
		return err
	})
	var gone []uint64
	for i, id := range surplus {
		if removed[i] {
			gone = append(gone, id)
		}
	}
	c.index.remove(gone...)
	return cmp.Or(errs...)
}

// removeIfSurplus decides with the checkpoint locked in this process. A reader shares the store's
// lock with the trimmer, so only its pin can spare the checkpoint.
func (c *Checkpoints) removeIfSurplus(ctx context.Context, id uint64) (removed bool, _ error) {
	unlock, err := c.locks.Lock(ctx, id)
	if err != nil {
		return false, err
	}
	defer unlock()
	if !c.index.isSurplus(id, c.leader.cluster.options.KeepCheckpoints) {
		return false, nil
	}
	removed, err = c.store.ReleaseAndTryRemove(ctx, layout.CheckpointName(id))
	if err == nil && !removed {
		err = fmt.Errorf("%w: another process has checkpoint %d locked", ErrInUse, id)
	}
	return removed, err
}
