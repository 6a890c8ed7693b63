package memfake_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const timeout = 10 * time.Second

func open(t *testing.T, fake *memfake.Fake) driver.Session {
	t.Helper()
	s, err := fake.OpenSession(t.Context(), timeout)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close(context.Background()) })
	return s
}

func commit(t *testing.T, s driver.Session, ops ...driver.Op) int64 {
	t.Helper()
	revision, err := s.Commit(t.Context(), ops)
	require.NoError(t, err)
	return revision
}

func get(t *testing.T, s driver.Session, path string) driver.Node {
	t.Helper()
	node, err := s.Get(t.Context(), path)
	require.NoError(t, err)
	return node
}

func children(t *testing.T, s driver.Session) []string {
	t.Helper()
	names, err := s.Children(t.Context(), "/")
	require.NoError(t, err)
	return names
}

func watch(t *testing.T, s driver.Session, path string, kind driver.WatchKind) <-chan struct{} {
	t.Helper()
	hints, err := s.Watch(t.Context(), path, kind)
	require.NoError(t, err)
	return hints
}

// ready reports whether a channel yields, once the rest of the bubble is idle.
func ready(c <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func create(path string) driver.Op    { return driver.Op{Kind: driver.Create, Path: path} }
func ephemeral(path string) driver.Op { return driver.Op{Kind: driver.CreateEphemeral, Path: path} }
func remove(path string) driver.Op {
	return driver.Op{Kind: driver.Delete, Path: path, Version: driver.AnyVersion}
}

func set(path, data string) driver.Op {
	return driver.Op{Kind: driver.Set, Path: path, Data: []byte(data), Version: driver.AnyVersion}
}

func TestNodeState(t *testing.T) {
	s := open(t, memfake.New())
	assert.Empty(t, children(t, s))
	created := commit(t, s, create("/a"), ephemeral("/a/b"))
	modified := commit(t, s, set("/a", "one"))

	get(t, s, "/a").Data[0] = 'X' // the caller owns it
	assert.Equal(t, driver.Node{Data: []byte("one"), Version: 1, Created: created, Modified: modified, Children: 1}, get(t, s, "/a"))
	assert.True(t, get(t, s, "/a/b").Ephemeral)

	commit(t, s, remove("/a/b"), remove("/a"))
	again := commit(t, s, create("/a"))
	assert.Equal(t, driver.Node{Created: again, Modified: again}, get(t, s, "/a"), "versions restart")
	assert.IsIncreasing(t, []int64{created, modified, again})
}

func TestRefusedCommitNamesItsOpAndWritesNothing(t *testing.T) {
	s := open(t, memfake.New())
	commit(t, s, create("/a"), ephemeral("/a/e"))
	for _, refusal := range []struct {
		op   driver.Op
		want driver.Code
	}{
		{create("/absent/b"), driver.NotFound},
		{create("/a"), driver.Exists},
		{create("/a/e/b"), driver.EphemeralParent},
		{remove("/a"), driver.NotEmpty},
		{driver.Op{Kind: driver.Check, Path: "/a", Version: 1}, driver.BadVersion},
		{driver.Op{Kind: driver.Set, Path: "/a", Version: 1 << 32}, driver.BadVersion},
		{create("/😀"), driver.Invalid},
		{driver.Op{Path: "/a"}, driver.Invalid},
	} {
		_, err := s.Commit(t.Context(), []driver.Op{create("/first"), refusal.op})
		assert.Equal(t, &driver.Error{Code: refusal.want, Op: 1}, err, "%+v", refusal.op)
		assert.Equal(t, []string{"a"}, children(t, s))
	}
}

func TestLimits(t *testing.T) {
	s := open(t, memfake.New())
	commit(t, s, create("/a"))
	const room = 1<<20 - 1 - 40 // the rest of a multi with one set of "/a"
	commit(t, s, set("/a", strings.Repeat("x", room)))
	_, err := s.Commit(t.Context(), []driver.Op{set("/a", strings.Repeat("x", room+1))})
	assert.Equal(t, driver.TooLarge, driver.CodeOf(err))

	long := "/" + strings.Repeat("n", 800_000)
	commit(t, s, ephemeral(long+"1"))
	commit(t, s, ephemeral(long+"2"))
	_, err = s.Commit(t.Context(), []driver.Op{ephemeral(long + "3")})
	assert.Equal(t, driver.TooLarge, driver.CodeOf(err))
	commit(t, s, remove(long+"1"))
	commit(t, s, ephemeral(long+"3"))
}

func TestEndedContextSendsNothing(t *testing.T) {
	s := open(t, memfake.New())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Commit(ctx, []driver.Op{create("/a")})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, children(t, s))
}

func TestSessionEndsWhenNothingIsHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := memfake.New()
		s := open(t, fake)
		commit(t, s, ephemeral("/mine"))
		for range 3 {
			time.Sleep(timeout - time.Nanosecond)
			require.NoError(t, s.KeepAlive(t.Context()))
		}
		lastHeard := time.Now()
		<-s.Done()
		assert.Equal(t, timeout, time.Since(lastHeard))
		assert.Equal(t, driver.SessionEnded, driver.CodeOf(s.KeepAlive(t.Context())))
		assert.Empty(t, children(t, open(t, fake)))
		assert.NoError(t, s.Close(t.Context()))
	})
}

func TestWatchKinds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, memfake.New())
		node, kids := watch(t, s, "/a", driver.WatchNode), watch(t, s, "/a", driver.WatchChildren)
		for _, op := range []driver.Op{create("/a"), set("/a", "x"), create("/a/b"), remove("/a/b"), remove("/a")} {
			commit(t, s, op)
			assert.Equal(t, op.Path == "/a", ready(node), "%+v", op)
			assert.Equal(t, op.Path == "/a/b", ready(kids), "%+v", op)
		}

		ctx, cancel := context.WithCancel(t.Context())
		ended, err := s.Watch(ctx, "/a", driver.WatchNode)
		require.NoError(t, err)
		cancel()
		synctest.Wait()
		commit(t, s, create("/a"))
		assert.False(t, ready(ended))
	})
}

func TestURLsShareATreeByName(t *testing.T) {
	name := fmt.Sprint(t.Name(), time.Now().UnixNano())
	session := func(url string) *coord.Session {
		client, err := coord.Open(t.Context(), url)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, client.Close()) })
		s, err := client.NewSession(t.Context())
		require.NoError(t, err)
		return s
	}
	for _, url := range []string{"mem://" + name + "/app", "mem:///app"} {
		writer := session(url)
		require.NoError(t, writer.EnsurePath(t.Context(), "/a"))
		require.NoError(t, writer.Client().Close())
	}

	_, err := session("mem://"+name).Get(t.Context(), "/app/a")
	assert.NoError(t, err)
	assert.Equal(t, []string{"app"}, children(t, open(t, memfake.Named(name))))
	for _, url := range []string{"mem://other" + name + "/app", "mem:///app"} {
		_, err := session(url).Get(t.Context(), "/a")
		assert.ErrorIs(t, err, coord.ErrNotFound, url)
	}
	_, err = coord.Open(t.Context(), "mem://ann:secret@"+name)
	assert.ErrorIs(t, err, coord.ErrInvalid)
}
