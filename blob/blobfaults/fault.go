package blobfaults

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
)

type effect int

const (
	failBefore effect = iota
	failAfter
	cut
	pauseBefore
	pauseAfter
	deliverLate
)

// Fault is a rule in force on a [Bucket].
type Fault struct {
	bucket   *Bucket
	effect   effect
	when     When
	cutAfter int64

	reached, released chan struct{}
	release           sync.Once

	// The bucket's mutex guards the rest.
	random          *rand.Rand
	admitted, fired int
	wasReached      bool
	late            []func() error
}

// FailBefore fails the chosen requests without applying them. With only Skip
// set, that is a crash at that step.
func (b *Bucket) FailBefore(when When) *Fault { return b.add(failBefore, when, 0) }

// FailAfter applies the chosen requests and then fails them, as a lost reply does.
func (b *Bucket) FailAfter(when When) *Fault { return b.add(failAfter, when, 0) }

// Cut fails the chosen requests part-way: a Put or a Get's reader after n bytes,
// a listing after n entries and a Delete after n keys, or at their end if they
// are shorter. A cut Put stores nothing.
func (b *Bucket) Cut(when When, n int64) *Fault { return b.add(cut, when, max(n, 0)) }

// PauseBefore holds the chosen requests, unapplied, until [Fault.Release] or the
// end of their context.
func (b *Bucket) PauseBefore(when When) *Fault { return b.add(pauseBefore, when, 0) }

// PauseAfter applies the chosen requests and holds their replies until
// [Fault.Release] or the end of their context.
func (b *Bucket) PauseAfter(when When) *Fault { return b.add(pauseAfter, when, 0) }

// DeliverLate fails the chosen requests at once, and applies the writes among
// them at [Fault.Release], as when a request outlives its sender's timeout.
func (b *Bucket) DeliverLate(when When) *Fault { return b.add(deliverLate, when, 0) }

func (b *Bucket) add(effect effect, when When, cutAfter int64) *Fault {
	f := &Fault{
		bucket: b, effect: effect, when: when, cutAfter: cutAfter,
		reached: make(chan struct{}), released: make(chan struct{}),
		random: rand.New(rand.NewPCG(when.Seed, 0)),
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = append(b.faults, f)
	return f
}

// Fired counts the requests that the fault has struck.
func (f *Fault) Fired() int {
	f.bucket.mu.Lock()
	defer f.bucket.mu.Unlock()
	return f.fired
}

// Reached is closed when the fault first strikes: for a pause, once a request
// is waiting in it.
func (f *Fault) Reached() <-chan struct{} { return f.reached }

// Release ends the fault: it strikes no more, paused requests go on, and late
// writes are applied. It can be repeated.
func (f *Fault) Release() {
	f.release.Do(func() {
		b := f.bucket
		b.mu.Lock()
		b.faults = slices.DeleteFunc(b.faults, func(other *Fault) bool { return other == f })
		late := f.late
		f.late = nil
		close(f.released)
		b.mu.Unlock()
		for _, write := range late {
			_ = write() // Its sender is no longer listening.
		}
	})
}

// strikes decides whether the fault applies to r. The caller holds the mutex.
func (f *Fault) strikes(r Request) bool {
	w := f.when
	if (w.Times > 0 && f.fired >= w.Times) || !w.admits(r) {
		return false
	}
	if f.admitted++; f.admitted <= w.Skip || (w.Chance > 0 && f.random.Float64() >= w.Chance) {
		return false
	}
	f.fired++
	if f.effect != pauseAfter && f.effect != deliverLate {
		f.markReached()
	}
	return true
}

// markReached needs the mutex.
func (f *Fault) markReached() {
	if !f.wasReached {
		f.wasReached = true
		close(f.reached)
	}
}

func (f *Fault) wait(ctx context.Context) error {
	f.bucket.mu.Lock()
	f.markReached()
	f.bucket.mu.Unlock()
	select {
	case <-f.released:
		return nil
	case <-ctx.Done():
		return errors.Join(ErrInjected, ctx.Err())
	}
}

// postpone keeps write for Release, or applies it if that has been.
func (f *Fault) postpone(write func() error) {
	f.bucket.mu.Lock()
	f.markReached()
	select {
	case <-f.released:
		f.bucket.mu.Unlock()
		_ = write() // Its sender is no longer listening.
	default:
		f.late = append(f.late, write)
		f.bucket.mu.Unlock()
	}
}
