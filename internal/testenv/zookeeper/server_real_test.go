//go:build real

package zookeeper_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

func TestRealServerThatCannotStartShowsItsLog(t *testing.T) {
	_, err := zookeeper.Start(zookeeper.Options{Config: map[string]string{"tickTime": "soon"}})
	require.ErrorContains(t, err, "Invalid config")
}
