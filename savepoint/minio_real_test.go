//go:build real

package savepoint_test

import (
	"flag"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
	"github.com/holdfast/holdfast/internal/testenv/s3server"
)

var (
	benchSavepoints = flag.Int("savepoints", 50, "savepoints in BenchmarkListOnMinIO")
	benchFiles      = flag.Int("files", 2000, "data files in each of them")
)

func openMinIO(tb testing.TB) blob.Bucket {
	bucket, err := blob.Open(tb.Context(), s3server.MinIO(tb).URL(""))
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, bucket.Close()) })
	return bucket
}

// Its 100,000 objects make this too heavy for "make test".
func TestRealListingLargeSplitSavepointsTakesOneRequest(t *testing.T) { checkListingRequests(t, 2000) }

func TestRealLifeOfASavepointOnMinIO(t *testing.T) {
	bucket := openMinIO(t)
	eachTarget(t, func(t *testing.T, target string) {
		sp := write(t, bucket, target, 10)
		orphan(t, bucket, target)
		assert.Len(t, sweep(t, bucket, target, 0), 1)
		assert.Equal(t, []string{sp.Path}, listed(t, bucket, target))
		assert.Equal(t, []string{sp.Path}, listed(t, bucket, ""))
		assertWhole(t, bucket, sp.Path, 10)
		require.NoError(t, newStore(t, bucket).Delete(t.Context(), sp.Path))
		assert.Empty(t, blobs.Keys(t, bucket, ""))
	})
}

// BenchmarkListOnMinIO finds the same split savepoints with List, and by listing
// every key and keeping the _metadata files.
func BenchmarkListOnMinIO(b *testing.B) {
	bucket := openMinIO(b)
	for range *benchSavepoints {
		write(b, bucket, splitTarget, *benchFiles)
	}
	var split time.Duration
	b.Run("split", func(b *testing.B) {
		for b.Loop() {
			require.Len(b, listed(b, bucket, "savepoints/_datasplit_/my-job1"), *benchSavepoints)
		}
		split = b.Elapsed() / time.Duration(b.N)
	})
	b.Run("list-and-filter", func(b *testing.B) {
		for b.Loop() {
			found := 0
			for info, err := range bucket.List(b.Context(), "savepoints") {
				require.NoError(b, err)
				if path.Base(info.Key) == "_metadata" {
					found++
				}
			}
			require.Equal(b, *benchSavepoints, found)
		}
		if split > 0 {
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(split), "times-slower")
		}
	})
}
