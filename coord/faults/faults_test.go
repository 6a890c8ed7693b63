package faults_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/coord/memfake"
)

// scene is a session under faults, and a healthy one that has created "/n".
type scene struct {
	*testing.T
	injector        *faults.Injector
	victim, witness *coord.Session
}

func play(t *testing.T, script func(s scene)) {
	synctest.Test(t, func(t *testing.T) {
		fake, injector := memfake.New(), faults.New()
		open := func(options ...coord.Option) *coord.Session {
			client, err := coord.NewClient(fake, append(options, coord.WithRoot("/app"))...)
			require.NoError(t, err)
			t.Cleanup(func() { _ = client.Close() })
			session, err := client.NewSession(t.Context())
			require.NoError(t, err)
			return session
		}
		s := scene{T: t, injector: injector, victim: open(coord.WithWrapper(injector.Wrap)), witness: open()}
		_, err := s.witness.Commit(t.Context(), coord.Create("/n", nil))
		require.NoError(t, err)
		script(s)
	})
}

func (s scene) bump(session *coord.Session) error {
	_, err := session.Commit(s.Context(), coord.Set("/n", nil, coord.AnyVersion))
	return err
}

func (s scene) bumpInBackground() <-chan error {
	done := make(chan error, 1)
	go func() { done <- s.bump(s.victim) }()
	return done
}

func (s scene) bumps(session *coord.Session) int {
	node, err := session.Get(s.Context(), "/n")
	require.NoError(s, err)
	return int(node.Version)
}

var nextCommit = faults.When{Ops: faults.Commit, Times: 1}

func TestLostRequestIsSentAgain(t *testing.T) {
	play(t, func(s scene) {
		fault := s.injector.FailBefore(nextCommit)
		require.NoError(s, s.bump(s.victim))
		<-fault.Reached()
		assert.Equal(s, 1, s.bumps(s.witness))
		assert.Equal(s, 2, s.injector.Count(faults.Commit))
		assert.Equal(s, map[string]int{"fail before": 1}, s.injector.Fired())
	})
}

func TestLostReplyIsNotSentAgain(t *testing.T) {
	play(t, func(s scene) {
		fault := s.injector.FailAfter(nextCommit)
		require.NoError(s, s.bump(s.victim))
		assert.Equal(s, 1, fault.Fired())
		assert.Equal(s, 1, s.bumps(s.witness))
		assert.Equal(s, 1, s.injector.Count(faults.Commit))
	})
}

func TestLateCommitArrivesAtRelease(t *testing.T) {
	play(t, func(s scene) {
		require.NoError(s, s.bump(s.victim))
		late := s.injector.DeliverLate(nextCommit)
		settling := s.injector.PauseBefore(faults.When{Ops: faults.Receipt})
		done := s.bumpInBackground()
		<-settling.Reached()
		assert.Equal(s, 1, s.bumps(s.witness))
		late.Release()
		assert.Equal(s, 2, s.bumps(s.witness))
		settling.Release()
		require.NoError(s, <-done)
		assert.Equal(s, 2, s.bumps(s.witness))
	})
}

func TestRefusalReachesTheUser(t *testing.T) {
	play(t, func(s scene) {
		s.injector.Refuse(nextCommit, driver.Denied)
		err := s.bump(s.victim)
		assert.ErrorIs(s, err, coord.ErrDenied)
		assert.ErrorIs(s, err, faults.ErrInjected)
		assert.Zero(s, s.bumps(s.witness))
	})
}

func TestPausesHoldOnEitherSideOfTheServer(t *testing.T) {
	play(t, func(s scene) {
		before, after := s.injector.PauseBefore(nextCommit), s.injector.PauseAfter(nextCommit)
		done := s.bumpInBackground()
		<-before.Reached()
		time.Sleep(time.Hour)
		assert.Zero(s, s.bumps(s.witness))
		before.Release()
		<-after.Reached()
		assert.Equal(s, 1, s.bumps(s.witness))
		assert.Empty(s, done)
		s.injector.Heal()
		assert.NoError(s, <-done)
	})
}

func TestPauseEndsWithTheContext(t *testing.T) {
	play(t, func(s scene) {
		s.injector.PauseBefore(faults.When{})
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		_, err := s.victim.Get(ctx, "/n")
		assert.ErrorIs(s, err, context.DeadlineExceeded)
	})
}

func TestDelay(t *testing.T) {
	play(t, func(s scene) {
		s.injector.Delay(faults.When{}, time.Second)
		start := time.Now()
		require.NoError(s, s.bump(s.victim))
		assert.Equal(s, time.Second, time.Since(start))
	})
}

func TestExpiryAroundACommit(t *testing.T) {
	for applied, expire := range []func(*faults.Injector, faults.When) *faults.Fault{
		(*faults.Injector).ExpireBefore, (*faults.Injector).ExpireAfter,
	} {
		play(t, func(s scene) {
			expire(s.injector, nextCommit)
			err := s.bump(s.victim)
			assert.ErrorIs(s, err, coord.ErrOutcomeUnknown)
			assert.ErrorIs(s, err, coord.ErrSessionEnded)
			assert.Equal(s, applied, s.bumps(s.witness))
		})
	}
}

func TestCutOffHidesChangesAndExpiry(t *testing.T) {
	play(t, func(s scene) {
		_, err := s.victim.Commit(s.Context(), coord.CreateEphemeral("/e", nil))
		require.NoError(s, err)
		states := make(chan coord.Node, 9)
		go func() {
			for node, err := range s.victim.Watch(s.Context(), "/n") {
				if err == nil {
					states <- node
				}
			}
		}()
		<-states

		cut := s.injector.CutOff()
		require.NoError(s, s.bump(s.witness))
		synctest.Wait()
		assert.Empty(s, states)
		cut.Release()
		assert.EqualValues(s, 1, (<-states).Version)

		cut = s.injector.CutOff()
		require.NoError(s, s.injector.Expire(s.victim.ID()))
		_, err = s.witness.Get(s.Context(), "/e")
		assert.ErrorIs(s, err, coord.ErrNotFound)
		synctest.Wait()
		assert.NoError(s, s.victim.Err())
		cut.Release()
		synctest.Wait()
		assert.ErrorIs(s, s.victim.Err(), coord.ErrSessionEnded)
		assert.ErrorIs(s, s.injector.Expire(s.victim.ID()), faults.ErrNoSession)
	})
}

func TestLongCutOffEndsTheSession(t *testing.T) {
	play(t, func(s scene) {
		s.injector.CutOff()
		start := time.Now()
		<-s.victim.Done()
		assert.Equal(s, s.victim.Timeout(), time.Since(start))
	})
}

func TestLagLastsUntilTheSessionMustCatchUp(t *testing.T) {
	for name, catchUp := range map[string]func(scene, *faults.Fault){
		"release": func(_ scene, lag *faults.Fault) { lag.Release() },
		"sync":    func(s scene, _ *faults.Fault) { require.NoError(s, s.victim.Sync(s.Context())) },
		"refused commit": func(s scene, _ *faults.Fault) {
			_, err := s.victim.Commit(s.Context(), coord.Create("/n", nil))
			require.ErrorIs(s, err, coord.ErrExists)
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s scene) {
				lag, err := s.injector.Lag(s.Context(), s.victim)
				require.NoError(s, err)
				_, err = s.witness.Commit(s.Context(), coord.Set("/n", nil, 0), coord.Create("/new", nil))
				require.NoError(s, err)
				assert.Zero(s, s.bumps(s.victim))
				names, err := s.victim.Children(s.Context(), "/")
				require.NoError(s, err)
				assert.Equal(s, []string{"n"}, names)
				_, err = s.victim.Get(s.Context(), "/new")
				assert.ErrorIs(s, err, coord.ErrNotFound)
				assert.Equal(s, 3, lag.Fired())
				catchUp(s, lag)
				assert.Equal(s, 1, s.bumps(s.victim))
			})
		})
	}
}

func TestWhenChoosesRequests(t *testing.T) {
	for name, test := range map[string]struct {
		when faults.When
		want int
	}{
		"the user's calls":    {faults.When{}, 4},
		"coord's own":         {faults.When{Ops: faults.Receipt}, 1},
		"a path and below":    {faults.When{Path: "/job"}, 2},
		"whole names only":    {faults.When{Path: "/jo"}, 0},
		"a kind":              {faults.When{Kind: driver.Set}, 1},
		"a kind on that path": {faults.When{Kind: driver.Set, Path: "/job"}, 0},
		"another session":     {faults.When{Session: "other"}, 0},
		"skip":                {faults.When{Skip: 3}, 1},
		"times":               {faults.When{Times: 2}, 2},
		"match":               {faults.When{Match: func(r faults.Request) bool { return len(r.Ops) == 2 }}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s scene) {
				fault := s.injector.Delay(test.when, time.Millisecond)
				_, err := s.victim.Commit(s.Context(), coord.Create("/job", nil), coord.Set("/n", nil, 0))
				require.NoError(s, err)
				_, err = s.victim.Commit(s.Context(), coord.Create("/job/1", nil))
				require.NoError(s, err)
				require.NoError(s, s.victim.Sync(s.Context()))
				s.bumps(s.victim)
				assert.Equal(s, test.want, fault.Fired())
			})
		})
	}
}

func TestChanceFollowsItsSeed(t *testing.T) {
	pattern := func(seed uint64) (fired []int) {
		play(t, func(s scene) {
			fault := s.injector.FailBefore(faults.When{Chance: 0.3, Seed: seed})
			for range 40 {
				s.bumps(s.victim)
				fired = append(fired, fault.Fired())
			}
		})
		return fired
	}
	first, again := pattern(1), pattern(1)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, pattern(2))
}

func TestLostConnectAndWatchRepliesLeakNothing(t *testing.T) {
	play(t, func(s scene) {
		lost := s.injector.FailAfter(faults.When{Ops: faults.Connect | faults.Watch, Chance: 0.7})
		for range 5 {
			session, err := s.victim.Client().NewSession(s.Context())
			require.NoError(s, err)
			for node, err := range session.Watch(s.Context(), "/n") {
				require.NoError(s, err)
				assert.True(s, node.Exists)
				break
			}
		}
		assert.Positive(s, lost.Fired())
	})
}
