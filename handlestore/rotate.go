package handlestore

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/recipe/rotation"
)

// publishAndRotate is publish with the work that r, unless it is nil, asks for besides.
//
// An entry that goes this way needs no mark. Its nodes go at once, and its blob
// afterwards as a replaced one does, so a crash in between leaves that to Collect.
func (s *core) publishAndRotate(ctx context.Context, r *rotation.Request, u *upload, ops ...coord.Op) error {
	if r == nil {
		return s.publish(ctx, u, ops...)
	}
	plan := r.Plan()
	old, unlock, ok := s.tryTakeHeld(plan.Remove)
	var removal []coord.Op
	if ok {
		defer unlock()
		removal = []coord.Op{
			coord.Delete(old.path, coord.AnyVersion),
			coord.Delete(s.nodes.Locks(plan.Remove), coord.AnyVersion), // refused while another store has a lock
			coord.Delete(s.nodes.Tag(plan.Remove, old.known.tag), coord.AnyVersion),
			coord.Delete(s.nodes.Entry(plan.Remove), old.known.sets),
		}
	} else {
		plan.Remove = ""
	}

	err := s.publish(ctx, u, slices.Concat(ops, removal, plan.Ops)...)
	if failed, blamed := errors.AsType[*coord.OpError](err); blamed && failed.Index > len(s.guards)+len(ops) {
		return s.publish(ctx, u, ops...)
	}
	if unknown, pending := errors.AsType[*coord.UnknownOutcomeError](err); pending && ok {
		s.discardIfLanded(displaced{old.known.key, unknown})
	}
	if err != nil {
		return err
	}
	if r.Done = plan; ok {
		s.forget(plan.Remove)
		s.discardLater(old.known.key)
	}
	return nil
}

// tryTakeHeld locks the name of a sound entry that the store holds. It does not wait,
// since the caller has locked another name.
func (s *core) tryTakeHeld(name string) (_ lock, unlock func(), ok bool) {
	if unlock, ok = s.names.TryLock(name); !ok {
		return lock{}, nil, false
	}
	if l, _ := s.heldLock(name); l.known != (Version{}) {
		return l, unlock, true
	}
	unlock()
	return lock{}, nil, false
}
