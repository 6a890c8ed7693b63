package handlestore

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// lock is a lock node that the store holds. Its name is never used again, so
// while the node exists the entry is the one that was locked.
type lock struct {
	path string
	// known is the entry's version when last seen, and zero if it was corrupt.
	known Version
}

func (s *core) newLock(name string) lock {
	return lock{path: s.nodes.Locks(name) + "/" + randid.New()}
}

func (s *core) heldLock(name string) (lock, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, ok := s.held[name]
	return l, ok
}

func (s *core) hold(name string, l lock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[name] = l
}

// remember notes an entry's version, unless its lock has just been released.
func (s *core) remember(name string, version Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l, ok := s.held[name]; ok {
		s.held[name] = lock{path: l.path, known: version}
	}
}

// forget is for a lock whose node is known to be gone.
func (s *core) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, name)
}

// lockAttempt is the making of one lock, or the check that a held one is still
// there: Clear may have taken it.
type lockAttempt struct {
	name  string
	lock  lock
	isNew bool
}

// lockEach locks the names in concurrent batches. It returns an error for each,
// which is coord.ErrNotFound for an entry that is absent or marked, and the
// names whose locks are new.
func (s *core) lockEach(ctx context.Context, names []string) (errs []error, taken []string) {
	attempts := make([]lockAttempt, len(names))
	for i, name := range names {
		l, held := s.heldLock(name)
		if !held {
			l = s.newLock(name)
		}
		attempts[i] = lockAttempt{name: name, lock: l, isNew: !held}
	}
	errs = async.Batches(attempts, coord.MaxOps-len(s.guards), func(batch []lockAttempt) error {
		ops := make([]coord.Op, len(batch))
		for i, a := range batch {
			if ops[i] = coord.Check(a.lock.path, coord.AnyVersion); a.isNew {
				ops[i] = coord.CreateEphemeral(a.lock.path, s.owner)
			}
		}
		return s.commit(ctx, ops...)
	}, func(err error) bool { return failure.Refused(err, coord.ErrNotFound) })

	var lost []int
	for i, a := range attempts {
		switch gone := failure.Refused(errs[i], coord.ErrNotFound); {
		case gone && a.isNew:
			errs[i] = coord.ErrNotFound
		case gone:
			s.forget(a.name)
			lost = append(lost, i)
		case a.isNew && errs[i] == nil:
			s.hold(a.name, a.lock)
			taken = append(taken, a.name)
		case a.isNew:
			s.queueDeleteIfUnknown(a.name, a.lock.path, errs[i])
		}
	}
	if len(lost) == 0 {
		return errs, taken
	}
	lostNames := make([]string, len(lost))
	for j, i := range lost {
		lostNames[j] = names[i]
	}
	retried, retaken := s.lockEach(ctx, lostNames)
	for j, i := range lost {
		errs[i] = retried[j]
	}
	return errs, append(taken, retaken...)
}

// Release gives up the store's lock on an entry. Holding none is no error. If
// ctx ends first, the release is finished in the background.
func (s *Store[T]) Release(ctx context.Context, name string) (err error) {
	defer describe(&err, "release", name)
	defer s.cleanupIfFailed(&err)
	if err := s.checkCall(name); err != nil {
		return err
	}
	s.queueRelease(name)
	unlock, err := s.lockName(ctx, name)
	if err == nil {
		unlock()
	}
	return err
}

// ReleaseAll gives up all of the store's locks, as [Store.Release] does.
func (s *Store[T]) ReleaseAll(ctx context.Context) (err error) {
	defer describe(&err, "release all in", s.path)
	defer s.cleanupIfFailed(&err)
	s.queueReleaseAll()
	unlock, err := s.lockAllNames(ctx)
	if err == nil {
		unlock()
	}
	return err
}

// Holders returns the [Config.Owner] of each store that has the entry locked.
func (s *Store[T]) Holders(ctx context.Context, name string) (owners []string, err error) {
	defer describe(&err, "list holders of", name)
	if err := s.checkCall(name); err != nil {
		return nil, err
	}
	ids, err := s.children(ctx, s.nodes.Locks(name))
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(ids))
	for i, id := range ids {
		paths[i] = s.nodes.Locks(name) + "/" + id
	}
	nodes, err := s.session.GetMany(ctx, paths)
	if err != nil {
		return nil, fmt.Errorf("read a lock: %w", err)
	}
	for _, node := range nodes {
		if node.Exists {
			owners = append(owners, string(node.Data))
		}
	}
	return owners, nil
}
