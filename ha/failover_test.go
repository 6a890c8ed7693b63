package ha_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
)

// keepWriting calls write several times in each of a slow reader's round trips,
// whatever it returns, until stop.
func (s *site) keepWriting(write func(ctx context.Context, n int) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			_ = write(ctx, n)
			time.Sleep(slowRead / 3)
		}
	})
	return func() { cancel(); writer.Wait() }
}

const slowRead = 300 * time.Millisecond

// depose deletes the leader's node, and keeps the leader from noticing.
func (p *process) depose(election string) {
	p.faults.PauseBefore(faults.When{Ops: faults.Reads, Path: election})
	require.NoError(p.site, p.site.session.DeleteTree(p.site.ctx, election))
}

func TestRecoveringGraphsIsNotStarvedByPuts(t *testing.T) {
	onSite(t, func(s *site) {
		putWith := func(d *ha.DispatcherLeader, prefix string) func(context.Context, int) error {
			return func(ctx context.Context, n int) error { return d.Graphs.Put(ctx, prefix+strconv.Itoa(n), nil) }
		}
		old, next := s.newProcess(ha.Options{}), s.newProcess(ha.Options{})
		deposed, _ := old.dispatch()
		defer old.faults.Heal()
		defer s.keepWriting(putWith(deposed, "old"))()
		time.Sleep(slowRead)
		old.depose("/c/leader/dispatcher")

		d, _ := next.dispatch()
		defer s.keepWriting(putWith(d, "new"))()
		next.faults.Delay(faults.When{Ops: faults.List}, slowRead)
		lists := next.faults.Count(faults.List)
		assert.NotEmpty(s, must(d.Graphs.Recover(s.ctx)))
		assert.Less(s, next.faults.Count(faults.List)-lists, 10)
		assert.ErrorIs(s, deposed.Graphs.Put(s.ctx, "j", nil), coord.ErrFenced)
	})
}

func TestRecoveringCheckpointsIsNotStarvedByAdds(t *testing.T) {
	onSite(t, func(s *site) {
		addWith := func(job *ha.JobLeader, first int) func(context.Context, int) error {
			return func(ctx context.Context, n int) error { return job.Checkpoints.Add(ctx, uint64(first+n), nil) }
		}
		old, next := s.newProcess(ha.Options{}), s.newProcess(ha.Options{})
		deposed, _ := old.leadJob()
		defer old.faults.Heal()
		defer s.keepWriting(addWith(deposed, 1))()
		time.Sleep(slowRead)
		old.depose("/c/jobs/j/leader")

		job, _ := lead(s, next.Job("j"))
		defer s.keepWriting(addWith(job, 1000))()
		synctest.Wait() // A term's first add makes listings of its own.
		next.faults.Delay(faults.When{Ops: faults.List}, slowRead)
		lists := next.faults.Count(faults.List)
		assert.NotEmpty(s, must(job.Checkpoints.Recover(s.ctx)))
		assert.Equal(s, 2, next.faults.Count(faults.List)-lists)
		assert.ErrorIs(s, deposed.Checkpoints.Add(s.ctx, 999, nil), coord.ErrFenced)
	})
}
