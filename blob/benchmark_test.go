package blob_test

import (
	"bytes"
	"io"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

// BenchmarkDir puts, gets and deletes a new 1 KiB value, as a handle store does.
func BenchmarkDir(b *testing.B) {
	for _, query := range []string{"sync=false", "sync=true"} {
		b.Run(query, func(b *testing.B) {
			bucket, err := blob.Open(b.Context(), "file://"+b.TempDir()+"?"+query)
			require.NoError(b, err)
			defer bucket.Close()
			blobs.Put(b, bucket, "cluster/state/neighbour", "keeps the directory")
			value := make([]byte, 1024)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				key := "cluster/state/" + strconv.Itoa(i)
				require.NoError(b, bucket.Put(b.Context(), key, bytes.NewReader(value)))
				r, err := bucket.Get(b.Context(), key)
				require.NoError(b, err)
				_, err = io.ReadFull(r, value)
				require.NoError(b, err)
				require.NoError(b, r.Close())
				require.NoError(b, bucket.Delete(b.Context(), key))
			}
		})
	}
}
