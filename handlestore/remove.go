package handlestore

import (
	"context"
	"sync"

	"github.com/holdfast/holdfast/internal/async"
)

// ReleaseAndTryRemove gives up the store's lock, if it holds one, and removes the
// entry and its value unless another store has it locked. It reports whether the
// entry is gone; one that was absent counts. A damaged entry is removed too.
//
// The lock is released even if the call fails. A removal that failed can be
// repeated, by any store.
func (s *Store[T]) ReleaseAndTryRemove(ctx context.Context, name string) (removed bool, err error) {
	defer describe(&err, "remove", name)
	defer s.cleanupIfFailed(&err)
	if err := s.checkCall(name); err != nil {
		return false, err
	}
	unlock, err := s.lockName(ctx, name)
	if err != nil {
		s.queueRelease(name)
		return false, err
	}
	// A deletion that hangs then holds up no call that needs every name.
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	return s.tryRemove(ctx, name, unlock)
}

// ReleaseAndTryRemoveAll calls [Store.ReleaseAndTryRemove] on every entry, and
// returns the names that other stores' locks have kept. It goes on past a
// failure, and joins the errors. With [ErrStale] it only releases.
func (s *Store[T]) ReleaseAndTryRemoveAll(ctx context.Context) (kept []string, err error) {
	defer describe(&err, "remove all in", s.path)
	defer s.cleanupIfFailed(&err)
	unlock, err := s.lockAllNames(ctx)
	if err != nil {
		s.queueReleaseAll()
		return nil, err
	}
	defer unlock()
	names, err := s.namesToRemove(ctx)
	if err != nil {
		s.queueReleaseAll()
		return nil, err
	}
	removed := make([]bool, len(names))
	errs := async.Each(len(names), func(i int) (err error) {
		defer describe(&err, "entry", names[i])
		removed[i], err = s.tryRemove(ctx, names[i], func() {})
		return err
	})
	for i, name := range names {
		if !removed[i] && errs[i] == nil {
			kept = append(kept, name)
		}
	}
	return kept, s.join(ctx, errs)
}

// Clear removes every entry and its value, whoever has it locked. It goes on
// past a failure, joins the errors, and can be repeated. With [ErrStale] it
// removes nothing.
func (s *Store[T]) Clear(ctx context.Context) (err error) {
	defer describe(&err, "clear", s.path)
	defer s.cleanupIfFailed(&err)
	unlock, err := s.lockAllNames(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return s.clear(ctx)
}

func (s *core) clear(ctx context.Context) error {
	names, err := s.namesToRemove(ctx)
	if err != nil {
		return err
	}
	return s.join(ctx, async.Each(len(names), func(i int) (err error) {
		defer describe(&err, "entry", names[i])
		for {
			if err := s.evictHolders(ctx, names[i]); err != nil {
				return err
			}
			s.forget(names[i])
			if removed, err := s.tryRemove(ctx, names[i], func() {}); removed || err != nil {
				return err
			}
		}
	}))
}

// evictHolders deletes an entry's locks. Their names are never used again.
func (s *core) evictHolders(ctx context.Context, name string) error {
	ids, err := s.children(ctx, s.nodes.Locks(name))
	if err != nil {
		return err
	}
	return async.ForEach(len(ids), func(i int) error {
		return s.session.DeleteTree(ctx, s.nodes.Locks(name)+"/"+ids[i], s.guards...)
	})
}

// currentNames is nodeNames without lag.
func (s *core) currentNames(ctx context.Context) ([]string, error) {
	if err := s.session.Sync(ctx); err != nil {
		return nil, err
	}
	return s.nodeNames(ctx)
}
