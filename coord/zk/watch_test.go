package zk_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/recipe/oneshot"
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

func aWaitersWatchTakesOneRequest(t *testing.T, f *fixture) {
	path := f.root + "/a"
	f.commit(f.witness, ephemeral(path))
	want, err := f.session.Get(f.ctx, path)
	require.NoError(t, err)
	hints, err := f.session.Watch(oneshot.Watch(f.ctx), path, driver.WatchNode)
	require.NoError(t, err)

	f.proxy.Swallow(proxy.ToServer) // A read, or setting the watch again, would hang.
	node, err := f.session.Get(f.ctx, path)
	require.NoError(t, err)
	assert.Equal(t, want, node)
	f.commit(f.witness, remove(path))
	_, open := receive(t, hints)
	assert.False(t, open)
	f.proxy.Heal()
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
	all := []<-chan struct{}{f.watch(f.root, driver.WatchNode)}
	ctx, cancel := context.WithCancel(f.ctx)
	left, err := f.session.Watch(ctx, f.root, driver.WatchNode)
	require.NoError(t, err)
	cancel()
	receive(t, left)

	f.proxy.Swallow(proxy.ToServer) // A watcher that asked the server would hang.
	for range 100 {
		all = append(all, f.watch(f.root, driver.WatchNode))
	}
	f.proxy.Heal()
	f.commit(f.witness, set(f.root, "", 0))
	for _, hints := range all {
		requireHint(t, hints)
	}
}

func cancelledWatchesLeaveTheServer(t *testing.T, f *fixture) {
	absent := f.root + "/absent"
	kept := f.watch(f.root+"/shared", driver.WatchNode)
	ctx, cancel := context.WithCancel(f.ctx)
	var cancelled []<-chan struct{}
	for _, path := range []string{f.root, absent, f.root + "/shared"} {
		for _, kind := range []driver.WatchKind{driver.WatchNode, driver.WatchChildren} {
			hints, err := f.session.Watch(ctx, path, kind)
			require.NoError(t, err)
			cancelled = append(cancelled, hints)
		}
	}
	cancel()
	for _, hints := range cancelled {
		receive(t, hints)
	}
	// The reply comes after any event, and has the same size each time.
	received := func() int {
		_, err := f.session.Children(f.ctx, f.root+"/never")
		requireCode(t, driver.NotFound, err)
		return f.proxy.Forwarded(proxy.ToClient)
	}
	first, second := received(), received()
	f.commit(f.witness, set(f.root, "", 0), create(absent, ""))
	assert.Equal(t, second-first, received()-second, "the server sent events")

	f.commit(f.witness, create(f.root+"/shared", ""))
	requireHint(t, kept)
	assert.Equal(t, 1, f.proxy.Accepted())
}

func aChangeCostsOneListing(t *testing.T, f *fixture) {
	const children, listingSize = 10, 100_000
	f.addChildren(children)
	states := 0
	for names, err := range f.clientSession(longTimeout).WatchChildren(f.ctx, "/") {
		require.NoError(t, err)
		require.Len(t, names, children+states)
		states++
		require.Equal(t, states, f.proxy.Forwarded(proxy.ToClient)/listingSize)
		if states == 3 {
			break
		}
		f.commit(f.witness, create(f.root+"/"+strconv.Itoa(states), ""))
	}
}

func aWatchNeverMakesAListingStale(t *testing.T, f *fixture) {
	f.watch(f.root, driver.WatchChildren)
	for i := range 50 {
		f.commit([]driver.Session{f.session, f.witness}[i%2], create(f.root+"/"+strconv.Itoa(i), ""))
		if i%2 == 1 {
			require.NoError(t, f.session.Sync(f.ctx))
		}
		names, err := f.session.Children(f.ctx, f.root)
		require.NoError(t, err)
		require.Len(t, names, i+1)
	}
}

func watchEndsWithItsSession(t *testing.T, f *fixture) {
	hints := f.watch(f.root, driver.WatchChildren)
	require.NoError(t, f.session.Close(f.ctx))
	_, open := receive(t, hints)
	assert.False(t, open)
}
