//go:build real

package zk_test

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/failover"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

type cluster struct{ *zookeeper.Ensemble }

func (c cluster) Pause(member int) error  { return c.Servers[member].Pause() }
func (c cluster) Resume(member int) error { return c.Servers[member].Resume() }

func (c cluster) Kill(member int) error {
	c.Servers[member].Kill()
	return nil
}

func (c cluster) Restart(member int) error {
	if err := c.Servers[member].Restart(); err != nil {
		return err
	}
	return c.Servers[member].WaitServing()
}

func TestRealEnsembleFailover(t *testing.T) {
	t.Parallel()
	failover.Run(t, cluster{zookeeper.NewEnsemble(t, zookeeper.Options{})})
}
