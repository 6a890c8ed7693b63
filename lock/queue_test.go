package lock_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/election"
	"github.com/holdfast/holdfast/internal/testenv/intercept"
	"github.com/holdfast/holdfast/lock"
)

const (
	// longQueue is far above every bound below. A queue's listings grow with its square.
	longQueue = 300
	// mostToJoin bounds one waiter's requests until it waits quietly.
	mostToJoin = 12
	// mostToJoinInFront is for the first of many who join at once, who must rule out all the others.
	mostToJoinInFront = 36
	// mostToDrain bounds everybody's requests while a queue drains, for each who was in it.
	mostToDrain = 10
	// mostToPassUnordered is for a waiter behind N of unknown order, who wakes about ln N times.
	mostToPassUnordered = 200
)

// turn is a hold or a term.
type turn struct {
	token  int64
	shared bool
	leave  func(context.Context) error
}

// waiter joins the queue at /q, and returns in its turn.
type waiter func(context.Context) (turn, error)

func waiterFor(l *lock.Lock, shared bool) waiter {
	return func(ctx context.Context) (turn, error) {
		hold, err := l.Acquire(ctx)
		if err != nil {
			return turn{}, err
		}
		return turn{hold.Token(), shared, hold.Release}, nil
	}
}

func candidate(s *coord.Session, _ int) waiter {
	return func(ctx context.Context) (turn, error) {
		term, err := election.Campaign(ctx, s, "/q", "")
		if err != nil {
			return turn{}, err
		}
		return turn{token: term.Token(), leave: term.Resign}, nil
	}
}

var queueKinds = []struct {
	name     string
	size     int
	capacity int
	open     func(s *coord.Session, i int) waiter
}{
	{"election", 1000, 1, candidate},
	{"mutex", longQueue, 1, func(s *coord.Session, _ int) waiter { return waiterFor(lock.NewMutex(s, "/q"), false) }},
	{"read-write", longQueue, 1, func(s *coord.Session, i int) waiter {
		if i%7 < 4 {
			return waiterFor(lock.NewReader(s, "/q"), true)
		}
		return waiterFor(lock.NewMutex(s, "/q"), false)
	}},
	{"semaphore", longQueue, 3, func(s *coord.Session, _ int) waiter { return waiterFor(lock.NewSemaphore(s, "/q", 3), false) }},
}

// crowd is many waiters in one queue, each on a session of its own.
type crowd struct {
	*world
	network   *network
	sessions  []*coord.Session
	waiters   []waiter
	uncounted map[string]bool // sessions
	extra     int             // requests allowed to each who joins at once

	mu       sync.Mutex
	requests map[string][]string // by session
	holding  []turn
	err      error // the first of any waiter
}

func newCrowd(w *world, n *network, size int, open func(*coord.Session, int) waiter) *crowd {
	c := &crowd{world: w, network: n, uncounted: map[string]bool{}, requests: map[string][]string{}}
	for i := range size {
		session := w.session()
		// A session's first commit sets it up, whatever it is for.
		_, err := session.Put(w.ctx, "/started", nil)
		require.NoError(w, err)
		c.sessions, c.waiters = append(c.sessions, session), append(c.waiters, open(session, i))
	}
	w.faults.Delay(faults.When{Ops: faults.Calls | faults.Receipt, Match: func(r faults.Request) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.uncounted[r.Session] {
			c.requests[r.Session] = append(c.requests[r.Session], r.Op.String())
		}
		return false
	}}, 0)
	return c
}

func (c *crowd) join(i int) {
	go func() {
		turn, err := c.waiters[i](c.ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holding, c.err = append(c.holding, turn), cmp.Or(c.err, err)
	}()
}

// takeCounts returns the requests of the busiest session, and how many all made, since the last call.
func (c *crowd) takeCounts() (most []string, all int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, requests := range c.requests {
		if all += len(requests); len(requests) > len(most) {
			most = requests
		}
	}
	clear(c.requests)
	return most, all
}

// drain ends the oldest turn until all have had one, and checks their order and number.
func (c *crowd) drain(capacity int) {
	var last int64
	for range c.waiters {
		synctest.Wait()
		require.NoError(c, c.err)
		require.NotEmpty(c, c.holding, "the queue is stuck")
		if slices.ContainsFunc(c.holding, func(t turn) bool { return !t.shared }) {
			require.LessOrEqual(c, len(c.holding), capacity)
		}
		slices.SortFunc(c.holding, func(a, b turn) int { return int(a.token - b.token) })
		oldest := c.holding[0]
		require.Greater(c, oldest.token, last, "a waiter was overtaken")
		last, c.holding = oldest.token, c.holding[1:]
		require.NoError(c, oldest.leave(c.ctx))
	}
	most, all := c.takeCounts()
	c.Logf("draining: at most %d requests, %d in all", len(most), all)
	assert.LessOrEqual(c, all, (mostToDrain+c.extra)*(len(c.waiters)-len(c.uncounted))+mostToPassUnordered)
}

// network gives each request a round trip of one to two times the usual, while it is slow.
type network struct {
	mu     sync.Mutex
	random *rand.Rand
}

func (n *network) setSlow(slow bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.random = nil; slow {
		n.random = rand.New(rand.NewPCG(1, 2))
	}
}

func (n *network) carry(ctx context.Context, _ intercept.Request, send func(context.Context) error) error {
	var delay time.Duration
	n.mu.Lock()
	if n.random != nil {
		delay = intercept.RoundTrip + time.Duration(n.random.Int64N(int64(intercept.RoundTrip)))
	}
	n.mu.Unlock()
	time.Sleep(delay)
	return send(ctx)
}

// joinOneByOne has each of the waiters wait quietly before the next comes.
func (c *crowd) joinOneByOne() { c.joinFrom(0) }

func (c *crowd) joinFrom(first int) {
	var most []string
	for i := first; i < len(c.waiters); i++ {
		c.takeCounts()
		c.join(i)
		synctest.Wait()
		if own := c.requests[c.sessions[i].ID()]; len(own) > len(most) {
			most = own
		}
	}
	c.takeCounts()
	c.Logf("joining alone: at most %d requests", len(most))
	assert.LessOrEqual(c, len(most), mostToJoin, "%v", most)
}

// joinAtOnce leaves the last waiter to join the queue that the others have made.
func (c *crowd) joinAtOnce() {
	last := len(c.waiters) - 1
	c.network.setSlow(true)
	for i := range last {
		c.join(i)
	}
	time.Sleep(100 * time.Millisecond)
	c.network.setSlow(false)
	time.Sleep(2 * intercept.RoundTrip) // A request that is still on its way would pass for a quiet waiter.
	synctest.Wait()
	most, all := c.takeCounts()
	c.Logf("joining at once: at most %d requests, %d in all", len(most), all)
	assert.LessOrEqual(c, all, (mostToJoin+c.extra)*last)
	assert.LessOrEqual(c, len(most), mostToJoinInFront+c.extra, "%v", most)
	c.joinFrom(last)
}

func inCrowd(t *testing.T, size int, open func(*coord.Session, int) waiter, test func(*crowd)) {
	t.Parallel()
	n := new(network)
	inWorld(t, func(w *world) { test(newCrowd(w, n, size, open)) }, coord.WithWrapper(intercept.Wrapper(n.carry)))
}

func TestALongQueueCostsEachWaiterLittle(t *testing.T) {
	for _, kind := range queueKinds {
		for name, arrive := range map[string]func(*crowd){"one after another": (*crowd).joinOneByOne, "all at once": (*crowd).joinAtOnce} {
			t.Run(kind.name+"/"+name, func(t *testing.T) {
				inCrowd(t, kind.size, kind.open, func(c *crowd) {
					arrive(c)
					c.drain(kind.capacity)
					if kind.name != "election" { // A lock now goes by what it remembers.
						arrive(c)
						c.drain(kind.capacity)
					}
				})
			})
		}
	}
}
