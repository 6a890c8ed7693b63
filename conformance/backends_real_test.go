//go:build real

package conformance

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

func TestRealZooKeeper(t *testing.T) {
	t.Parallel()
	Run(t, atURL(zookeeper.New(t, zookeeper.Options{}).URL()))
}
