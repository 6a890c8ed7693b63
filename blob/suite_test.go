package blob_test

import (
	"context"
	"path/filepath"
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
	blobtest.Run(t, func(t *testing.T) blob.Bucket {
		bucket, err := blob.OpenDir(filepath.Join(t.TempDir(), "not", "yet"), blob.DirOptions{})
		require.NoError(t, err)
		return bucket
	})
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
