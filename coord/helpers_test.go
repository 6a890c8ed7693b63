package coord_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/testenv/intercept"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errLost = errors.New("connection lost")

type send = func(context.Context) error

func newClient(t *testing.T, d driver.Driver, options ...coord.Option) *coord.Client {
	t.Helper()
	client, err := coord.NewClient(d, append([]coord.Option{coord.WithRoot("/app")}, options...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func newSession(t *testing.T, d driver.Driver, options ...coord.Option) *coord.Session {
	t.Helper()
	s, err := newClient(t, d, options...).NewSession(t.Context())
	require.NoError(t, err)
	return s
}

func commit(t *testing.T, s *coord.Session, ops ...coord.Op) coord.Revision {
	t.Helper()
	revision, err := s.Commit(t.Context(), ops...)
	require.NoError(t, err)
	return revision
}

func get(t *testing.T, s *coord.Session, path string) coord.Node {
	t.Helper()
	node, err := s.Get(t.Context(), path)
	require.NoError(t, err)
	return node
}

func children(t *testing.T, s *coord.Session, path string) []string {
	t.Helper()
	names, err := s.Children(t.Context(), path)
	require.NoError(t, err)
	return names
}

// rawChildren lists a backend path with nothing hidden.
func rawChildren(t *testing.T, d driver.Driver, path string) []string {
	t.Helper()
	conn, err := d.OpenSession(t.Context(), 1e9)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	names, err := conn.Children(t.Context(), path)
	require.NoError(t, err)
	return names
}

// onFirst hands the first n requests that match to f, and lets the rest through.
func onFirst(n int64, match func(intercept.Request) bool, f func(context.Context, send) error) coord.Option {
	var seen atomic.Int64
	return coord.WithWrapper(intercept.Wrapper(func(ctx context.Context, r intercept.Request, send send) error {
		if match(r) && seen.Add(1) <= n {
			return f(ctx, send)
		}
		return send(ctx)
	}))
}

func bumps(r intercept.Request) bool {
	return r.Kind == "commit" && r.Path == "/app/n" && r.Ops[len(r.Ops)-1].Kind == driver.Set
}

func voids(r intercept.Request) bool {
	return r.Kind == "commit" && strings.HasPrefix(string(r.Ops[0].Data), "void")
}

func loseRequest(context.Context, send) error { return errLost }

func loseReply(ctx context.Context, send send) error {
	_ = send(ctx)
	return errLost
}
