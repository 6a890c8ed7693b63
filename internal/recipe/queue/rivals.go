package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// rival is a node that a place has to wait for, unless it turns out to be behind.
type rival struct {
	name, id string
	// revision is no later than the node's creation, and 0 if nothing is known.
	revision coord.Revision
	exact    bool // the revision is that of the creation
	ahead    bool // for certain
	watched  bool
}

func isUnsure(r rival) bool    { return !r.ahead }
func isInexact(r rival) bool   { return !r.exact }
func isUnordered(r rival) bool { return r.revision == 0 }

// fewReads is how many nodes a waiter reads rather than look for their tickets. A holder
// that never waited has none.
const fewReads = 2

// findRivals takes the first listing, and any from before the place joined.
func (p *Place) findRivals(names, earlier []string) {
	p.rivals = make([]rival, 0, len(names))
	for _, name := range names {
		other := format.ParseQueueName(name)
		if other.ID != p.name.ID && (other.Role != format.Shared || p.name.Role != format.Shared) {
			p.rivals = append(p.rivals, rival{name: name, id: other.ID, revision: coord.Revision(other.Revision), ahead: contains(earlier, name)})
		}
	}
}

func contains(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func (p *Place) mayBeBlocked() bool { return len(p.rivals) >= p.queue.capacity() }

// keepListed drops the rivals that have left.
func (p *Place) keepListed(names []string) {
	p.rivals = slices.DeleteFunc(p.rivals, func(r rival) bool { return !contains(names, r.name) })
}

// applyTickets takes a listing of the path.
func (p *Place) applyTickets(names []string) {
	created := map[string]coord.Revision{}
	for _, name := range names {
		if ticket := format.ParseQueueName(name); ticket.Role == format.Ticket {
			created[ticket.ID] = coord.Revision(ticket.Revision)
		}
	}
	for i, r := range p.rivals {
		if revision, ok := created[r.id]; ok {
			p.rivals[i].revision, p.rivals[i].exact, p.rivals[i].ahead = revision, true, revision < p.token
		}
	}
	p.sortRivals()
}

// applyNode takes a reading of a rival's node. The rivals must be sorted afterwards.
func (p *Place) applyNode(r *rival, node coord.Node) {
	// A lasting node is no waiter, and would never make way.
	if r.ahead = node.Ephemeral && node.Created < p.token; r.ahead {
		r.revision, r.exact = node.Created, true
	} else {
		r.revision = p.token
	}
}

// sortRivals drops those that are behind, and puts the nearest last.
func (p *Place) sortRivals() {
	p.rivals = slices.DeleteFunc(p.rivals, func(r rival) bool { return r.revision >= p.token })
	slices.SortFunc(p.rivals, func(a, b rival) int { return cmp.Compare(a.revision, b.revision) })
}

// pick returns the rivals that match, the nearest first.
func (p *Place) pick(match func(rival) bool) (picked []*rival) {
	for i, r := range slices.Backward(p.rivals) {
		if match(r) {
			picked = append(picked, &p.rivals[i])
		}
	}
	return picked
}

func (p *Place) read(ctx context.Context, rivals []*rival) error {
	defer p.sortRivals()
	return async.ForEach(len(rivals), func(i int) error {
		node, err := p.queue.site.Session.Get(ctx, p.pathOf(*rivals[i]))
		if err = failure.IgnoreNotFound(err); err == nil {
			p.applyNode(rivals[i], node)
		}
		return err
	})
}

func (p *Place) pathOf(r rival) string { return p.queue.site.Dir() + "/" + r.name }

// Blocked tells whether the place has to wait, as of its last listing. It reads only as
// many nodes as it takes to be sure.
func (p *Place) Blocked(ctx context.Context) (bool, error) {
	for batch, ticketsHelp := 1, true; p.mayBeBlocked(); {
		unsure := p.pick(isUnsure)
		missing := p.queue.capacity() - (len(p.rivals) - len(unsure))
		var err error
		switch {
		case missing <= 0:
			return true, nil
		case batch > 1 && ticketsHelp && len(unsure) > missing+fewReads:
			// One was behind, so many have joined at once, and are still making their tickets.
			err = p.readTickets(ctx)
			ticketsHelp = len(p.pick(isUnsure)) < len(unsure)
		default:
			err = p.read(ctx, unsure[:min(max(batch, missing), len(unsure))])
			batch *= 2
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// listDir fails if the place's own node has gone.
func (p *Place) listDir(ctx context.Context) ([]string, error) {
	names, err := recipe.ListOrRefuse(ctx, p.queue.site.Session, p.queue.site.Dir())
	if err == nil && !contains(names, p.nodeName()) {
		return nil, ErrEvicted
	}
	p.noteCompany(names)
	return names, err
}

// noteCompany takes a listing of the directory.
func (p *Place) noteCompany(names []string) {
	p.alone, p.other = len(names) == 1, ""
	own := p.nodeName()
	if i := slices.IndexFunc(names, func(name string) bool { return name != own }); i >= 0 {
		p.other = names[i]
	}
}

// listBoth lists the directory and checks the path, in one round trip.
func (p *Place) listBoth(ctx context.Context) (names, tickets []string, _ error) {
	err := async.All(
		func() (err error) { tickets, err = p.check(ctx); return err },
		func() (err error) { names, err = p.listDir(ctx); return err },
	)
	return names, tickets, err
}

// check returns the children of the path, unless another kind or library uses it.
func (p *Place) check(ctx context.Context) ([]string, error) {
	names, err := p.queue.site.Check(ctx)
	p.checked, p.refused = true, errors.Is(err, recipe.ErrPathInUse)
	return names, err
}

func (p *Place) readTickets(ctx context.Context) error {
	names, err := p.queue.site.Session.Children(ctx, p.queue.site.Path)
	p.applyTickets(names)
	return failure.IgnoreNotFound(err)
}
