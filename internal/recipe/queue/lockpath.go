package queue

import (
	"context"
	"errors"
	"path"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// pathState is how much of a lock's path exists. A lock's directory, and a path that a lock
// made, exist only while it is in use. So an idle lock stores nothing, and the commit that
// makes the path proves that nobody else is there.
type pathState int32

const (
	absent pathState = iota
	bare             // the path exists without the directory, and is not the lock's to delete
	inUse
)

// enterLock starts with the commit that would have worked last time. For a semaphore it
// returns a listing from before the place joined, which spares it reading the holders.
func (p *Place) enterLock(ctx context.Context) (earlier []string, err error) {
	site := p.queue.site
	for state := pathState(p.queue.state.Load()); ; {
		switch state {
		case absent:
			p.token, err = p.Commit(ctx, coord.Create(site.Path, format.NewLockPath()), coord.Create(site.Dir(), nil), p.createHolding())
			p.madePath, p.madeDir = err == nil, err == nil
			switch {
			case failure.At(err, site.Path, coord.ErrNotFound):
				err = site.Session.EnsurePath(ctx, path.Dir(site.Path))
			// ZooKeeper asks for the right to create before it looks whether the node exists.
			case failure.At(err, site.Path, coord.ErrExists), errors.Is(err, coord.ErrDenied) && p.queue.exists(ctx):
				state, err = inUse, nil
			default:
				return nil, err
			}
		case bare:
			p.token, err = p.Commit(ctx, coord.Create(site.Dir(), nil), p.createHolding())
			p.madeDir = err == nil
			switch {
			case failure.At(err, site.Dir(), coord.ErrNotFound):
				state, err = absent, nil
			case failure.At(err, site.Dir(), coord.ErrExists):
				state, err = inUse, nil
			default:
				return nil, err
			}
		case inUse:
			if earlier, err = p.enterDir(ctx); !errors.Is(err, coord.ErrNotFound) {
				return earlier, err
			}
			// Even a short-lived directory could break the recipe that is there.
			_, err = site.Check(ctx)
			state = bare
		}
		if err != nil {
			return nil, err
		}
	}
}

func (p *Place) createHolding() coord.Op {
	if p.queue.capacity() == 1 {
		return coord.CreateEphemeral(p.path, nil)
	}
	return coord.CreateEphemeral(p.path, []byte(format.Held))
}

func (p *Place) enterDir(ctx context.Context) (earlier []string, err error) {
	if site := p.queue.site; p.queue.capacity() > 1 {
		if earlier, err = site.Session.Children(ctx, site.Dir()); err != nil {
			return nil, err
		}
	}
	if p.token, err = p.Commit(ctx, coord.CreateEphemeral(p.path, nil)); err == nil {
		p.queue.state.Store(int32(inUse))
	}
	return earlier, err
}

func (q *Queue) exists(ctx context.Context) bool {
	_, err := q.site.Session.Get(ctx, q.site.Path)
	return err == nil
}

// removals returns the ops with which a place that expects to be alone leaves nothing
// behind. They follow the deletion of its own node, so they cannot hit a later path.
func (p *Place) removals(ctx context.Context) []coord.Op {
	q := p.queue
	if q.isElection() || !p.alone {
		return nil
	}
	removeDir := coord.Delete(q.site.Dir(), coord.AnyVersion)
	switch {
	case p.madePath:
		q.state.Store(int32(absent))
		return []coord.Op{removeDir, coord.Delete(q.site.Path, 0)}
	case p.madeDir && pathState(q.state.Load()) == bare:
		return []coord.Op{removeDir}
	}
	switch node, own, err := q.readPath(ctx); {
	case err != nil:
		return nil
	case own:
		return []coord.Op{removeDir, coord.Delete(q.site.Path, node.Version)}
	}
	return []coord.Op{removeDir}
}

// successorCheck returns an op with which a mutex's holder proves that another stays to
// remove the path. All the others in its last listing were waiting for it.
func (p *Place) successorCheck() []coord.Op {
	q := p.queue
	if q.isElection() || q.capacity() > 1 || p.name.Role == format.Shared || p.mayBeBlocked() || p.other == "" {
		return nil
	}
	return []coord.Op{coord.Check(q.site.Dir()+"/"+p.other, coord.AnyVersion)}
}

// readPath tells whether a lock made the path, and so what will be left of it when idle.
func (q *Queue) readPath(ctx context.Context) (_ coord.Node, own bool, _ error) {
	node, err := q.site.Session.Get(ctx, q.site.Path)
	own = format.IsLockPath(node.Data)
	if own || err != nil {
		q.state.Store(int32(absent))
	} else {
		q.state.Store(int32(bare))
	}
	return node, own, err
}

// maxRemovalAttempts bounds the repeats of those who are in each other's way.
const maxRemovalAttempts = 4

// removeIfIdle deletes the directory if it is empty, and then the path if a lock made it.
// Whatever a failure leaves, the next user deletes.
func (q *Queue) removeIfIdle(ctx context.Context) {
	site, session := q.site, q.site.Session
	switch dir, _ := session.Get(ctx, site.Dir()); {
	case dir.Children > 0:
		q.state.Store(int32(inUse))
		return
	case dir.Exists:
		site.RemoveDir(ctx)
	}
	var pause async.Backoff
	for range maxRemovalAttempts {
		if node, own, _ := q.readPath(ctx); !own || node.Children > 0 || q.removePath(ctx) {
			return
		}
		_ = pause.Wait(ctx) // The next read reports an ended context.
	}
}

// removePath reports false if it was in the way of another user, who may have left by now.
func (q *Queue) removePath(ctx context.Context) (done bool) {
	session := q.site.Session
	// While the pin exists, the path is the very one that was read.
	pin := q.site.Path + "/" + format.QueueName{ID: randid.New(), Role: format.Pin}.String()
	if _, err := session.Commit(ctx, coord.CreateEphemeral(pin, nil)); err != nil {
		return true
	}
	unpin := coord.Delete(pin, coord.AnyVersion)
	node, own, err := q.readPath(ctx)
	if own {
		if _, err = session.Commit(ctx, unpin, coord.Delete(q.site.Path, node.Version)); err == nil {
			return true
		}
	}
	_, _ = session.Commit(ctx, unpin) // It blocks nobody, and goes with the session.
	return !errors.Is(err, coord.ErrNotEmpty)
}
