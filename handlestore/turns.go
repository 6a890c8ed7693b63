package handlestore

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"
)

// turns keeps one store's goroutines from changing one lock at the same time.
// Calls on different names overlap; a call on all names runs alone.
type turns struct {
	all *semaphore.Weighted

	mu   sync.Mutex
	busy map[string]chan struct{} // closed when the name's turn is over
}

const everyName = math.MaxInt64

func newTurns() *turns {
	return &turns{all: semaphore.NewWeighted(everyName), busy: map[string]chan struct{}{}}
}

func (t *turns) takeAll(ctx context.Context) (done func(), _ error) {
	if err := t.all.Acquire(ctx, everyName); err != nil {
		return nil, err
	}
	return func() { t.all.Release(everyName) }, nil
}

func (t *turns) take(ctx context.Context, name string) (done func(), _ error) {
	if err := t.all.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	for {
		t.mu.Lock()
		over, taken := t.busy[name]
		if !taken {
			over = make(chan struct{})
			t.busy[name] = over
		}
		t.mu.Unlock()
		if !taken {
			return func() { t.finish(name, over) }, nil
		}
		select {
		case <-over:
		case <-ctx.Done():
			t.all.Release(1)
			return nil, ctx.Err()
		}
	}
}

func (t *turns) finish(name string, over chan struct{}) {
	t.mu.Lock()
	delete(t.busy, name)
	t.mu.Unlock()
	close(over)
	t.all.Release(1)
}

// enter takes a name's turn, with no lock of an earlier call left on it.
func (s *core) enter(ctx context.Context, name string) (leave func(), err error) {
	if leave, err = s.turns.take(ctx, name); err != nil {
		return nil, err
	}
	if err = s.checkOpen(); err == nil {
		err = s.dropUnwanted(ctx, name)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// enterAll is enter for every name at once.
func (s *core) enterAll(ctx context.Context) (leave func(), err error) {
	if leave, err = s.turns.takeAll(ctx); err != nil {
		return nil, err
	}
	if err = s.checkOpen(); err == nil {
		err = s.dropAllUnwanted(ctx)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}
