//go:build real

package benchmarks

import (
	"context"
	"fmt"
	"io"
	"log"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
	"github.com/holdfast/holdfast/lock"
)

// contender takes and releases a mutex once, on a session and connection of its own.
type contender func() error

func BenchmarkMutexVersusGoZooKeeper(b *testing.B) {
	server := zookeeper.New(b, zookeeper.Options{Production: true})
	compareMutexes(b, server.URL()+"/bench", func() contender {
		conn, _, err := zk.Connect([]string{server.Addr()}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
		require.NoError(b, err)
		b.Cleanup(conn.Close)
		mutex := zk.NewLock(conn, "/native/locks/l", zk.WorldACL(zk.PermAll))
		return func() error {
			if err := mutex.Lock(); err != nil {
				return err
			}
			return mutex.Unlock()
		}
	})
}

func BenchmarkMutexVersusEtcdConcurrency(b *testing.B) {
	server, err := embedded.Start(b.Context(), embedded.Config{Dir: b.TempDir()})
	require.NoError(b, err)
	b.Cleanup(func() { _ = server.Close() })
	addr, err := server.Listen("127.0.0.1:0")
	require.NoError(b, err)
	compareMutexes(b, "etcd://"+addr+"/bench", func() contender {
		conn, err := clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
		require.NoError(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		session, err := concurrency.NewSession(conn)
		require.NoError(b, err)
		mutex := concurrency.NewMutex(session, "/native/locks/l")
		return func() error {
			if err := mutex.Lock(b.Context()); err != nil {
				return err
			}
			return mutex.Unlock(b.Context())
		}
	})
}

func ourContender(b *testing.B, url string) contender {
	mutex := lock.NewMutex(openSession(b, url), "/locks/l")
	return func() error {
		return mutex.Do(b.Context(), func(context.Context, *lock.Hold) error { return nil })
	}
}

// contenders returns a call for [throughput.run], with one contender for each goroutine.
func contenders(open func() contender) func(key string) error {
	all := map[string]contender{}
	for i := range mostGoroutines {
		all[key(i)] = open()
	}
	return func(key string) error { return all[key]() }
}

func compareMutexes(b *testing.B, url string, openNative func() contender) {
	ours, native := contenders(func() contender { return ourContender(b, url) }), contenders(openNative)
	for _, warm := range []func(string) error{ours, native} {
		new(throughput).run(b, warm, mostGoroutines, 3*time.Second)
		new(throughput).run(b, warm, 1, time.Second/2)
	}
	// A run with waiters is longer, so that filling and draining the queue is a small part of it.
	for _, c := range []struct{ contenders, slices int }{{1, 1}, {mostGoroutines, 25}} {
		b.Run(fmt.Sprintf("contenders=%d", c.contenders), func(b *testing.B) {
			var oursRate, nativeRate throughput
			for b.Loop() {
				for range max(turnsInARound/c.slices, 6) {
					oursRate.run(b, ours, c.contenders, time.Duration(c.slices)*slice)
					nativeRate.run(b, native, c.contenders, time.Duration(c.slices)*slice)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(oursRate.perSecond(), "holds/s")
			b.ReportMetric(nativeRate.perSecond(), "native-holds/s")
			b.ReportMetric(oursRate.perSecond()/nativeRate.perSecond(), "ours/native")
		})
	}
}
