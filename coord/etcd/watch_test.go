package etcd_test

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/testenv/proxy"
)

func TestEachChangeGivesAHint(t *testing.T) {
	s := openSession(t, driverFor(startServer(t)))
	for _, step := range []struct {
		change driver.Op
		path   string
		kind   driver.WatchKind
	}{
		{create("/a", ""), "/a", driver.WatchNode},
		{create("/b", ""), "/", driver.WatchChildren},
		{create("/a/c", ""), "/a", driver.WatchChildren},
		{set("/a/c", "x", 0), "/a/c", driver.WatchNode},
		{remove("/a/c"), "/a", driver.WatchChildren},
		{remove("/a"), "/a", driver.WatchNode},
		{remove("/b"), "/", driver.WatchChildren},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		hints, err := s.Watch(ctx, step.path, step.kind)
		require.NoError(t, err)
		commit(t, s, step.change)
		assert.True(t, receive(t, hints), "%v", step)
		cancel()
		assert.False(t, receive(t, hints), "%v", step)
	}
}

func TestAWatchCatchesUpAfterAnOutageAndACompaction(t *testing.T) {
	address := startServer(t)
	ctx, network := testContext(t), proxy.New(t, address)
	watcher, writer := openCoord(t, "etcd://"+network.Addr()), openSession(t, driverFor(address))
	commit(t, writer, create("/a", "old"))
	next, stop := iter.Pull2(watcher.Watch(ctx, "/a"))
	defer stop()
	node, err, _ := next()
	require.NoError(t, err)
	require.Equal(t, "old", string(node.Data))

	network.Refuse()
	commit(t, writer, set("/a", "new", 0))
	revision, err := writer.Commit(ctx, []driver.Op{create("/other", "")})
	require.NoError(t, err)
	_, err = bareClient(t, address).Compact(ctx, revision)
	require.NoError(t, err)
	network.Heal()

	node, err, _ = next()
	require.NoError(t, err)
	assert.Equal(t, "new", string(node.Data))
}
