package zk_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/zk"
	"github.com/holdfast/holdfast/internal/testenv/proxy"
)

func (f *fixture) watch(path string, kind driver.WatchKind) <-chan struct{} {
	f.t.Helper()
	hints, err := f.session.Watch(f.ctx, path, kind)
	require.NoError(f.t, err)
	return hints
}

func requireHint(t *testing.T, hints <-chan struct{}) {
	t.Helper()
	_, open := receive(t, hints)
	require.True(t, open, "the watch was given up")
}

func watchFollowsANode(t *testing.T, f *fixture) {
	path := f.root + "/a"
	hints := f.watch(path, driver.WatchNode)
	for _, op := range []driver.Op{create(path, ""), set(path, "1", 0), set(path, "2", 1), remove(path), create(path, "")} {
		f.commit(f.witness, op)
		requireHint(t, hints)
	}
}

func watchFollowsChildrenOfAnAbsentNode(t *testing.T, f *fixture) {
	dir, child := f.root+"/dir", f.root+"/dir/child"
	hints := f.watch(dir, driver.WatchChildren)
	for _, ops := range [][]driver.Op{
		{create(dir, ""), create(child, "")},
		{remove(child)},
		{set(dir, "", 0), create(child, "")},
		{remove(child), remove(dir)},
		{create(dir, ""), create(child, "")},
	} {
		f.commit(f.witness, ops...)
		requireHint(t, hints)
	}
}

func watchCoversAnOutage(t *testing.T, f *fixture) {
	path := f.root + "/a"
	hints := f.watch(path, driver.WatchNode)
	f.cutOff()
	f.commit(f.witness, create(path, ""))
	f.commit(f.witness, remove(path)) // ZooKeeper itself would report neither.
	f.proxy.Heal()
	requireHint(t, hints)
	f.commit(f.witness, create(path, ""))
	requireHint(t, hints)
}

func watchersShareOneRequest(t *testing.T, f *fixture) {
	ctx, cancel := context.WithCancel(f.ctx)
	left, err := f.session.Watch(ctx, f.root, driver.WatchNode)
	require.NoError(t, err)
	cancel()
	receive(t, left)

	f.proxy.Swallow(proxy.ToServer) // A watcher that asked the server would hang.
	var all []<-chan struct{}
	for range 100 {
		all = append(all, f.watch(f.root, driver.WatchNode))
	}
	f.proxy.Heal()
	f.commit(f.witness, set(f.root, "", 0))
	for _, hints := range all {
		requireHint(t, hints)
	}
}

func idleWatchesAreFreed(t *testing.T, f *fixture) {
	const limit = 20
	s := openSession(t, zk.NewWithIdleWatchLimit(configFor(f.proxy.Addr()), limit), longTimeout)
	kept, err := s.Watch(f.ctx, f.root, driver.WatchNode)
	require.NoError(t, err)
	dials := f.proxy.Accepted()
	for i := range limit + 2 {
		assert.Equal(t, dials, f.proxy.Accepted())
		ctx, cancel := context.WithCancel(f.ctx)
		hints, err := s.Watch(ctx, f.root+"/"+strconv.Itoa(i), driver.WatchNode)
		require.NoError(t, err)
		cancel()
		receive(t, hints)
	}
	requireHint(t, kept)
	assert.Equal(t, dials+1, f.proxy.Accepted())
	f.commit(f.witness, set(f.root, "", 0))
	requireHint(t, kept)
}

func watchEndsWithItsSession(t *testing.T, f *fixture) {
	hints := f.watch(f.root, driver.WatchChildren)
	require.NoError(t, f.session.Close(f.ctx))
	_, open := receive(t, hints)
	assert.False(t, open)
}
