package postgres

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/coord/postgres/internal/pool"
)

// lane sends requests of one kind on one connection at a time. Those that arrive meanwhile
// share the next round trip.
type lane[T any] struct {
	driver *pgDriver
	// limit bounds the weights of a batch's requests, unless it has only one.
	limit int
	send  func(context.Context, *pool.Conn, []T) error

	mu      sync.Mutex
	isBusy  bool
	waiting []*waiter[T]
	// halvings lowers the limit after failures, since a link that drops may never carry a full batch.
	halvings int
}

type waiter[T any] struct {
	request  T
	weight   int
	patience time.Duration
	result   chan error
}

// do returns an error that is about the whole batch. After one, the request may still be written to.
func (l *lane[T]) do(ctx context.Context, patience time.Duration, weight int, request T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	if !l.isBusy {
		l.isBusy = true
		l.mu.Unlock()
		defer l.handOver()
		return l.sendBatch(ctx, patience, []T{request})
	}
	w := &waiter[T]{request, weight, patience, make(chan error, 1)}
	l.waiting = append(l.waiting, w)
	l.mu.Unlock()
	select {
	case err := <-w.result:
		return err
	case <-ctx.Done():
	case <-l.driver.group.Context().Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other *waiter[T]) bool { return other == w })
	return cmp.Or(ctx.Err(), errClosed)
}

func (l *lane[T]) sendBatch(ctx context.Context, patience time.Duration, batch []T) error {
	return l.driver.classify(l.driver.pool.Use(ctx, patience, func(ctx context.Context, c *pool.Conn) error { return l.send(ctx, c, batch) }))
}

// handOver leaves those who wait to a goroutine that no caller can interrupt.
func (l *lane[T]) handOver() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isBusy = len(l.waiting) > 0 && l.driver.group.Go(l.drain)
}

func (l *lane[T]) drain() {
	for waiters := l.take(); len(waiters) > 0; waiters = l.take() {
		batch, patience := make([]T, len(waiters)), waiters[0].patience
		for i, w := range waiters {
			batch[i], patience = w.request, min(patience, w.patience)
		}
		err := l.sendBatch(l.driver.group.Context(), patience, batch)
		l.adapt(err)
		for _, w := range waiters {
			w.result <- err
		}
		if len(waiters) > 1 {
			runtime.Gosched() // Those who were answered often send again at once, and can join the next batch.
		}
	}
}

func (l *lane[T]) adapt(batchErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if batchErr == nil {
		l.halvings = max(l.halvings-1, 0)
	} else if l.limit>>l.halvings > 1 {
		l.halvings += 2 // One more than a success takes back, so that not every other batch fails.
	}
}

func (l *lane[T]) take() []*waiter[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, weight := 0, 0
	for n < len(l.waiting) && (n == 0 || weight+l.waiting[n].weight <= l.limit>>l.halvings) {
		weight += l.waiting[n].weight
		n++
	}
	batch := l.waiting[:n:n]
	l.waiting, l.isBusy = l.waiting[n:], n > 0
	return batch
}
