package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// Leave deletes the place's nodes, and tells whether its node was still there. Only if so
// does it delete the nodes in with, in the same commit. After an error it can be called again.
func (p *Place) Leave(ctx context.Context, with ...string) (present bool, _ error) {
	q, session := p.queue, p.queue.site.Session
	if p.unsettled {
		// Whatever a pending commit does, the deletes below undo.
		if err := session.Settle(ctx); err != nil {
			return false, err
		}
	}
	if p.ticket != "" {
		with = append(slices.Clip(with), p.ticket)
	}
	ops := []coord.Op{coord.Delete(p.path, coord.AnyVersion)}
	for _, path := range with {
		ops = append(ops, coord.Delete(path, coord.AnyVersion))
	}
	// With either, the commit leaves nothing to clean up.
	hoped := slices.Concat(p.removals(ctx), p.successorCheck())
	for {
		revision, err := session.Commit(ctx, slices.Concat(ops, hoped)...)
		failed, blamed := errors.AsType[*coord.OpError](err)
		switch {
		case err == nil:
			q.left.Store(int64(revision))
			if len(hoped) == 0 {
				p.removeUnused(ctx)
			}
			return true, nil
		case failure.At(err, p.path, coord.ErrNotFound):
			return false, p.leaveEvicted(ctx)
		case len(hoped) > 0 && (!blamed || failed.Index >= len(ops)):
			hoped = nil // Somebody has come or gone.
		case blamed && errors.Is(err, coord.ErrNotFound):
			ops = slices.Delete(ops, failed.Index, failed.Index+1)
		default:
			return false, err
		}
	}
}

func (p *Place) leaveEvicted(ctx context.Context) error {
	if p.ticket != "" {
		_, err := p.queue.site.Session.Commit(ctx, coord.Delete(p.ticket, coord.AnyVersion))
		if failure.IgnoreNotFound(err) != nil {
			return err
		}
	}
	p.removeUnused(ctx)
	return nil
}

func (p *Place) removeUnused(ctx context.Context) {
	switch {
	case !p.queue.isElection():
		p.queue.removeIfIdle(ctx)
	case p.refused && p.madeDir:
		p.queue.site.RemoveDir(ctx)
	}
}
