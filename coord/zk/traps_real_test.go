//go:build real

package zk_test

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

func TestRealTraps(t *testing.T) {
	runTraps(t, zookeeper.New(t, zookeeper.Options{}).Addr())
}
