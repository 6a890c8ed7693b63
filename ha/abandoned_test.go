package ha_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
)

// abandon gives up on a call while its commit to create path is on its way.
// The commit arrives at land.
func (p *process) abandon(path string, call func(context.Context) error) (land func()) {
	late := p.faults.DeliverLate(faults.When{Ops: faults.Commit, Kind: driver.Create, Path: path, Times: 1})
	voiding := p.faults.PauseBefore(faults.When{Ops: faults.Receipt, Kind: driver.Set})
	ctx, giveUp := context.WithCancel(p.site.ctx)
	go func() { <-late.Reached(); giveUp() }()
	require.ErrorIs(p.site, call(ctx), coord.ErrOutcomeUnknown)
	synctest.Wait()
	return func() {
		synctest.Wait()
		late.Release()
		voiding.Release()
		passTime()
	}
}

// dispatchUsedCluster leads a cluster in which a job has run, and "j" is submitted.
func (p *process) dispatchUsedCluster() *ha.DispatcherLeader {
	p.submit("earlier", "j")
	d, _ := p.dispatch()
	require.NoError(p.site, d.Finish(p.site.ctx, "earlier", nil))
	return d
}

func TestAnAbandonedFinishThatLandsIsCleanedUp(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		d := p.dispatchUsedCluster()
		land := p.abandon("job-results/j", func(ctx context.Context) error { return d.Finish(ctx, "j", nil) })
		land()
		assert.ErrorIs(s, errorOf(p.Job("j").Result(s.ctx)), coord.ErrNotFound)
		assert.Empty(s, s.keys("c"))
	})
}

func TestAnAbandonedFinishSparesTheResubmittedJob(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		d := p.dispatchUsedCluster()
		land := p.abandon("job-results/j", func(ctx context.Context) error { return d.Finish(ctx, "j", nil) })
		go func() {
			assert.NoError(s, d.Finish(s.ctx, "j", nil))
			assert.NoError(s, d.Graphs.Put(s.ctx, "j", []byte("again")))
		}()
		land()
		assert.Equal(s, []string{"j"}, must(p.Jobs(s.ctx)))
	})
}

func TestAnAbandonedPutDoesNotReviveAFinishedJob(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		d := p.dispatchUsedCluster()
		land := p.abandon("jobgraphs/new", func(ctx context.Context) error { return d.Graphs.Put(ctx, "new", nil) })
		go func() { assert.NoError(s, d.Finish(s.ctx, "new", nil)) }()
		land()
		assert.Equal(s, []string{"j"}, must(p.Jobs(s.ctx)))
	})
}

func TestTheNextIDIsAboveAnAbandonedAddThatLanded(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		s.checkpoint(job, "a")
		land := p.abandon("checkpoint-7", func(ctx context.Context) error { return job.Checkpoints.Add(ctx, 7, nil) })
		land()
		assert.Equal(s, uint64(8), must(job.NextCheckpointID(s.ctx)))
	})
}
