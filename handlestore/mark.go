package handlestore

import (
	"cmp"
	"context"
	"errors"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// tryRemove marks an entry by deleting its "locks" node, and then finishes the
// removal. The server refuses the mark while a lock is held, and afterwards nobody
// can take one.
//
// Each mark checks the entry's version, and a node that no later entry of that
// name has: its tag, or a lock. So a mark that arrives late spares any other value.
//
// It calls marked once it needs the name's lock no more.
func (s *core) tryRemove(ctx context.Context, name string, marked func()) (removed bool, _ error) {
	heldTag, isCurrent := "", false
	if l, held := s.heldLock(name); held && l.known != (Version{}) {
		switch err := s.releaseAndMark(ctx, name, l, l.known.sets); {
		case err == nil:
			marked()
			return finished(s.finish(ctx, name, l.known))
		case failure.Refused(err, coord.ErrNotEmpty), failure.Refused(err, coord.ErrBadVersion):
			heldTag = l.known.tag
		case !failure.Refused(err, coord.ErrNotFound):
			s.releaseTaken(ctx, []string{name})
			return false, err
		}
		isCurrent = true
	}

	// Releasing first means that of two holders who both remove, the later succeeds.
	s.queueRelease(name)
	if err := s.deleteQueued(ctx, name); err != nil {
		return false, err
	}
	// Only the first read can lag: an answered commit or a sync comes before the rest.
	for ; ; isCurrent = true {
		r, err := s.read(ctx, name)
		absent := errors.Is(err, coord.ErrNotFound)
		switch {
		case err != nil && !absent:
			return false, err
		case absent && !isCurrent:
			err = cmp.Or(s.checkGuardsAndSync(ctx), errEntryChanged)
		case absent, heldTag != "" && r.corrupt == nil && r.handle.Tag != heldTag:
			return true, nil // A holder means the entry that it held, and not a later one.
		default:
			err = s.markAndFinish(ctx, r, marked)
		}
		if errors.Is(err, errLocked) {
			return false, nil
		}
		if !errors.Is(err, errEntryChanged) {
			return finished(err)
		}
	}
}

// How an attempt at a removal ends without one.
var (
	errLocked       = errors.New("the entry is locked")
	errEntryChanged = errors.New("the entry has changed")
)

func finished(err error) (removed bool, _ error) { return err == nil, err }

// checkGuardsAndSync makes later reads current, and tells a deposed leader.
func (s *core) checkGuardsAndSync(ctx context.Context) error {
	if len(s.guards) > 0 {
		return s.commit(ctx)
	}
	return s.session.Sync(ctx)
}

func (s *core) releaseAndMark(ctx context.Context, name string, l lock, version coord.Version) error {
	err := s.commit(ctx,
		coord.Delete(l.path, coord.AnyVersion),
		coord.Check(s.nodes.Entry(name), version),
		coord.Delete(s.nodes.Locks(name), coord.AnyVersion))
	if err == nil {
		s.forget(name)
	}
	return err
}

// markAndFinish removes the entry that r was read from. It sends the mark even if
// r looks marked, since r may lag.
func (s *core) markAndFinish(ctx context.Context, r record, marked func()) error {
	if r.corrupt != nil {
		return s.removeDamaged(ctx, r.name)
	}
	tag := s.nodes.Tag(r.name, r.handle.Tag)
	err := s.commit(ctx,
		coord.Check(tag, coord.AnyVersion),
		coord.Check(s.nodes.Entry(r.name), r.node.Version),
		coord.Delete(s.nodes.Locks(r.name), coord.AnyVersion))
	switch {
	case err == nil, failure.At(err, s.nodes.Locks(r.name), coord.ErrNotFound):
		marked()
		return s.finish(ctx, r.name, r.version())
	case failure.Refused(err, coord.ErrNotEmpty):
		return errLocked
	case failure.Refused(err, coord.ErrBadVersion):
		return errEntryChanged
	case !failure.At(err, tag, coord.ErrNotFound):
		return err
	}
	switch err := s.confirmMark(ctx, r); {
	case errors.Is(err, format.ErrNodesMissing):
		return s.removeDamaged(ctx, r.name) // The entry is still there, and has lost its tag.
	case err == nil, errors.Is(err, coord.ErrNotFound):
		return errEntryChanged
	default:
		return err
	}
}

// removeDamaged has no tag to trust, so it takes a lock for the mark to check.
func (s *core) removeDamaged(ctx context.Context, name string) error {
	errs, taken := s.lockEach(ctx, []string{name})
	if errors.Is(errs[0], coord.ErrNotFound) {
		return s.removeIfDamaged(ctx, name)
	}
	if errs[0] != nil {
		return errs[0]
	}
	defer s.releaseTaken(ctx, taken)
	l, _ := s.heldLock(name)
	r, err := s.read(ctx, name)
	if err == nil {
		err = s.releaseAndMark(ctx, name, l, r.node.Version)
	}
	switch {
	case err == nil:
		return s.removeIfDamaged(ctx, name)
	case errors.Is(err, coord.ErrNotEmpty):
		return errLocked
	case errors.Is(err, coord.ErrNotFound), errors.Is(err, coord.ErrBadVersion):
		return errEntryChanged
	}
	return err
}
