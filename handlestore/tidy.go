package handlestore

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/fanout"
)

// leftover is an ephemeral node that the store no longer wants.
type leftover struct {
	name string // the entry's, or identityName for a writer's registration
	path string
	// creation is set if the node may yet appear. It must be settled first.
	creation *coord.UnknownOutcomeError
}

// disown turns held locks into leftovers.
func (s *core) disown(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if l, ok := s.held[name]; ok {
			delete(s.held, name)
			s.unwanted[name] = append(s.unwanted[name], leftover{name: name, path: l.path})
		}
	}
}

func (s *core) disownAll() {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.held))
	s.mu.Unlock()
	s.disown(names...)
}

func (s *core) abandon(l leftover) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unwanted[l.name] = append(s.unwanted[l.name], l)
}

// abandonIfUnknown takes note of a node that a failed commit may have created.
func (s *core) abandonIfUnknown(name, path string, commitErr error) {
	if unknown, ok := errors.AsType[*coord.UnknownOutcomeError](commitErr); ok {
		s.abandon(leftover{name: name, path: path, creation: unknown})
	}
}

func (s *core) dropAllUnwanted(ctx context.Context) error {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.unwanted))
	s.mu.Unlock()
	return s.dropUnwanted(ctx, names...)
}

// dropUnwanted deletes the leftovers of names whose turn the caller has. It uses
// no guard: a deposed leader must still be able to let go.
func (s *core) dropUnwanted(ctx context.Context, names ...string) error {
	var leftovers []leftover
	s.mu.Lock()
	for _, name := range names {
		leftovers = append(leftovers, s.unwanted[name]...)
		delete(s.unwanted, name)
	}
	s.mu.Unlock()
	if len(leftovers) == 0 {
		return nil
	}

	gone := func(err error) bool { return refusedWith(err, coord.ErrNotFound) }
	errs := fanout.Batches(leftovers, coord.MaxOps, func(batch []leftover) error {
		ops := make([]coord.Op, len(batch))
		for i, l := range batch {
			if l.creation != nil {
				if _, err := l.creation.Resolve(ctx); errors.Is(err, coord.ErrOutcomeUnknown) {
					return errors.Join(ctx.Err(), s.session.Err())
				}
			}
			ops[i] = coord.Delete(l.path, coord.AnyVersion)
		}
		_, err := s.session.Commit(ctx, ops...)
		return err
	}, gone)
	for i, err := range errs {
		if gone(err) {
			errs[i] = nil
		} else if err != nil {
			s.abandon(leftovers[i])
		}
	}
	return fanout.First(errs)
}

// discard deletes a blob that no entry names or ever will. Its failure is not
// the caller's: the store tries again later, and Collect after that.
func (s *core) discard(ctx context.Context, key string) {
	if s.bucket.Delete(ctx, s.prefix+key) != nil {
		s.mu.Lock()
		s.garbage = append(s.garbage, s.prefix+key)
		s.mu.Unlock()
		s.tidySoon()
	}
}

func (s *core) deleteGarbage(ctx context.Context) {
	s.mu.Lock()
	keys := s.garbage
	s.garbage = nil
	s.mu.Unlock()
	if len(keys) == 0 {
		return
	}
	if err := s.bucket.Delete(ctx, keys...); err != nil {
		s.session.Client().Logger().Warn("could not delete spare blobs", "store", s.path, "count", len(keys), "error", err)
		s.mu.Lock()
		s.garbage = append(s.garbage, keys...)
		s.mu.Unlock()
	}
}

// tidyAfter hands to the background what a failed call has left.
func (s *core) tidyAfter(err *error) {
	if *err != nil {
		s.tidySoon()
	}
}

func (s *core) tidySoon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tidyIsOwed || s.life.Err() != nil || len(s.unwanted)+len(s.garbage) == 0 {
		return
	}
	s.tidyIsOwed = true
	s.background.Go(s.tidy)
}

// tidy makes one pass. What it cannot delete waits for the next pass, or Close.
func (s *core) tidy() {
	s.mu.Lock()
	s.tidyIsOwed = false
	hasLeftovers := len(s.unwanted) > 0
	s.mu.Unlock()
	if hasLeftovers {
		if leave, err := s.enterAll(s.life); err == nil {
			leave()
		}
	}
	s.deleteGarbage(s.life)
}
