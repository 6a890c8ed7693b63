package etcd_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/holdfast/holdfast/coord/driver"
)

func allKeys(t *testing.T, client *clientv3.Client) map[string]string {
	t.Helper()
	reply, err := client.Get(testContext(t), "", clientv3.WithPrefix())
	require.NoError(t, err)
	keys := map[string]string{}
	for _, kv := range reply.Kvs {
		keys[string(kv.Key)] = string(kv.Value)
	}
	return keys
}

func putKeys(t *testing.T, client *clientv3.Client, keys map[string]string) {
	t.Helper()
	var puts []clientv3.Op
	for key, value := range keys {
		puts = append(puts, clientv3.OpPut(key, value))
	}
	for batch := range slices.Chunk(puts, 128) {
		_, err := client.Txn(testContext(t)).Then(batch...).Commit()
		require.NoError(t, err)
	}
}

func TestLayoutV1IsReadAndWrittenAsRecorded(t *testing.T) {
	text, err := os.ReadFile("testdata/layout-v1.json")
	require.NoError(t, err)
	var recorded map[string]string
	require.NoError(t, json.Unmarshal(text, &recorded))
	tree := []driver.Op{
		create("/app", "top"), create("/app/jobs", ""),
		create("/app/jobs/café 1", "state"), create("/app/jobs/v1", "a name like the version"),
	}
	address := startServer(t)
	bare, s := bareClient(t, address), openSession(t, driverFor(address))

	putKeys(t, bare, recorded)
	names, err := s.Children(t.Context(), "/app/jobs")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"café 1", "v1"}, names)
	for _, op := range slices.Backward(tree) {
		node, err := s.Get(t.Context(), op.Path)
		require.NoError(t, err)
		assert.Equal(t, string(op.Data), string(node.Data))
		commit(t, s, remove(op.Path))
	}
	require.Empty(t, allKeys(t, bare))

	commit(t, s, tree...)
	assert.Equal(t, recorded, allKeys(t, bare))
}

func TestForeignKeysAreNeitherSeenNorDeleted(t *testing.T) {
	address := startServer(t)
	bare, s := bareClient(t, address), openSession(t, driverFor(address))
	foreign := map[string]string{"/app": "1", "/app/": "2", "/app/a": "3", "/app/a/b": "4", "/": "5", "//": "6", "app": "7"}
	putKeys(t, bare, foreign)

	commit(t, s, create("/app", ""), create("/app/a", ""))
	for path, want := range map[string][]string{"/": {"app"}, "/app": {"a"}, "/app/a": {}} {
		names, err := s.Children(t.Context(), path)
		require.NoError(t, err)
		assert.Equal(t, want, names, path)
	}
	commit(t, s, remove("/app/a"), remove("/app"))
	assert.Equal(t, foreign, allKeys(t, bare))
}

func TestAnotherLayoutIsRefusedNotTakenForAbsent(t *testing.T) {
	address := startServer(t)
	ctx, bare, s := testContext(t), bareClient(t, address), openSession(t, driverFor(address))
	putKeys(t, bare, map[string]string{"/new/./v2": "", "/app/./v1": "", "/app//v2/a": ""})

	_, err := s.Get(ctx, "/new")
	requireCode(t, driver.Invalid, err)
	assert.ErrorContains(t, err, `"/new/./v2" is not in layout v1`)
	for _, op := range []driver.Op{create("/new", ""), create("/new/a", ""), remove("/new")} {
		_, err = s.Commit(ctx, []driver.Op{op})
		requireCode(t, driver.Invalid, err)
	}

	_, err = s.Children(ctx, "/app")
	requireCode(t, driver.Invalid, err)
	_, err = s.Commit(ctx, []driver.Op{remove("/app")})
	requireCode(t, driver.NotEmpty, err)
}

func TestTheTopLevelIsListedAtOneMomentWithoutReadingSubtrees(t *testing.T) {
	server := startSpy(t)
	ctx, bare, s := testContext(t), bareClient(t, server.address), openSession(t, driverFor(server.address))
	keys := map[string]string{"/a/./v1": "", "/a-/./v1": "", "/z/./v1": ""}
	for i := range 1001 {
		keys[fmt.Sprintf("/a/-early//v1/%d", i)] = "" // These sort before the key of /a itself.
		keys[fmt.Sprintf("/a//v1/%d", i)] = ""
	}
	putKeys(t, bare, keys)
	server.drain()
	names, err := s.Children(ctx, "/")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"a", "a-", "z"}, names)
	methods, _ := server.drain()
	assert.Len(t, methods, 3)

	// The revision of the first page is compacted away before the second is read.
	server.onNextTxn(func(apply func()) error {
		apply()
		added, err := bare.Put(ctx, "/0/./v1", "")
		if err == nil {
			_, err = bare.Compact(ctx, added.Header.Revision)
		}
		return err
	})
	root, err := s.Get(ctx, "/")
	require.NoError(t, err)
	assert.Equal(t, 4, root.Children)
}
