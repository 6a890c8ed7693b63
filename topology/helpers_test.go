package topology_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/topology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is one coordinator, with an operator's session on it.
type cluster struct {
	*testing.T
	*process
	ctx  context.Context
	fake *memfake.Fake
}

type process struct {
	*topology.Topology
	session *coord.Session
	faults  *faults.Injector
}

func inCluster(t *testing.T, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, ctx: t.Context(), fake: memfake.New()}
		c.process = c.newProcess()
		test(c)
	})
}

func (c *cluster) newProcess(guards ...coord.Op) *process {
	p := &process{faults: faults.New()}
	client, err := coord.NewClient(c.fake, coord.WithWrapper(p.faults.Wrap))
	require.NoError(c, err)
	c.Cleanup(func() { _ = client.Close() })
	p.session, err = client.NewSession(c.ctx)
	require.NoError(c, err)
	p.Topology, err = topology.New(p.session, "s4", guards...)
	require.NoError(c, err)
	return p
}

func (c *cluster) join(p *process, id string) *topology.Node {
	node, err := p.Join(c.ctx, topology.Identity{ID: id, Host: id + ":7000"})
	require.NoError(c, err)
	c.Cleanup(func() { _ = node.Close() })
	return node
}

func (c *cluster) claim(node *topology.Node) *topology.Claim {
	claim, err := node.Claim(c.ctx)
	require.NoError(c, err)
	return claim
}

// view waits for everything else to come to rest first.
func (c *cluster) view() topology.View {
	synctest.Wait()
	view, err := c.View(c.ctx)
	require.NoError(c, err)
	return view
}

func (c *cluster) states() map[string]topology.State {
	states := map[string]topology.State{}
	for _, node := range c.view().Nodes {
		states[node.ID] = node.State
	}
	return states
}

func (c *cluster) commit(ops ...coord.Op) error {
	_, err := c.session.Commit(c.ctx, ops...)
	return err
}
