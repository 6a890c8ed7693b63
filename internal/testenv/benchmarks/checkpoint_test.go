//go:build real

package benchmarks

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	_ "github.com/holdfast/holdfast/blob/s3"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/internal/testenv/leading"
	"github.com/holdfast/holdfast/internal/testenv/proxy"
	"github.com/holdfast/holdfast/internal/testenv/s3server"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

// Two jobs take turns at checkpoints of 1 KiB, on a storage that is 20 ms away.
func BenchmarkCheckpointOnMinIO(b *testing.B) {
	ctx, state := b.Context(), make([]byte, 1024)
	minio := *s3server.MinIO(b)
	distant := proxy.New(b, strings.TrimPrefix(minio.Endpoint, "http://"))
	distant.SetDelay(10 * time.Millisecond) // each way
	minio.Endpoint = "http://" + distant.Addr()
	bucket, err := blob.Open(ctx, minio.URL("bench"))
	require.NoError(b, err)
	b.Cleanup(func() { _ = bucket.Close() })
	client := openSession(b, zookeeper.New(b, zookeeper.Options{Production: true}).URL()+"/bench").Client()

	checkpoint := func(job *ha.JobLeader) time.Duration {
		began := time.Now()
		id, err := job.NextCheckpointID(ctx)
		require.NoError(b, err)
		require.NoError(b, job.Checkpoints.Add(ctx, id, state))
		return time.Since(began)
	}
	withFile := leadJob(b, client, bucket, "file", ha.Options{})
	inline := leadJob(b, client, bucket, "inline", ha.Options{InlineBytes: len(state)})
	for range 5000 { // The server's compiler needs warming.
		checkpoint(inline)
	}
	for range 5 {
		checkpoint(withFile)
	}
	var fileTime, inlineTime time.Duration
	for b.Loop() {
		for range 10 {
			fileTime += checkpoint(withFile)
		}
		for range 10 {
			inlineTime += checkpoint(inline)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(fileTime.Seconds()*100/float64(b.N), "file-ms")
	b.ReportMetric(inlineTime.Seconds()*100/float64(b.N), "inline-ms")
	b.ReportMetric(float64(fileTime)/float64(inlineTime), "times-faster")
}

func leadJob(b *testing.B, client *coord.Client, bucket blob.Bucket, id string, options ha.Options) *ha.JobLeader {
	cluster, err := ha.Open(b.Context(), client, bucket, id, options)
	require.NoError(b, err)
	b.Cleanup(func() { _ = cluster.Close() })
	require.NoError(b, cluster.Dispatcher().Lead(b.Context(), "bench", func(ctx context.Context, d *ha.DispatcherLeader) error {
		return d.Graphs.Put(ctx, "job", nil)
	}))
	candidate := leading.Start(b.Context(), cluster.Job("job"), "bench")
	b.Cleanup(func() { _ = candidate.Quit() })
	job, err := candidate.Wait()
	require.NoError(b, err)
	return job
}
