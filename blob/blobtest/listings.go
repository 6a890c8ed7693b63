package blobtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

func putAll(t *testing.T, bucket blob.Bucket, keys ...string) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for _, key := range keys {
		group.Go(func() error { return bucket.Put(t.Context(), key, strings.NewReader(key)) })
	}
	require.NoError(t, group.Wait())
}

func listingsMatchWholeSegments(t *testing.T, bucket blob.Bucket) {
	putAll(t, bucket, "job1/a", "job1/sub/b", "job1/sub/deep/c", "job10/a", "job1-x", "top")
	for dir, want := range map[string]struct{ all, level []string }{
		"": {
			[]string{"job1-x", "job1/a", "job1/sub/b", "job1/sub/deep/c", "job10/a", "top"},
			[]string{"job1-x", "job1/", "job10/", "top"},
		},
		"job1":      {[]string{"job1/a", "job1/sub/b", "job1/sub/deep/c"}, []string{"job1/a", "job1/sub/"}},
		"job1/sub/": {[]string{"job1/sub/b", "job1/sub/deep/c"}, []string{"job1/sub/b", "job1/sub/deep/"}},
		"job":       {},
		"top":       {},
		"no/such":   {},
	} {
		assert.Equal(t, want.all, blobs.Keys(t, bucket, dir), "List of %q", dir)
		assert.Equal(t, want.level, blobs.Names(t, bucket.ListDir(t.Context(), dir)), "ListDir of %q", dir)
	}

	// The runtime panics if a listing goes on after its loop has ended.
	listing := bucket.List(t.Context(), "")
	for _, err := range listing {
		require.NoError(t, err)
		break
	}
	assert.Len(t, blobs.Names(t, listing), 6, "a listing can be ranged over again")
}

// The outer keys sort on either side of "a/", and the inner ones fill more than
// a page of S3.
func longListingIsComplete(t *testing.T, bucket blob.Bucket) {
	keys := []string{"a-b", "a.c", "a0"}
	for i := range 1010 {
		keys = append(keys, fmt.Sprintf("a/%04d", i))
	}
	putAll(t, bucket, keys...)
	slices.Sort(keys)
	assert.Equal(t, keys, blobs.Keys(t, bucket, ""))
	assert.Len(t, blobs.Names(t, bucket.ListDir(t.Context(), "a")), 1010)

	require.NoError(t, bucket.Delete(t.Context(), keys[1:]...))
	assert.Equal(t, keys[:1], blobs.Keys(t, bucket, ""))
}

func deleteTakesOnlyItsKeys(t *testing.T, bucket blob.Bucket) {
	putAll(t, bucket, "a/b/c/1", "a/b/c/2", "a/d", "e/f")
	require.NoError(t, bucket.Delete(t.Context()))
	require.NoError(t, bucket.Delete(t.Context(), "a/b/c/1", "absent", "a/b/c/2", "a/b/c/1", "e"))
	assert.Equal(t, []string{"a/d", "e/f"}, blobs.Keys(t, bucket, ""))
	assert.Equal(t, []string{"a/d"}, blobs.Names(t, bucket.ListDir(t.Context(), "a")))

	blobs.Put(t, bucket, "a/b", "an emptied directory's name is free")
	require.NoError(t, bucket.Delete(t.Context(), "a/b", "a/d"))
	assert.Equal(t, []string{"e/"}, blobs.Names(t, bucket.ListDir(t.Context(), "")))
}
