package handlestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
)

// GetAllAndLock locks every entry and returns them in order of name. The names
// are those that stood at one moment during the call. A damaged entry is
// returned with its Err set. Any other failure fails the call, which then keeps
// no new lock.
//
// It finishes while other stores add. If they never pause, the result can also hold
// an entry that was being removed at that moment and was added again before the
// call returned. It fails, and says so, if each of 100 listings has an entry that is
// removed before it can be locked.
//
// The number of entries that one session can lock is bounded by
// [coord.MaxEphemeralBytes]: about 13,000 if their paths have 55 bytes.
func (s *Store[T]) GetAllAndLock(ctx context.Context) (_ []Entry[T], err error) {
	defer describe(&err, "get all in", s.path)
	defer s.cleanupIfFailed(&err)
	unlock, err := s.lockAllNames(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	g := getAll{store: s.core, locked: map[string]record{}, unlockable: map[string]record{}}
	records, err := g.run(ctx)
	if err != nil {
		s.releaseTaken(ctx, g.taken)
		return nil, err
	}
	return s.entries(records), nil
}

const (
	// exactRounds is how many listings are tried for one that needs no further lock.
	exactRounds = 3
	maxRounds   = 100
	// partSize fills both its commits and its reads.
	partSize = 200
)

var errTooMuchChurn = fmt.Errorf("each of %d listings had an entry that was removed before it could be locked; pause the stores that add and remove, or use List", maxRounds)

// getAll is one call of GetAllAndLock. It lists until every name in a listing is
// accounted for as of that listing: locked before it, so the entry cannot have
// gone, or seen to be the same unlockable node before and after it. After
// exactRounds, a name also counts if it can be locked after the listing.
type getAll struct {
	store      *core
	locked     map[string]record
	unlockable map[string]record // marked, or damaged so that it takes no lock
	taken      []string
}

func (g *getAll) run(ctx context.Context) ([]record, error) {
	s := g.store
	names, err := s.nodeNames(ctx)
	if err == nil && len(names) == 0 {
		// With nothing to lock, no commit will bring a lagging server up to date.
		err = s.session.Sync(ctx)
	}
	isUnlocked := func(name string) bool { _, locked := g.locked[name]; return !locked }
	for pending, round := names, 1; err == nil; round++ {
		var listing []string
		if listing, err = g.lockAndList(ctx, pending, round <= exactRounds); err != nil {
			break
		}
		lockedAll := !slices.ContainsFunc(pending, isUnlocked)
		if round > exactRounds && lockedAll {
			return g.result(names), nil
		}
		if round == maxRounds {
			return nil, errTooMuchChurn
		}
		if names = listing; !lockedAll {
			// What could not be locked has to be read before the listing.
			if names, err = s.nodeNames(ctx); err != nil {
				break
			}
		}
		if pending, err = g.unaccounted(ctx, names); err == nil && len(pending) == 0 {
			return g.result(names), nil
		}
	}
	return nil, err
}

// part is some names that are locked and then read.
type part struct {
	names, taken       []string
	records            []record
	lockErrs, readErrs []error
}

// lockAndList locks and reads the names, in parts so that the server locks one while
// another is decoded. If list is set and every lock is taken, it lists the store during
// the last reads.
func (g *getAll) lockAndList(ctx context.Context, names []string, list bool) (listing []string, _ error) {
	s := g.store
	var parts []*part
	for chunk := range slices.Chunk(names, partSize) {
		parts = append(parts, &part{names: chunk})
	}
	var locking sync.WaitGroup
	locking.Add(len(parts))
	err := async.All(
		func() error {
			return async.ForEach(len(parts), func(i int) error { return parts[i].lockAndRead(ctx, s, locking.Done) })
		},
		func() (err error) {
			locking.Wait()
			if list && !slices.ContainsFunc(parts, func(p *part) bool { return cmp.Or(p.lockErrs...) != nil }) {
				listing, err = s.nodeNames(ctx)
			}
			return err
		})
	for _, p := range parts {
		if g.taken = append(g.taken, p.taken...); err == nil {
			err = g.account(ctx, p)
		}
	}
	return listing, err
}

func (p *part) lockAndRead(ctx context.Context, s *core, locked func()) error {
	p.lockErrs, p.taken = s.lockEach(ctx, p.names)
	locked()
	for _, err := range p.lockErrs {
		if err != nil && !errors.Is(err, coord.ErrNotFound) {
			return err
		}
	}
	p.records, p.readErrs = s.readEach(ctx, p.names)
	return nil
}

// account sorts a part's entries into the locked and the unlockable.
func (g *getAll) account(ctx context.Context, p *part) error {
	s, names, errs := g.store, p.names, p.readErrs
	for i, r := range p.records {
		if errs[i] == nil {
			r, errs[i] = s.recheckMark(ctx, r)
		}
		before, wasUnlockable := g.unlockable[names[i]]
		delete(g.unlockable, names[i])
		switch {
		case errors.Is(errs[i], coord.ErrNotFound):
			s.forget(names[i])
		case errs[i] != nil:
			return errs[i]
		case p.lockErrs[i] == nil && !r.marked:
			g.locked[r.name] = r
			s.remember(r.name, r.version())
		default:
			// An entry that looks whole was added after the lock failed. If it was
			// there before that as well, it has lost its "locks" node.
			if r.looksWhole() && wasUnlockable && before.node.Created == r.node.Created {
				r.corrupt = format.ErrNodesMissing
			}
			g.unlockable[r.name] = r
		}
	}
	return nil
}

func (r record) looksWhole() bool { return !r.marked && r.corrupt == nil }

// unaccounted returns the names of a listing that need another round.
func (g *getAll) unaccounted(ctx context.Context, names []string) (pending []string, _ error) {
	var recheck []string
	for _, name := range names {
		if _, ok := g.locked[name]; ok {
			continue
		}
		if r, ok := g.unlockable[name]; ok && !r.looksWhole() {
			recheck = append(recheck, name)
		} else {
			pending = append(pending, name)
		}
	}
	records, errs := g.store.readEach(ctx, recheck)
	for i, name := range recheck {
		if errs[i] != nil && !errors.Is(errs[i], coord.ErrNotFound) {
			return nil, errs[i]
		}
		if records[i].node.Created != g.unlockable[name].node.Created {
			pending = append(pending, name)
		}
	}
	return pending, nil
}

func (g *getAll) result(names []string) []record {
	records := make([]record, len(names))
	for i, name := range names {
		var ok bool
		if records[i], ok = g.locked[name]; !ok {
			records[i] = g.unlockable[name]
		}
	}
	return slices.DeleteFunc(records, func(r record) bool { return r.marked })
}
