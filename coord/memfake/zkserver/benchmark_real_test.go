//go:build real

package zkserver_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/memfake/zkserver"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

// BenchmarkStartup times each server from nothing to a client's first created node.
// ZooKeeper runs with the JVM settings that start it soonest, and without syncing.
func BenchmarkStartup(b *testing.B) {
	var fakeTime, realTime time.Duration
	for b.Loop() {
		start := time.Now()
		fake, err := zkserver.Listen("")
		require.NoError(b, err)
		connect(b, fake.Addr()).ok(create("/first", persistent))
		fakeTime += time.Since(start)
		require.NoError(b, fake.Close())

		start = time.Now()
		zooKeeper, err := zookeeper.Start(zookeeper.Options{})
		require.NoError(b, err)
		connect(b, zooKeeper.Addr()).ok(create("/first", persistent))
		realTime += time.Since(start)
		zooKeeper.Stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(fakeTime.Seconds()*1000/float64(b.N), "fake-ms")
	b.ReportMetric(realTime.Seconds()*1000/float64(b.N), "real-ms")
	b.ReportMetric(float64(realTime)/float64(fakeTime), "times-sooner")
}
