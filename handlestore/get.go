package handlestore

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
)

// GetAndLock locks an entry and returns it, or fails with [coord.ErrNotFound].
// Locking twice holds one lock. A failure leaves the store's locks as they were.
func (s *Store[T]) GetAndLock(ctx context.Context, name string) (_ Entry[T], err error) {
	defer describe(&err, "get", name)
	defer s.cleanupIfFailed(&err)
	if err := s.checkCall(name); err != nil {
		return Entry[T]{}, err
	}
	unlock, err := s.lockName(ctx, name)
	if err != nil {
		return Entry[T]{}, err
	}
	defer unlock()

	r, _, err := s.lockAndRead(ctx, name)
	if err != nil {
		return Entry[T]{}, err
	}
	return s.entry(r), nil
}

// lockAndRead returns the name in taken if its lock is new.
func (s *core) lockAndRead(ctx context.Context, name string) (_ record, taken []string, _ error) {
	errs, taken := s.lockEach(ctx, []string{name})
	if errs[0] != nil {
		return record{}, nil, errs[0]
	}
	r, err := s.read(ctx, name)
	if err == nil {
		r, err = live(s.recheckMark(ctx, r))
	}
	if err != nil {
		s.releaseTaken(ctx, taken)
		return record{}, nil, err
	}
	s.remember(name, r.version())
	return r, taken, nil
}

// releaseTaken releases the locks that a failing call took. If that fails too, the
// call's cleanupIfFailed finishes it.
func (s *core) releaseTaken(ctx context.Context, names []string) {
	s.queueRelease(names...)
	_ = s.deleteQueued(ctx, names...)
}

// Peek returns an entry without locking it, so it needs no right to write.
// Nothing keeps the entry from being removed while its value is fetched. Like
// any read it may lag: see [coord.Session.Sync].
func (s *Store[T]) Peek(ctx context.Context, name string) (_ Entry[T], err error) {
	defer describe(&err, "get", name)
	if err := s.checkCall(name); err != nil {
		return Entry[T]{}, err
	}
	r, err := s.readLive(ctx, name)
	if err != nil {
		return Entry[T]{}, err
	}
	return s.entry(r), nil
}

// Exists tells whether there is an entry, and gives its version. An entry that
// is marked for removal is absent. It may lag, as [Store.Peek] may.
func (s *Store[T]) Exists(ctx context.Context, name string) (Version, bool, error) {
	e, err := s.Peek(ctx, name)
	if errors.Is(err, coord.ErrNotFound) {
		return Version{}, false, nil
	}
	return e.Version, err == nil, err
}

// List returns every entry in order of name, without locking. Marked and damaged
// entries are included, and say so. An entry that could not be read is left out,
// and its error is joined in the one returned. It may lag, as [Store.Peek] may.
func (s *Store[T]) List(ctx context.Context) (_ []Entry[T], err error) {
	defer describe(&err, "list", s.path)
	records, _, err := s.readAll(ctx)
	return s.entries(records), err
}

// Names returns the sorted names of the entries that are not marked for removal.
// It goes on past an entry that is damaged or cannot be read: the name is
// included, and the error is joined in the one returned.
func (s *Store[T]) Names(ctx context.Context) (_ []string, err error) {
	defer describe(&err, "list", s.path)
	records, names, err := s.readAll(ctx)
	errs := []error{err}
	for _, r := range records {
		describe(&r.corrupt, "entry", r.name)
		errs = append(errs, r.corrupt)
	}
	return names, errors.Join(errs...)
}

// readAll returns the records that it could read, and the names that are not
// known to be marked or gone.
func (s *core) readAll(ctx context.Context) (records []record, present []string, _ error) {
	if err := s.checkOpen(); err != nil {
		return nil, nil, err
	}
	names, err := s.nodeNames(ctx)
	if err != nil {
		return nil, nil, err
	}
	all, errs := s.readEach(ctx, names)
	for i, r := range all {
		if errors.Is(errs[i], coord.ErrNotFound) {
			errs[i] = nil
			continue
		}
		if errs[i] == nil {
			records = append(records, r)
		}
		if !r.marked {
			present = append(present, names[i])
		}
	}
	return records, present, s.join(ctx, errs)
}

// readEach is read for many names.
func (s *core) readEach(ctx context.Context, names []string) ([]record, []error) {
	records, paths := make([]record, len(names)), make([]string, len(names))
	for i, name := range names {
		paths[i] = s.nodes.Entry(name)
	}
	nodes, err := s.session.GetMany(ctx, paths)
	return records, async.Each(len(names), func(i int) (entryErr error) {
		switch {
		case err != nil: // Single reads tell which entries are at fault.
			records[i], entryErr = s.read(ctx, names[i])
		case nodes[i].Exists:
			records[i] = recordOf(names[i], nodes[i])
		default:
			entryErr = coord.ErrNotFound
		}
		return entryErr
	})
}
