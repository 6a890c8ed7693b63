package ha

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/rotation"
	"github.com/holdfast/holdfast/layout"
)

// rotate prepares an add that also removes the checkpoint that it makes surplus, and
// reserves the next id. Call end once the index has the outcome of the add: a reader
// who has waited for the removed checkpoint then looks for a newer one.
func (c *Checkpoints) rotate(ctx context.Context, id uint64) (_ context.Context, end func()) {
	var (
		request        rotation.Request
		old            uint64
		unlockOld      func()
		endReservation func(committed bool)
	)
	// Inline checkpoints can miss no file, so an old copy knows a newer file only by its id.
	if c.leader.cluster.options.InlineBytes > 0 && id <= c.counter.given.Load() {
		request.LeastBlobNumber = format.CheckpointBlobNumber(id)
	}
	request.Plan = func() (plan rotation.Plan) {
		keep := c.leader.cluster.options.KeepCheckpoints
		if old, unlockOld = c.tryLockSurplus(keep - 1); old != 0 {
			plan.Remove = layout.CheckpointName(old)
		}
		// Until a job trims, an old copy is known only by files for which it has given out no id.
		if c.index.count() >= keep-1 {
			if op, end, ok := c.counter.tryReserve(id); ok {
				plan.Ops, endReservation = []coord.Op{op}, end
			}
		}
		return plan
	}
	entry := format.Store(c.job.Checkpoints().Path).Entry(layout.CheckpointName(id))
	return rotation.With(ctx, entry, &request), func() {
		if request.Done.Remove != "" {
			c.index.remove(old)
		}
		if old != 0 {
			unlockOld()
		}
		if endReservation != nil {
			endReservation(len(request.Done.Ops) > 0)
		}
	}
}

// tryLockSurplus returns the newest checkpoint that may be trimmed now, or 0.
func (c *Checkpoints) tryLockSurplus(keep int) (id uint64, unlock func()) {
	if !c.added.Load() || c.unchecked.Load() != 0 {
		return 0, nil
	}
	if id = slices.Max(append(c.index.surplus(keep), 0)); id == 0 {
		return 0, nil
	}
	unlock, ok := c.locks.TryLock(id)
	if !ok {
		return 0, nil
	}
	if !c.index.isSurplus(id, keep) {
		unlock()
		return 0, nil
	}
	return id, unlock
}
