package savepoint_test

import (
	"fmt"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
	"github.com/holdfast/holdfast/savepoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	splitTarget   = "savepoints/_datasplit_/my-job1/2020-05-07/"
	flinkMetadata = "\x49\x60\x67\x2d\x00\x00\x00\x06"
)

var targets = map[string]string{
	"together":           "savepoints/my-job1",
	"split":              splitTarget,
	"entropy":            "savepoints/_entropy_/my-job1",
	"split then entropy": "savepoints/_datasplit_/_entropy_/my-job1",
	"entropy then split": "_entropy_/savepoints/_datasplit_/my-job1",
}

func eachTarget(t *testing.T, test func(t *testing.T, target string)) {
	for name, target := range targets {
		t.Run(name, func(t *testing.T) { test(t, target) })
	}
}

func newStore(tb testing.TB, bucket blob.Bucket) *savepoint.Store {
	tb.Helper()
	store, err := savepoint.New(bucket, savepoint.Options{})
	require.NoError(tb, err)
	return store
}

// contents has files called file-0 and so on, each holding "data of" and its name.
func contents(files int) savepoint.Contents {
	c := savepoint.Contents{JobID: "0123456789abcdef", Files: map[string]savepoint.Source{}}
	for i := range files {
		name := fmt.Sprint("file-", i)
		c.Files[name] = savepoint.Bytes([]byte("data of " + name))
	}
	return c
}

func write(tb testing.TB, bucket blob.Bucket, target string, files int) *savepoint.Savepoint {
	tb.Helper()
	sp, err := newStore(tb, bucket).Write(tb.Context(), target, contents(files))
	require.NoError(tb, err)
	return sp
}

func nameOf(sp *savepoint.Savepoint) string { return path.Base(path.Dir(sp.Path)) }

func listed(tb testing.TB, bucket blob.Bucket, prefix string) []string {
	tb.Helper()
	entries, err := newStore(tb, bucket).List(tb.Context(), prefix)
	require.NoError(tb, err)
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	return paths
}

// assertWhole opens a savepoint made from contents, and reads all of it.
func assertWhole(t *testing.T, bucket blob.Bucket, path string, files int) {
	t.Helper()
	sp, err := newStore(t, bucket).Open(t.Context(), path)
	require.NoError(t, err)
	assert.Len(t, sp.Files, files)
	assert.NoError(t, sp.Verify(t.Context()))
	for _, file := range sp.Files {
		data, err := blobs.ReadAll(sp.Get(t.Context(), file.Name))
		assert.NoError(t, err)
		assert.Equal(t, "data of "+file.Name, data)
	}
}

func copyTree(t *testing.T, from, to blob.Bucket) {
	t.Helper()
	for _, key := range blobs.Keys(t, from, "") {
		blobs.Put(t, to, key, blobs.Read(t, from, key))
	}
}
