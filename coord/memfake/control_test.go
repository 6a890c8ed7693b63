package memfake_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake"
)

// withTwoSessions runs a test under synctest, in which only a is interfered with.
func withTwoSessions(t *testing.T, test func(t *testing.T, fake *memfake.Fake, a, b driver.Session)) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		test(t, fake, open(t, fake), open(t, fake))
	})
}

func outliveTimeout(t *testing.T, s driver.Session) {
	for range 3 {
		time.Sleep(timeout / 2)
		require.NoError(t, s.KeepAlive(t.Context()))
	}
}

func TestExpire(t *testing.T) {
	withTwoSessions(t, func(t *testing.T, fake *memfake.Fake, a, b driver.Session) {
		commit(t, a, ephemeral("/a"))
		commit(t, b, ephemeral("/b"))
		hints := watch(t, b, "/a", driver.WatchNode)

		require.NoError(t, fake.Expire(a.ID()))
		assert.True(t, ready(a.Done()))
		assert.True(t, ready(hints))
		assert.Equal(t, []string{"b"}, children(t, b))
		assert.ErrorIs(t, fake.Expire(a.ID()), memfake.ErrNoSession)
	})
}

func TestDisconnectHoldsCallsAndHints(t *testing.T) {
	withTwoSessions(t, func(t *testing.T, fake *memfake.Fake, a, b driver.Session) {
		hints := watch(t, a, "/b", driver.WatchNode)
		require.NoError(t, fake.Disconnect(a.ID()))
		commit(t, b, create("/b"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, a.Sync(ctx), context.DeadlineExceeded)
		committed := make(chan struct{})
		go func() {
			defer close(committed)
			_, err := a.Commit(t.Context(), []driver.Op{create("/a")})
			assert.NoError(t, err)
		}()
		assert.False(t, ready(committed))
		assert.False(t, ready(hints))

		require.NoError(t, fake.Reconnect(a.ID()))
		assert.True(t, ready(committed))
		assert.True(t, ready(hints))
	})
}

func TestCutOffSessionLearnsOfItsExpiryOnReconnect(t *testing.T) {
	withTwoSessions(t, func(t *testing.T, fake *memfake.Fake, a, b driver.Session) {
		commit(t, a, ephemeral("/mine"))
		require.NoError(t, fake.Disconnect(a.ID()))
		late := make(chan error)
		go func() {
			_, err := a.Commit(t.Context(), []driver.Op{create("/late")})
			late <- err
		}()
		outliveTimeout(t, b)
		assert.Empty(t, children(t, b))
		assert.False(t, ready(a.Done()))

		require.NoError(t, fake.Reconnect(a.ID()))
		assert.Equal(t, driver.SessionEnded, driver.CodeOf(<-late))
		assert.True(t, ready(a.Done()))
		assert.Empty(t, children(t, b))
	})
}

func TestSessionClosedWhileCutOffLingersUntilItsTimeout(t *testing.T) {
	withTwoSessions(t, func(t *testing.T, fake *memfake.Fake, a, b driver.Session) {
		commit(t, a, ephemeral("/mine"))
		require.NoError(t, fake.Disconnect(a.ID()))
		assert.Equal(t, driver.Unavailable, driver.CodeOf(a.Close(t.Context())))
		assert.Equal(t, []string{"mine"}, children(t, b))

		outliveTimeout(t, b)
		assert.Empty(t, children(t, b))
		assert.ErrorIs(t, fake.Reconnect(a.ID()), memfake.ErrNoSession)
	})
}

func TestLagDelaysEachChangeAndItsHint(t *testing.T) {
	withTwoSessions(t, func(t *testing.T, fake *memfake.Fake, a, b driver.Session) {
		commit(t, b, create("/n"), ephemeral("/e"))
		hints := watch(t, a, "/n", driver.WatchNode)
		require.NoError(t, fake.Lag(a.ID(), 2*time.Second))
		start := time.Now()
		commit(t, b, set("/n", "one"))
		time.Sleep(time.Second)
		second := commit(t, b, set("/n", "two"))
		require.NoError(t, b.Close(t.Context()))
		assert.Empty(t, get(t, a, "/n").Data)

		<-hints
		assert.Equal(t, 2*time.Second, time.Since(start))
		assert.Equal(t, "one", string(get(t, a, "/n").Data))
		assert.Len(t, children(t, a), 2)
		<-hints
		assert.Equal(t, 3*time.Second, time.Since(start))
		assert.Equal(t, second, get(t, a, "/n").Modified)
		assert.Equal(t, []string{"n"}, children(t, a))
	})
}

func TestLaggingSessionCatchesUp(t *testing.T) {
	for name, catchUp := range map[string]func(*testing.T, *memfake.Fake, driver.Session){
		"Sync":   func(t *testing.T, _ *memfake.Fake, s driver.Session) { require.NoError(t, s.Sync(t.Context())) },
		"Commit": func(t *testing.T, _ *memfake.Fake, s driver.Session) { commit(t, s, create("/other")) },
		"RefusedCommit": func(t *testing.T, _ *memfake.Fake, s driver.Session) {
			_, err := s.Commit(t.Context(), []driver.Op{create("/n")})
			require.Error(t, err)
		},
		"EndOfLag": func(t *testing.T, fake *memfake.Fake, s driver.Session) { require.NoError(t, fake.Lag(s.ID(), 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			withTwoSessions(t, func(t *testing.T, fake *memfake.Fake, a, b driver.Session) {
				require.NoError(t, fake.Lag(a.ID(), time.Hour))
				hints := watch(t, a, "/n", driver.WatchNode)
				commit(t, b, create("/n"))
				assert.Empty(t, children(t, a))

				catchUp(t, fake, a)
				assert.True(t, ready(hints))
				assert.Equal(t, get(t, b, "/n"), get(t, a, "/n"))

				commit(t, a, set("/n", "new"))
				assert.True(t, ready(hints), "the watch goes on")
				assert.Equal(t, get(t, b, "/n"), get(t, a, "/n"))
			})
		})
	}
}
