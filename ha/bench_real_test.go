//go:build real

package ha_test

import (
	"testing"

	_ "github.com/holdfast/holdfast/coord/zk"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

func startZooKeeper(b *testing.B) (url string) {
	return zookeeper.New(b, zookeeper.Options{Production: true}).URL()
}

func BenchmarkFailoverOnZooKeeper(b *testing.B) { benchmarkFailover(b, startZooKeeper(b)) }

func BenchmarkJobCleanupOnZooKeeper(b *testing.B) {
	url := startZooKeeper(b)
	benchmarkJobCleanup(b, func(b *testing.B) *site { return newServerSite(b, url) })
}
