// Package queue is the wait queue of elections, locks and semaphores.
//
// A waiter is a uniquely named ephemeral node in the directory of its path's kind. The
// order is that of the revisions that created the nodes, which a listing does not show.
// So that a waiter need not read every node, it goes by three facts:
//
//   - Whoever is ahead of it is in its first listing.
//   - A lock's node is named after an earlier revision, that of its process's last release.
//     In a busy queue these names sort as the nodes do.
//   - A waiter whose name would sort too low makes a ticket, an ephemeral child of the path
//     that is named after its true revision.
//
// A waiter watches the node that sorts last before it, and the watch's read tells whether
// that is really ahead. It passes another only with proof that the other is gone or behind.
// So a missing ticket, as of the first release's candidates, costs at worst a wake-up.
package queue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe"
)

// ErrEvicted means that another session has deleted a waiter's or holder's node.
var ErrEvicted = fmt.Errorf("%w: its node was deleted", coord.ErrFenced)

// Queue is the queue at one path. It is safe for concurrent use.
type Queue struct {
	site recipe.Site

	// What earlier places found. These save requests, and may be out of date.
	state atomic.Int32 // a pathState
	left  atomic.Int64 // the revision in which a place last left
}

// New sends no request.
func New(site recipe.Site) *Queue { return &Queue{site: site} }

func (q *Queue) isElection() bool { return q.site.Kind.Recipe == format.Election }

// capacity is how many can hold at once, readers aside.
func (q *Queue) capacity() int { return max(q.site.Kind.Size, 1) }

// Place is one node in a queue, from joining to leaving. One goroutine uses it at a time.
type Place struct {
	queue *Queue
	name  format.QueueName
	path  string
	token coord.Revision

	mayExist  bool // its node was created, or may yet be
	unsettled bool // one of its commits has an unknown outcome
	madeDir   bool
	madePath  bool
	checked   bool   // it has looked whether another kind or library uses the path
	refused   bool   // and one does
	alone     bool   // as of its last listing
	other     string // another node in that listing

	ticket string // the path of its ticket, if that may exist

	rivals []rival
}

// NewPlace sends no request. Shared places wait only for those that are not.
func (q *Queue) NewPlace(shared bool) *Place {
	p := &Place{queue: q, name: format.QueueName{ID: randid.New(), Revision: q.left.Load(), Role: format.Exclusive}}
	if shared {
		p.name.Role = format.Shared
	}
	p.path = q.site.Dir() + "/" + p.nodeName()
	return p
}

func (p *Place) nodeName() string {
	if p.queue.isElection() {
		return p.name.ID
	}
	return p.name.String()
}

// Path returns the path of the place's node.
func (p *Place) Path() string { return p.path }

// Token returns the revision that created the place's node.
func (p *Place) Token() coord.Revision { return p.token }

// MayExist tells whether there is anything for [Place.Leave] to do.
func (p *Place) MayExist() bool { return p.mayExist }

// Join creates the place's node, and finds who may be ahead. Data is for a candidate.
func (p *Place) Join(ctx context.Context, data []byte) error {
	if p.queue.isElection() {
		return p.joinElection(ctx, data)
	}
	earlier, err := p.enterLock(ctx)
	switch {
	case err != nil:
		return err
	case p.madeDir:
		p.alone, p.checked = true, p.madePath
		return nil
	}
	names, tickets, err := p.listBoth(ctx)
	if err != nil {
		return err
	}
	p.findRivals(names, earlier)
	p.applyTickets(tickets)
	return nil
}

func (p *Place) joinElection(ctx context.Context, data []byte) (err error) {
	p.token, p.madeDir, err = p.queue.site.Enter(ctx, p.nodeName(), data)
	if p.record(err); err != nil || p.madeDir {
		return err
	}
	names, err := p.listDir(ctx)
	p.findRivals(names, nil)
	return err
}

// Commit commits ops behind the site's guards, so that [Place.Leave] can undo them even
// if their outcome is unknown.
func (p *Place) Commit(ctx context.Context, ops ...coord.Op) (coord.Revision, error) {
	revision, err := p.queue.site.Commit(ctx, ops...)
	p.record(err)
	return revision, err
}

func (p *Place) record(commitErr error) {
	unknown := errors.Is(commitErr, coord.ErrOutcomeUnknown)
	p.unsettled = p.unsettled || unknown
	p.mayExist = p.mayExist || unknown || commitErr == nil
}
