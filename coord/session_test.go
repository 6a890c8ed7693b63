package coord_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/internal/testenv/intercept"
)

const receipts = ".holdfast-receipts"

func TestSessionEndsOnItsOwnClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		var log strings.Builder
		s := newSession(t, fake, coord.WithSessionTimeout(6*time.Second), coord.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		time.Sleep(time.Minute + 500*time.Millisecond)
		require.NoError(t, s.Err())

		require.NoError(t, fake.Disconnect(s.ID()))
		start := time.Now()
		_, err := s.Get(t.Context(), "/a")
		require.ErrorIs(t, err, coord.ErrSessionEnded)
		assert.Equal(t, 5500*time.Millisecond, time.Since(start), "the timeout runs from the last keep-alive")
		require.NoError(t, s.Close())
		assert.Contains(t, log.String(), `level=WARN msg="session expired"`)
	})
}

func TestSessionSurvivesAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		s := newSession(t, fake)
		require.NoError(t, fake.Disconnect(s.ID()))
		time.AfterFunc(s.Timeout()*3/4, func() { _ = fake.Reconnect(s.ID()) })
		commit(t, s, coord.CreateEphemeral("/e", nil))
		time.Sleep(3 * s.Timeout())
		assert.True(t, get(t, s, "/e").Ephemeral)
	})
}

func TestReceiptsAreHiddenAndGoWithTheLastSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		makesReceipt := func(r intercept.Request) bool { return r.Kind == "commit" && r.Ops[0].Kind == driver.CreateEphemeral }
		a, b := newSession(t, fake, onFirst(3, makesReceipt, loseReply)), newSession(t, fake)
		top := newSession(t, fake, coord.WithRoot("/"))

		assert.Empty(t, children(t, a, "/"))
		assert.True(t, get(t, a, "/").Exists)
		require.NoError(t, a.Sync(t.Context()))
		assert.Empty(t, children(t, top, "/"), "reads create nothing")

		commit(t, a, coord.Create("/a", nil))
		commit(t, b, coord.Create("/b", nil))
		assert.Equal(t, 2, get(t, a, "/").Children)
		assert.Equal(t, []string{"a", "b"}, children(t, top, "/app"))

		require.NoError(t, b.Close())
		assert.Contains(t, rawChildren(t, fake, "/app"), receipts)
		require.NoError(t, a.Close())
		assert.ElementsMatch(t, []string{"a", "b"}, rawChildren(t, fake, "/app"))
	})
}

func TestMissingReceiptEndsTheSession(t *testing.T) {
	fake := memfake.New()
	s := newSession(t, fake)
	commit(t, s, coord.Create("/a", nil))
	vandal, err := fake.OpenSession(t.Context(), time.Minute)
	require.NoError(t, err)
	defer vandal.Close(t.Context())
	path := "/app/" + receipts + "/" + rawChildren(t, fake, "/app/"+receipts)[0]
	_, err = vandal.Commit(t.Context(), []driver.Op{{Kind: driver.Delete, Path: path, Version: driver.AnyVersion}})
	require.NoError(t, err)

	_, err = s.Commit(t.Context(), coord.Create("/b", nil))
	require.ErrorIs(t, err, coord.ErrSessionEnded)
	assert.NotErrorIs(t, err, coord.ErrOutcomeUnknown)
	assert.NotErrorIs(t, err, coord.ErrNotFound)
}

func TestClosingTheClientEndsItsSessions(t *testing.T) {
	fake := memfake.New()
	s, observer := newSession(t, fake), newSession(t, fake)
	commit(t, s, coord.CreateEphemeral("/e", nil))
	require.NoError(t, s.Client().Close())
	require.NoError(t, s.Client().Close())

	require.ErrorIs(t, s.Err(), coord.ErrSessionEnded)
	assert.Empty(t, children(t, observer, "/"))
	_, err := s.Client().NewSession(t.Context())
	require.ErrorIs(t, err, coord.ErrSessionEnded)
}

// refusing is a driver that never gives a session.
type refusing struct {
	err   error
	tries int
}

func (d *refusing) OpenSession(context.Context, time.Duration) (driver.Session, error) {
	d.tries++
	return nil, d.err
}

func (d *refusing) Close() error { return nil }

func TestConnectFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		down := &refusing{err: errors.New("dial a:2181: connection refused")}
		_, err := newClient(t, down, coord.WithConnectTimeout(2*time.Second)).NewSession(t.Context())
		require.ErrorIs(t, err, coord.ErrUnreachable)
		require.EqualError(t, err, "connect: no server reachable within 2s: dial a:2181: connection refused")
		assert.Equal(t, 2*time.Second, time.Since(start))

		denying := &refusing{err: &driver.Error{Code: driver.Denied, Err: errors.New("wrong password")}}
		_, err = newClient(t, denying).NewSession(t.Context())
		require.ErrorIs(t, err, coord.ErrDenied)
		assert.Equal(t, 1, denying.tries)
	})
}

func TestImpatientCallersLeaveNoPileOfReceipts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		slowReplies := intercept.Wrapper(func(ctx context.Context, _ intercept.Request, send send) error {
			err := send(ctx)
			select {
			case <-time.After(time.Minute):
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		commit(t, newSession(t, fake), coord.Create("/n", nil))
		s := newSession(t, fake, coord.WithWrapper(slowReplies))
		for range 1000 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			_, err := s.Commit(ctx, bump)
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Len(t, rawChildren(t, fake, "/app/"+receipts), 1+256)
	})
}
