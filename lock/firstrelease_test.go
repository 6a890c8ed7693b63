package lock_test

import (
	"context"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// firstRelease campaigns as that release does. A candidate makes no ticket, and takes every
// ephemeral node of the latch that is older than its own for a candidate ahead.
type firstRelease struct {
	mu sync.Mutex
	// nodes spares the test that release's half a million reads, whose answers never change.
	nodes map[string]coord.Node
}

const latch = "/q/latch"

func (r *firstRelease) candidate(s *coord.Session) waiter {
	return func(ctx context.Context) (turn, error) {
		own, info := latch+"/"+randid.New(), "/q/connection_info"
		if err := s.EnsurePath(ctx, latch); err != nil {
			return turn{}, err
		}
		token, err := s.Commit(ctx, coord.CreateEphemeral(own, format.Encode(format.Candidate{})))
		if err == nil {
			err = r.wait(ctx, s, token)
		}
		if err == nil {
			_, err = s.Commit(ctx, coord.Guard(own), coord.CreateEphemeral(info, format.Encode(format.Leader{Token: int64(token)})))
		}
		return turn{token: int64(token), leave: func(ctx context.Context) error {
			_, err := s.Commit(ctx, coord.Delete(own, coord.AnyVersion), coord.Delete(info, coord.AnyVersion))
			return err
		}}, err
	}
}

func (r *firstRelease) wait(ctx context.Context, s *coord.Session, token coord.Revision) error {
	for {
		names, err := s.Children(ctx, latch)
		if err != nil {
			return err
		}
		var nearest string
		var created coord.Revision
		for _, name := range names {
			node, err := r.read(ctx, s, name)
			if err != nil {
				return err
			}
			if node.Ephemeral && created < node.Created && node.Created < token {
				nearest, created = name, node.Created
			}
		}
		if nearest == "" {
			return nil
		}
		for node, err := range s.Watch(ctx, latch+"/"+nearest) {
			if err != nil {
				return err
			}
			if !node.Exists {
				break
			}
		}
	}
}

func (r *firstRelease) read(ctx context.Context, s *coord.Session, name string) (coord.Node, error) {
	r.mu.Lock()
	node, known := r.nodes[name]
	r.mu.Unlock()
	if known {
		return node, nil
	}
	node, err := s.Get(ctx, latch+"/"+name)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[name] = node
	return node, failure.IgnoreNotFound(err)
}

func TestALongQueueCanHoldTheFirstReleasesCandidates(t *testing.T) {
	for name, isOld := range map[string]func(i int) bool{
		"all old":         func(int) bool { return true },
		"interleaved":     func(i int) bool { return i%2 == 0 },
		"old at the head": func(i int) bool { return i < longQueue/2 },
		"old at the tail": func(i int) bool { return i >= longQueue/2 },
	} {
		t.Run(name, func(t *testing.T) { inMixedCrowd(t, isOld, (*crowd).joinOneByOne) })
	}
	t.Run("all at once", func(t *testing.T) {
		inMixedCrowd(t, func(i int) bool { return i%20 == 0 }, func(c *crowd) {
			// Only a read tells that an old candidate who joined in the same moment is behind.
			c.extra = len(c.uncounted)
			c.joinAtOnce()
		})
	})
}

// inMixedCrowd ends the queue with a new candidate, whatever isOld says.
func inMixedCrowd(t *testing.T, isOld func(i int) bool, arrive func(*crowd)) {
	inCrowd(t, longQueue, candidate, func(c *crowd) {
		old := firstRelease{nodes: map[string]coord.Node{}}
		for i, session := range c.sessions[:longQueue-1] {
			if isOld(i) {
				c.waiters[i], c.uncounted[session.ID()] = old.candidate(session), true
			}
		}
		arrive(c)
		c.drain(1)
	})
}
