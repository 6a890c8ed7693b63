package ha

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast/holdfast/internal/fanout"
)

// turn is a mutex that honours a context.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) done() { <-t }

// access is how much of a job's turn a call takes.
type access int64

const (
	shared    access = 1
	exclusive access = math.MaxInt64
)

// jobTurns keeps a dispatcher from adding to a job while it removes that job.
type jobTurns struct {
	mu   sync.Mutex
	jobs map[string]*jobTurn
}

type jobTurn struct {
	*semaphore.Weighted
	users int
}

func (t *jobTurns) take(ctx context.Context, job string, want access) (done func(), _ error) {
	t.mu.Lock()
	turn := t.jobs[job]
	if turn == nil {
		turn = &jobTurn{Weighted: semaphore.NewWeighted(int64(exclusive))}
		t.jobs[job] = turn
	}
	turn.users++
	t.mu.Unlock()
	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if turn.users--; turn.users == 0 {
			delete(t.jobs, job)
		}
	}
	if err := turn.Acquire(ctx, int64(want)); err != nil {
		leave()
		return nil, err
	}
	return func() { turn.Release(int64(want)); leave() }, nil
}

// together overlaps steps, so that they share round trips.
func together(steps ...func() error) error {
	return fanout.First(fanout.Each(len(steps), func(i int) error { return steps[i]() }))
}
