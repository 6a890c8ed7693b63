package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/internal/recipe/oneshot"
)

// Wait returns once the place holds. For an election that is no proof that its node still
// exists: the winner's next commit is.
func (p *Place) Wait(ctx context.Context) error {
	if p.mayBeBlocked() {
		if err := p.findNearest(ctx); err != nil {
			return err
		}
	}
	for {
		// A candidate further back checks nearer to its win.
		if !p.checked && len(p.rivals) <= 1 {
			if _, err := p.check(ctx); err != nil {
				return err
			}
		}
		if !p.mayBeBlocked() {
			break
		}
		if err := p.watchNearest(ctx); err != nil {
			return err
		}
	}
	if p.queue.capacity() == 1 || p.madeDir {
		return nil
	}
	// This wakes the next waiter, whose turn it is to watch all the holders.
	_, err := p.Commit(ctx, coord.Set(p.path, []byte(format.Held), coord.AnyVersion))
	if failure.At(err, p.path, coord.ErrNotFound) {
		return ErrEvicted
	}
	return err
}

// findNearest sorts the nearest rival last, and sees to it that later waiters sort the
// place after its rivals.
func (p *Place) findNearest(ctx context.Context) error {
	sortsLater := func(r rival) bool { return r.revision >= coord.Revision(p.name.Revision) }
	// In a busy queue, these are the few who have joined just behind.
	if later := p.pick(func(r rival) bool { return sortsLater(r) && !r.ahead }); p.name.Revision > 0 && len(later) <= fewReads {
		if err := p.read(ctx, later); err != nil || !p.mayBeBlocked() {
			return err
		}
	}
	misplaced := slices.ContainsFunc(p.rivals, sortsLater)
	if misplaced {
		if err := p.makeTicket(ctx); err != nil {
			return err
		}
	}
	if len(p.pick(isUnordered)) > fewReads || misplaced && len(p.pick(isInexact)) > fewReads {
		// This comes after its own ticket, so that those who joined with it have made theirs.
		if err := p.readTickets(ctx); err != nil {
			return err
		}
	}
	if unordered := p.pick(isUnordered); len(unordered) <= fewReads && len(p.rivals) > 1 {
		return p.read(ctx, unordered)
	}
	if misplaced && p.queue.capacity() == 1 {
		// A watch on one who is behind would be wasted.
		_, err := p.Blocked(ctx)
		return err
	}
	return nil
}

func (p *Place) makeTicket(ctx context.Context) error {
	p.ticket = p.queue.site.Path + "/" + format.QueueName{ID: p.name.ID, Revision: int64(p.token), Role: format.Ticket}.String()
	_, err := p.Commit(ctx, coord.Guard(p.path), coord.CreateEphemeral(p.ticket, nil))
	if err != nil && !errors.Is(err, coord.ErrOutcomeUnknown) {
		p.ticket = ""
	}
	if failure.At(err, p.path, coord.ErrFenced) {
		return ErrEvicted
	}
	return failure.Ignore(err, coord.ErrTooLarge, coord.ErrDenied, coord.ErrInvalid) // The queue works without.
}

// watchNearest returns when there is news of the nearest rival.
func (p *Place) watchNearest(ctx context.Context) error {
	nearest, isSemaphore := &p.rivals[len(p.rivals)-1], p.queue.capacity() > 1
	// A hint almost always means that the rival has left, and then a lock needs a listing
	// anyway. But if this one has outlasted a hint, the next may be spurious too.
	watching := ctx
	if !p.queue.isElection() && !isSemaphore && !nearest.watched {
		watching = oneshot.Watch(ctx)
	}
	nearest.watched = true
	var last coord.Node
	for node, err := range p.queue.site.Session.Watch(watching, p.pathOf(*nearest)) {
		if err != nil {
			return err
		}
		last = node
		p.applyNode(nearest, node)
		if !nearest.ahead || isSemaphore && string(node.Data) == format.Held {
			break
		}
	}
	wasAhead := nearest.ahead
	p.sortRivals()
	switch {
	case wasAhead && isSemaphore:
		return p.watchHolders(ctx)
	case wasAhead, !last.Exists:
		return p.listAgain(ctx)
	}
	_, err := p.Blocked(ctx) // Many more may be behind, and reading is quicker than watching each.
	return err
}

func (p *Place) listAgain(ctx context.Context) error {
	if !p.queue.isElection() {
		names, err := p.listDir(ctx)
		if p.keepListed(names); err != nil || !p.mayBeBlocked() {
			return err
		}
		return p.readTickets(ctx)
	}
	if !p.mayBeBlocked() {
		return nil
	}
	// Another library may have come during a long wait.
	names, tickets, err := p.listBoth(ctx)
	p.keepListed(names)
	p.applyTickets(tickets)
	return err
}

// watchHolders is the wait of a semaphore's first waiter, for whom any release will do.
func (p *Place) watchHolders(ctx context.Context) error {
	for names, err := range p.queue.site.Session.WatchChildren(ctx, p.queue.site.Dir()) {
		if err != nil {
			return err
		}
		if !contains(names, p.nodeName()) {
			break
		}
		p.noteCompany(names)
		p.keepListed(names)
		if first, err := p.isFirstWaiter(ctx); !first {
			return err
		}
	}
	return ErrEvicted
}

// isFirstWaiter reports false if the place may hold, or has a nearer rival than the holder
// that it took for the nearest. If all such places watched the holders, each release
// would wake them all.
func (p *Place) isFirstWaiter(ctx context.Context) (bool, error) {
	if !p.mayBeBlocked() {
		return false, nil
	}
	holder := p.rivals[len(p.rivals)-1].name
	readNodes := func(ctx context.Context) error { return p.read(ctx, p.pick(isInexact)) }
	for _, learn := range []func(context.Context) error{p.readTickets, readNodes} {
		if len(p.rivals) == p.queue.capacity() || !slices.ContainsFunc(p.rivals, isInexact) {
			break
		}
		if err := learn(ctx); err != nil || !p.mayBeBlocked() || p.rivals[len(p.rivals)-1].name != holder {
			return false, err
		}
	}
	return p.Blocked(ctx)
}
