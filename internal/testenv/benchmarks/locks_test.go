//go:build real

package benchmarks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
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

// mutexRate is how often a mutex is held, over several runs.
type mutexRate struct {
	contenders []contender
	throughput
}

// contend counts for d. It starts once everyone has held twice, so that it measures
// handovers in a full queue, and neither filling nor draining it.
func (m *mutexRate) contend(b *testing.B, d time.Duration) {
	var holds atomic.Int64
	var stopped atomic.Bool
	var started, running sync.WaitGroup
	started.Add(len(m.contenders))
	for _, hold := range m.contenders {
		running.Go(func() {
			err := errors.Join(hold(), hold())
			for started.Done(); err == nil && !stopped.Load(); holds.Add(1) {
				err = hold()
			}
			assert.NoError(b, err)
		})
	}
	started.Wait()
	start, before := time.Now(), holds.Load()
	time.Sleep(d)
	m.calls.Add(holds.Load() - before)
	m.elapsed += time.Since(start)
	stopped.Store(true)
	running.Wait()
}

func compareMutexes(b *testing.B, url string, openNative func() contender) {
	var ours, native []contender
	for range mostGoroutines {
		ours, native = append(ours, ourContender(b, url)), append(native, openNative())
	}
	for _, warm := range [][]contender{ours, native, ours[:1], native[:1]} {
		(&mutexRate{contenders: warm}).contend(b, 2*time.Second)
	}
	// A run with waiters is longer, since filling the queue takes time.
	for _, c := range []struct{ contenders, turns, slices int }{{1, turnsInARound, 1}, {mostGoroutines, 8, 8}} {
		b.Run(fmt.Sprintf("contenders=%d", c.contenders), func(b *testing.B) {
			oursRate, nativeRate := mutexRate{contenders: ours[:c.contenders]}, mutexRate{contenders: native[:c.contenders]}
			for b.Loop() {
				for range c.turns {
					oursRate.contend(b, time.Duration(c.slices)*slice)
					nativeRate.contend(b, time.Duration(c.slices)*slice)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(oursRate.perSecond(), "holds/s")
			b.ReportMetric(nativeRate.perSecond(), "native-holds/s")
			b.ReportMetric(oursRate.perSecond()/nativeRate.perSecond(), "ours/native")
		})
	}
}
