package blob_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/blob/blobtest"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemory(t *testing.T) {
	blobtest.Run(t, func(*testing.T) blob.Bucket { return blob.NewMemory() })
}

func TestDir(t *testing.T) {
	eachWriter(t, func(t *testing.T, open opener) {
		blobtest.Run(t, func(t *testing.T) blob.Bucket {
			// A thousand synced writes would prove no more, and take seconds.
			noSync := strings.Contains(t.Name(), "Long")
			return open(t, filepath.Join(t.TempDir(), "not", "yet"), blob.DirOptions{NoSync: noSync})
		})
	})
}

type opener func(t *testing.T, root string, options blob.DirOptions) blob.Bucket

// eachWriter tests this system's way of writing a file, and the portable one.
func eachWriter(t *testing.T, test func(*testing.T, opener)) {
	t.Run("native", func(t *testing.T) { test(t, openDir) })
	t.Run("portable", func(t *testing.T) {
		test(t, func(t *testing.T, root string, options blob.DirOptions) blob.Bucket {
			return blob.Portable(openDir(t, root, options))
		})
	})
}

func openDir(t *testing.T, root string, options blob.DirOptions) blob.Bucket {
	t.Helper()
	bucket, err := blob.OpenDir(root, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, bucket.Close()) })
	return bucket
}

func TestSub(t *testing.T) {
	blobtest.Run(t, func(t *testing.T) blob.Bucket {
		parent := blob.NewMemory()
		neighbours := []string{"kept", "team/app2/kept", "team/kept"}
		for _, key := range neighbours {
			blobs.Put(t, parent, key, "neighbour")
		}
		t.Cleanup(func() {
			for _, key := range neighbours {
				value, err := blobs.ReadAll(parent.Get(context.Background(), key))
				assert.NoError(t, err)
				assert.Equal(t, "neighbour", value)
			}
		})
		return blob.Sub(blob.Sub(parent, "team/"), "app")
	})
}
