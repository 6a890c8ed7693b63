package lock_test

import (
	"context"
	"fmt"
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

func TestUncontendedRoundTrips(t *testing.T) {
	inWorld(t, func(w *world) {
		session := w.session()
		require.NoError(w, session.EnsurePath(w.ctx, "/locks/existing"))
		roundTrips := func(l *lock.Lock) int {
			start := time.Now()
			require.NoError(w, l.Do(w.ctx, func(context.Context, *lock.Hold) error { return nil }))
			return int(time.Since(start) / intercept.RoundTrip)
		}
		for _, l := range []*lock.Lock{lock.NewMutex(session, "/locks/a"), lock.NewReader(session, "/locks/a"), lock.NewSemaphore(session, "/locks/a", 3)} {
			assert.Equal(w, 2, roundTrips(l))
			assert.Equal(w, 2, roundTrips(l))
		}
		onExisting := lock.NewMutex(session, "/locks/existing")
		roundTrips(onExisting) // It learns that the path is not its own.
		assert.Equal(w, 3, roundTrips(onExisting))
	}, coord.WithWrapper(intercept.Wrapper(intercept.Delay)))
}

func TestJoiningAndHandoverCostTheSameInAnyQueue(t *testing.T) {
	const waiters = 300
	for name, join := range map[string]func(*world, *coord.Session) (leave func(context.Context) error, _ error){
		"mutex": func(w *world, s *coord.Session) (func(context.Context) error, error) {
			hold, err := lock.NewMutex(s, "/q").Acquire(w.ctx)
			return func(ctx context.Context) error { return hold.Release(ctx) }, err
		},
		"semaphore": func(w *world, s *coord.Session) (func(context.Context) error, error) {
			hold, err := lock.NewSemaphore(s, "/q", 3).Acquire(w.ctx)
			return func(ctx context.Context) error { return hold.Release(ctx) }, err
		},
		"election": func(w *world, s *coord.Session) (func(context.Context) error, error) {
			term, err := election.Campaign(w.ctx, s, "/q", "")
			return func(ctx context.Context) error { return term.Resign(ctx) }, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				session, holders := w.session(), make(chan func(context.Context) error, waiters)
				requests := func(step func()) int {
					before := w.faults.Count(faults.Calls)
					step()
					synctest.Wait()
					return w.faults.Count(faults.Calls) - before
				}
				for i := range waiters {
					assert.LessOrEqual(w, requests(func() {
						go func() {
							leave, err := join(w, session)
							assert.NoError(w, err)
							holders <- leave
						}()
					}), 12, "joining behind %d", i)
				}
				for i := range waiters {
					assert.LessOrEqual(w, requests(func() { require.NoError(w, (<-holders)(w.ctx)) }), 14, "handover %d", i)
				}
			})
		})
	}
}

func TestLocksAndElectionsShareOneSession(t *testing.T) {
	inWorld(t, func(w *world) {
		const each = 64
		err := w.client.Run(w.ctx, func(ctx context.Context, session *coord.Session) error {
			var running, holding sync.WaitGroup
			holding.Add(2 * each)
			hold := func(ctx context.Context) error { holding.Done(); holding.Wait(); return ctx.Err() }
			for i := range each {
				running.Go(func() {
					assert.NoError(w, lock.NewMutex(session, fmt.Sprint("/locks/", i)).Do(ctx, func(ctx context.Context, _ *lock.Hold) error { return hold(ctx) }))
				})
				running.Go(func() {
					assert.NoError(w, election.RunOn(ctx, session, fmt.Sprint("/roles/", i), "", func(ctx context.Context, _ *election.Term) error { return hold(ctx) }))
				})
			}
			running.Wait()
			return nil
		})
		require.NoError(w, err)
		assert.Equal(w, 1, w.faults.Count(faults.Connect))
	})
}

func TestABusyMutexPassesOnInTwoRoundTrips(t *testing.T) {
	inWorld(t, func(w *world) {
		const contenders, rounds = 8, 3
		type holder struct {
			*lock.Hold
			lock *lock.Lock
		}
		holds := make(chan holder, contenders)
		contend := func(l *lock.Lock) {
			if hold, err := l.Acquire(w.ctx); err == nil { // It fails when the test ends.
				holds <- holder{hold, l}
			}
		}
		quiet := func() { time.Sleep(20 * intercept.RoundTrip) }
		for range contenders {
			go contend(lock.NewMutex(w.session(), "/l"))
			quiet()
		}
		hold := <-holds
		for i := range rounds * contenders {
			before, start := w.faults.Count(faults.Calls), time.Now()
			require.NoError(w, hold.Release(w.ctx))
			last := hold.lock
			hold = <-holds
			roundTrips := int(time.Since(start) / intercept.RoundTrip)
			go contend(last)
			quiet()
			if i > contenders {
				assert.Equal(w, 2, roundTrips, "the release, and the next holder's listing")
				assert.Equal(w, 7, w.faults.Count(faults.Calls)-before, "those, and a commit, two listings, a watch and a read to join again")
			}
		}
	}, coord.WithWrapper(intercept.Wrapper(intercept.Delay)))
}
