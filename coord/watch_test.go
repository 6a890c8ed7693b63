package coord_test

import (
	"context"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake"
)

func pull[T any](t *testing.T, states iter.Seq2[T, error]) func() (T, error) {
	next, stop := iter.Pull2(states)
	t.Cleanup(stop)
	return func() (T, error) {
		state, err, more := next()
		require.True(t, more)
		return state, err
	}
}

func TestWatchFollowsANodeUntilTheSessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		s, writer := newSession(t, fake), newSession(t, fake)
		next := pull(t, s.Watch(t.Context(), "/a"))
		node, err := next()
		require.NoError(t, err)
		assert.Equal(t, coord.Node{}, node)

		for _, op := range []coord.Op{coord.Create("/a", nil), coord.Set("/a", nil, 0)} {
			revision := commit(t, writer, op)
			node, err = next()
			require.NoError(t, err)
			assert.Equal(t, revision, node.Modified)
		}

		time.AfterFunc(time.Second, func() { _ = fake.Expire(s.ID()) })
		_, err = next()
		require.ErrorIs(t, err, coord.ErrSessionEnded)
	})
}

// forgetful is a driver whose watches are lost as soon as they are set.
type forgetful struct{ driver.Driver }

func (d forgetful) OpenSession(ctx context.Context, timeout time.Duration) (driver.Session, error) {
	s, err := d.Driver.OpenSession(ctx, timeout)
	return forgetfulSession{s}, err
}

type forgetfulSession struct{ driver.Session }

func (forgetfulSession) Watch(context.Context, string, driver.WatchKind) (<-chan struct{}, error) {
	hints := make(chan struct{})
	close(hints)
	return hints, nil
}

func TestWatchChildrenOutlivesLostWatchesAndRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSession(t, forgetful{memfake.New()})
		commit(t, s, coord.Create("/b", nil))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		time.AfterFunc(time.Second, func() { commit(t, s, coord.Create("/a", nil)) })

		next := pull(t, s.WatchChildren(ctx, "/"))
		for _, want := range [][]string{{"b"}, {"a", "b"}} {
			names, err := next()
			require.NoError(t, err)
			assert.Equal(t, want, names)
			names[0] = "the caller's to change"
		}
		_, err := next()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
