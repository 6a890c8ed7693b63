package etcd_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
)

// BenchmarkAgainstBareClient compares a coord session with etcd's own client,
// over loopback to one member that syncs its log.
func BenchmarkAgainstBareClient(b *testing.B) {
	const workers = 64
	ctx := b.Context()
	server, err := embedded.Start(ctx, embedded.Config{Dir: b.TempDir()})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, server.Close()) })
	address, err := server.Listen("127.0.0.1:0")
	require.NoError(b, err)
	bare, session := bareClient(b, address), openCoord(b, "etcd://"+address+"/bench")

	data := make([]byte, 128)
	value := string(data)
	for i := range workers {
		require.NoError(b, errorOf(session.Commit(ctx, coord.Create("/"+strconv.Itoa(i), data))))
		require.NoError(b, errorOf(bare.Put(ctx, "/"+strconv.Itoa(i), value)))
	}
	for _, c := range []struct {
		name string
		do   func(path string) error
	}{
		{"read/bare", func(path string) error { return errorOf(bare.Get(ctx, path)) }},
		{"read/coord", func(path string) error { return errorOf(session.Get(ctx, path)) }},
		{"write/bare-put", func(path string) error { return errorOf(bare.Put(ctx, path, value)) }},
		{"write/bare-txn", func(path string) error {
			exists := clientv3.Compare(clientv3.Version(path), ">", 0)
			return errorOf(bare.Txn(ctx).If(exists).Then(clientv3.OpPut(path, value)).Commit())
		}},
		{"write/coord", func(path string) error { return errorOf(session.Commit(ctx, coord.Set(path, data, coord.AnyVersion))) }},
	} {
		for _, goroutines := range []int{1, workers} {
			b.Run(fmt.Sprintf("%s/goroutines=%d", c.name, goroutines), func(b *testing.B) { share(b, goroutines, c.do) })
		}
	}
}

// share divides the benchmark's calls among goroutines, each with its own path.
func share(b *testing.B, goroutines int, do func(path string) error) {
	var calls atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	for i := range goroutines {
		group.Go(func() (err error) {
			for path := "/" + strconv.Itoa(i); err == nil && ctx.Err() == nil && calls.Add(1) <= int64(b.N); {
				err = do(path)
			}
			return err
		})
	}
	require.NoError(b, group.Wait())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
}
