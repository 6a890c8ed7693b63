//go:build real

package zk_test

import (
	"io"
	"log"
	"strconv"
	"sync/atomic"
	"testing"

	gozk "github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

// dialBare connects go-zookeeper without the driver.
func dialBare(tb testing.TB, addr string) *gozk.Conn {
	conn, _, err := gozk.Connect([]string{addr}, longTimeout, gozk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(tb, err)
	tb.Cleanup(conn.Close)
	return conn
}

// BenchmarkThroughput compares a coord session with the bare client, on values of 100 bytes.
func BenchmarkThroughput(b *testing.B) {
	const maxCallers, warmUp = 64, 20_000
	server := zookeeper.New(b, zookeeper.Options{Production: true})
	bare := dialBare(b, server.Addr())
	ctx, value := b.Context(), make([]byte, 100)
	client, err := coord.Open(ctx, server.URL())
	require.NoError(b, err)
	defer client.Close()
	s, err := client.NewSession(ctx)
	require.NoError(b, err)
	var paths [maxCallers]string
	for i := range paths {
		paths[i] = "/" + strconv.Itoa(i)
		_, err := s.Commit(ctx, coord.Create(paths[i], value))
		require.NoError(b, err)
	}

	requests := []struct {
		name string
		send func(path string) error
	}{
		{"read/client=bare", func(path string) error { _, _, err := bare.Get(path); return err }},
		{"read/client=coord", func(path string) error { _, err := s.Get(ctx, path); return err }},
		{"write/client=bare", func(path string) error { _, err := bare.Set(path, value, -1); return err }},
		{"write/client=coord", func(path string) error {
			_, err := s.Commit(ctx, coord.Set(path, value, coord.AnyVersion))
			return err
		}},
	}
	spread := func(b *testing.B, total, callers int, send func(string) error) {
		var (
			sent  atomic.Int64
			group errgroup.Group
		)
		for _, path := range paths[:callers] {
			group.Go(func() (err error) {
				for err == nil && sent.Add(1) <= int64(total) {
					err = send(path)
				}
				return err
			})
		}
		require.NoError(b, group.Wait())
	}
	for _, request := range requests {
		spread(b, warmUp, maxCallers, request.send) // The JVM compiles meanwhile.
	}
	for _, callers := range []int{1, maxCallers} {
		for _, request := range requests {
			b.Run("callers="+strconv.Itoa(callers)+"/"+request.name, func(b *testing.B) {
				b.ReportAllocs()
				spread(b, b.N, callers, request.send)
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
			})
		}
	}
}
