package savepoint_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/blob/blobfaults"
	_ "github.com/holdfast/holdfast/blob/s3"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
	"github.com/holdfast/holdfast/internal/testenv/s3server"
)

func TestListIsNewestFirstAndMatchesWholeSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := blob.NewMemory()
		var paths []string
		for _, target := range []string{splitTarget, "savepoints/_datasplit_/my-job10", "savepoints/savepoint-tests", "savepoints/_datasplit_/_entropy_/my-job1"} {
			paths = append(paths, write(t, bucket, target, 2).Path)
			orphan(t, bucket, target)
			time.Sleep(time.Second)
		}
		for prefix, want := range map[string][]string{
			"":                               {paths[3], paths[2], paths[1], paths[0]},
			"savepoints/_datasplit_":         {paths[3], paths[1], paths[0]},
			"savepoints/_datasplit_/my-job1": {paths[3], paths[0]},
			"savepoints/_datasplit_/_entropy_/my-job1": {paths[3], paths[0]},
			"/savepoints/metadata/my-job1/":            {paths[3], paths[0]},
			path.Dir(paths[0]):                         {paths[0]},
			paths[0]:                                   {paths[0]},
			paths[2]:                                   {paths[2]},
			path.Dir(paths[2]):                         {paths[2]},
			"savepoints/_datasplit_/my-job":            nil,
			"savepoints/data":                          nil,
		} {
			assert.Equal(t, want, listed(t, bucket, prefix), prefix)
		}
	})
}

// fiftySavepoints gives the keys of 50 split savepoints. Cloning one is far
// quicker than writing each.
func fiftySavepoints(t *testing.T, files int) (keys []string) {
	model := blob.NewMemory()
	name := nameOf(write(t, model, splitTarget, files))
	for _, key := range blobs.Keys(t, model, "") {
		before, after, _ := strings.Cut(key, name)
		for i := range 50 {
			keys = append(keys, fmt.Sprintf("%ssavepoint-012345-%012x%s", before, i, after))
		}
	}
	return keys
}

func TestListingSplitSavepointsTakesOneRequest(t *testing.T) { checkListingRequests(t, 10) }

func checkListingRequests(t *testing.T, files int) {
	var requests atomic.Int64
	server := s3server.Fake(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			next.ServeHTTP(w, r)
		})
	})
	for _, key := range fiftySavepoints(t, files) {
		server.Plant(t, key)
	}
	bucket, err := blob.Open(t.Context(), server.URL(""))
	require.NoError(t, err)
	defer bucket.Close()

	for prefix, want := range map[string]int{"savepoints/_datasplit_/my-job1": 1, "savepoints/metadata": 1, "savepoints": 2} {
		requests.Store(0)
		assert.Len(t, listed(t, bucket, prefix), 50)
		assert.EqualValues(t, want, requests.Load(), prefix)
	}
}

func TestFlinkWritesTheSplitKeyAsItStands(t *testing.T) {
	bucket := blob.NewMemory()
	const key = "flink/_datasplit_/x/savepoint-22fd15-38f08c290da5/_metadata"
	blobs.Put(t, bucket, key, flinkMetadata)
	assert.Equal(t, []string{key}, listed(t, bucket, "flink"))
	assert.Equal(t, []string{key}, listed(t, bucket, "flink/_datasplit_/x"))
}

func TestFlinksSavepointsAreProbedNotListed(t *testing.T) {
	for _, top := range []string{"flink", "metadata"} {
		bucket := blobfaults.Wrap(blob.NewMemory())
		want := []string{top + "/savepoint-1a2b3c-0123456789ab/_metadata", top + "/team/data/savepoint-1a2b3c-ba9876543210/_metadata"}
		for _, key := range want {
			blobs.Put(t, bucket, key, flinkMetadata)
			blobs.Put(t, bucket, path.Dir(key)+"/5f1c9d2e-7a41-4c0b-9d57-0c6f3b1e8a90", "data")
		}
		blobs.Put(t, bucket, top+"/savepoint-1a2b3c-00000000dead/unfinished", "data")
		blobs.Put(t, bucket, top+"/savepoint-1a2b3c-00000000beef/_metadata", "")
		blobs.Put(t, bucket, top+"/checkpoints/1a2b3c/chk-7/_metadata", flinkMetadata)

		bucket.FailBefore(named(blobfaults.ListDir, "savepoint-"))
		bucket.FailBefore(blobfaults.When{Ops: blobfaults.Get | blobfaults.Writes})
		assert.ElementsMatch(t, want, listed(t, bucket, ""))
		// Only a directory that looks like a split's metadata is tried as one.
		assert.Equal(t, map[string]int{"metadata": 1}[top], bucket.Count(blobfaults.List))
	}
}

func TestListFailsRatherThanLeaveOneOut(t *testing.T) {
	bucket := blobfaults.Wrap(blob.NewMemory())
	write(t, bucket, splitTarget, 1)
	write(t, bucket, targets["together"], 1)
	for step := 0; ; step++ {
		fault := bucket.Cut(blobfaults.When{Skip: step, Times: 1}, 1)
		entries, err := newStore(t, bucket).List(t.Context(), "")
		if fault.Fired() == 0 {
			assert.Len(t, entries, 2)
			return
		}
		assert.ErrorIs(t, err, blobfaults.ErrInjected)
	}
}
