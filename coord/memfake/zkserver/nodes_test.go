package zkserver_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/memfake/internal/rawclient"
	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

var anyone = tree.ID{Scheme: tree.SchemeWorld, Name: "anyone"}

func testSystemNodes(t *testing.T, address, _ string) {
	c := connect(t, address)
	system := c.ok(read(wire.OpGetChildren2, "/zookeeper"))
	assert.Equal(t, []string{"config", "quota"}, system.Names)
	assert.Equal(t, tree.Stat{Cversion: -2, NumChildren: 2}, system.Stat)
	assert.Empty(t, c.ok(read(wire.OpGetData, "/zookeeper/config")).Data)
	assert.Equal(t, []tree.ACL{{Perms: tree.PermRead, ID: anyone}}, c.ok(read(wire.OpGetACL, "/zookeeper/config")).ACL)
	assert.EqualValues(t, 4, c.ok(read(wire.OpCountChildren, "/")).Number)
	assert.Equal(t, tree.NodeExists, c.call(create("/", persistent)).Code)
	for _, path := range []string{"/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"} {
		assert.Equal(t, tree.BadArguments, c.call(remove(path)).Code, path)
	}
}

func testStat(t *testing.T, address, root string) {
	c, path := connect(t, address), root+"/node"
	before := time.Now().UnixMilli()
	created := c.ok(create(path, persistent)).Zxid
	assert.Nil(t, c.ok(read(wire.OpGetData, path)).Data)
	c.ok(set(path, []byte{}))
	assert.Equal(t, []byte{}, c.ok(read(wire.OpGetData, path)).Data)
	modified := c.ok(set(path, []byte("abc"))).Zxid
	c.ok(create(path+"/kept", ephemeral))
	c.ok(create(path+"/gone", persistent))
	childrenChanged := c.ok(remove(path + "/gone")).Zxid
	stat := c.ok(wire.Request{Op: wire.OpSetACL, Path: path, ACL: tree.OpenACL()}).Stat

	assert.Equal(t, tree.Stat{
		Czxid: created, Mzxid: modified, Pzxid: childrenChanged, Ctime: stat.Ctime, Mtime: stat.Mtime,
		Version: 2, Cversion: 3, Aversion: 1, DataLength: 3, NumChildren: 1,
	}, stat)
	assert.IsNonDecreasing(t, []int64{before, stat.Ctime, stat.Mtime, time.Now().UnixMilli()})
	assert.Equal(t, c.Granted.Session, c.ok(read(wire.OpExists, path+"/kept")).Stat.EphemeralOwner)
	assert.Equal(t, []string{path + "/kept"}, c.ok(read(wire.OpGetEphemerals, path+"/k")).Names)
	assert.Empty(t, c.ok(read(wire.OpGetEphemerals, path+"/x")).Names)
	assert.Equal(t, path, c.ok(read(wire.OpSync, path)).Path)
}

func testSequential(t *testing.T, address, root string) {
	c := connect(t, address)
	assert.Equal(t, root+"/n-0000000000", c.ok(create(root+"/n-", sequential)).Path)
	c.ok(remove(root + "/n-0000000000"))
	c.ok(create(root+"/plain", persistent))
	assert.Equal(t, root+"/0000000002", c.ok(create(root+"/", ephemeralSequential)).Path, "creates count and deletes do not")
}

func testRefusals(t *testing.T, address, root string) {
	c := connect(t, address)
	c.ok(create(root+"/e", ephemeral))
	for _, refusal := range []struct {
		request wire.Request
		want    tree.Code
	}{
		{create(root+"/e", persistent), tree.NodeExists},
		{create(root+"/e/child", persistent), tree.NoChildrenForEphemerals},
		{create(root+"/absent/child", persistent), tree.NoNode},
		{create(root+"/😀", persistent), tree.BadArguments},
		{create(root+"/", persistent), tree.BadArguments},
		{create("relative", persistent), tree.BadArguments},
		{create(root+"/flags", 7), tree.BadArguments},
		{wire.Request{Op: wire.OpCreate, Path: root + "/no-acl"}, tree.InvalidACL},
		{wire.Request{Op: wire.OpCreateTTL, Path: root + "/no-ttl", ACL: tree.OpenACL(), Mode: timed}, tree.BadArguments},
		{remove(root), tree.NotEmpty},
		{wire.Request{Op: wire.OpDelete, Path: root, Version: 9}, tree.BadVersion},
		{wire.Request{Op: wire.OpSetData, Path: root, Version: 9}, tree.BadVersion},
		{read(wire.OpGetData, root+"/😀"), tree.NoNode},
		{wire.Request{Op: wire.OpRemoveWatches, Path: root, Mode: int32(tree.WatchBoth)}, tree.NoWatcher},
	} {
		assert.Equal(t, refusal.want, c.call(refusal.request).Code, "%+v", refusal.request)
	}
}

func testMulti(t *testing.T, address, root string) {
	c, a := connect(t, address), root+"/a"
	before := c.ok(watch(wire.OpGetChildren2, root)).Stat

	failed := c.ok(multi(create(a, ephemeral), set(root, []byte("x")), create(a, persistent), remove(a)))
	var codes []tree.Code
	for _, step := range failed.Steps {
		codes = append(codes, step.Code)
	}
	assert.Equal(t, []tree.Code{tree.OK, tree.OK, tree.NodeExists, tree.RuntimeInconsistency}, codes)
	assert.Empty(t, failed.Events)
	assert.Equal(t, before, c.ok(read(wire.OpExists, root)).Stat)
	assert.Empty(t, c.ok(read(wire.OpGetEphemerals, "/")).Names)

	done := c.ok(multi(create(a, persistent), set(a, []byte("x")), wire.Request{Op: wire.OpCheck, Path: a, Version: 1}))
	require.Len(t, done.Steps, 3)
	assert.Equal(t, a, done.Steps[0].Path)
	assert.Equal(t, done.Zxid, done.Steps[1].Stat.Czxid)
	assert.Equal(t, []rawclient.Event{event(tree.NodeChildrenChanged, root)}, done.Events)
	assert.Empty(t, c.ok(multi()).Steps)

	reads := c.ok(wire.Request{Op: wire.OpMultiRead, Steps: []wire.Request{read(wire.OpGetData, a+"/x"), read(wire.OpGetData, a)}})
	require.Len(t, reads.Steps, 2)
	assert.Equal(t, tree.NoNode, reads.Steps[0].Code)
	assert.Equal(t, []byte("x"), reads.Steps[1].Data)
}

func (c client) awaitGone(path string) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); c.call(read(wire.OpExists, path)).Code != tree.NoNode; time.Sleep(poll) {
		require.True(c.t, time.Now().Before(deadline), "%s is still there", path)
	}
}

func testContainers(t *testing.T, address, root string) {
	c := connect(t, address)
	for _, path := range []string{"/unused", "/full", "/outer", "/outer/inner"} {
		assert.Zero(t, c.ok(create(root+path, container)).Stat.EphemeralOwner)
	}
	c.ok(create(root+"/full/child", persistent))
	c.ok(create(root+"/outer/inner/child", persistent))
	c.ok(remove(root + "/outer/inner/child"))

	c.awaitGone(root + "/outer")
	assert.Equal(t, []string{"full", "unused"}, c.ok(read(wire.OpGetChildren, root)).Names)
}

func testTTL(t *testing.T, address, root string) {
	c := connect(t, address)
	parent, brief := create(root+"/parent", timed), create(root+"/brief", timed)
	parent.TTLMillis, brief.TTLMillis = 1, 1
	c.ok(create(root+"/long", timed))
	c.ok(multi(parent, create(root+"/parent/child", persistent), brief))

	c.awaitGone(root + "/brief")
	assert.Equal(t, []string{"long", "parent"}, c.ok(read(wire.OpGetChildren, root)).Names)
}

func testACLs(t *testing.T, address, root string) {
	ann, stranger := connect(t, address), connect(t, address)
	protect := func(c client, name string, acl ...tree.ACL) tree.Code {
		return c.call(wire.Request{Op: wire.OpCreate, Path: root + name, ACL: acl}).Code
	}
	creator := tree.ACL{Perms: tree.PermAll, ID: tree.ID{Scheme: tree.SchemeAuth}}
	public := tree.ACL{Perms: tree.PermRead, ID: anyone}
	assert.Equal(t, tree.InvalidACL, protect(ann, "/private", creator), "nobody has logged in")
	ann.ok(login("ann:secret"))
	stranger.ok(login("ann:guess"))
	assert.Equal(t, []string{"digest:ann", "ip:127.0.0.1"}, ann.ok(wire.Request{Op: wire.OpWhoAmI}).Names)

	stranger.ok(addWatch(root, recursive))
	require.Equal(t, tree.OK, protect(ann, "/private", creator))
	require.Equal(t, tree.OK, protect(ann, "/shared", public, creator, public))
	assert.Equal(t, []rawclient.Event{event(tree.NodeCreated, root+"/shared")}, stranger.events())
	ann.ok(set(root+"/private", nil))
	for _, request := range []wire.Request{
		read(wire.OpGetData, root+"/private"), read(wire.OpGetChildren, root+"/private"), read(wire.OpGetACL, root+"/private"),
		set(root+"/shared", nil), create(root+"/shared/child", persistent), remove(root + "/shared/child"),
		{Op: wire.OpSetACL, Path: root + "/shared", ACL: tree.OpenACL()},
	} {
		assert.Equal(t, tree.NoAuth, stranger.call(request).Code, "%+v", request)
	}
	assert.Equal(t, []tree.ACL{public, {Perms: tree.PermAll, ID: tree.DigestID("ann:secret")}},
		ann.ok(read(wire.OpGetACL, root+"/shared")).ACL)
	assert.Equal(t, "ann:x", stranger.ok(read(wire.OpGetACL, root+"/shared")).ACL[1].ID.Name)

	for name, network := range map[string]string{"/near": "127.0.0.0/8", "/far": "127.0.0.2/31"} {
		require.Equal(t, tree.OK, protect(ann, name, tree.ACL{Perms: tree.PermAll, ID: tree.ID{Scheme: tree.SchemeIP, Name: network}}))
	}
	assert.Equal(t, tree.OK, stranger.call(read(wire.OpGetData, root+"/near")).Code)
	assert.Equal(t, tree.NoAuth, stranger.call(read(wire.OpGetData, root+"/far")).Code)

	assert.Equal(t, tree.AuthFailed, stranger.call(wire.Request{Op: wire.OpAuth, Scheme: "unknown"}).Code)
	assert.Empty(t, stranger.untilClosed())
}
