package blobtest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

const rounds = 20

func readersSeeWholeValues(t *testing.T, bucket blob.Bucket) {
	values := []string{strings.Repeat("a", 100_000), strings.Repeat("b", 30_000)}
	blobs.Put(t, bucket, "key", values[0])
	var group sync.WaitGroup
	for _, value := range values {
		group.Go(func() {
			for range rounds {
				assert.NoError(t, bucket.Put(t.Context(), "key", strings.NewReader(value)))
			}
		})
		group.Go(func() {
			for range rounds {
				got, err := blobs.ReadAll(bucket.Get(t.Context(), "key"))
				assert.NoError(t, err)
				assert.True(t, slices.Contains(values, got), "read %d bytes that nobody wrote", len(got))
			}
		})
	}
	group.Wait()
}

// The writers keep emptying and refilling one directory, while a listing must
// keep finding the key beside it.
func neighboursDoNotInterfere(t *testing.T, bucket blob.Bucket) {
	blobs.Put(t, bucket, "steady", "value")
	var group sync.WaitGroup
	for writer := range 4 {
		group.Go(func() {
			key := fmt.Sprint("shared/dir/", writer)
			for range rounds {
				assert.NoError(t, bucket.Put(t.Context(), key, strings.NewReader(key)))
				_, err := bucket.Stat(t.Context(), key)
				assert.NoError(t, err)
				assert.NoError(t, bucket.Delete(t.Context(), key))
			}
		})
	}
	group.Go(func() {
		for range rounds {
			infos, err := blobs.Gather(bucket.List(t.Context(), ""))
			assert.NoError(t, err)
			assert.True(t, slices.ContainsFunc(infos, func(info blob.Info) bool { return info.Key == "steady" }))
		}
	})
	group.Wait()
	assert.Equal(t, []string{"steady"}, blobs.Names(t, bucket.ListDir(t.Context(), "")))
}
