package ha_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/internal/testenv/leading"
)

// cost is what some work asks of the coordinator and the bucket.
type cost struct {
	roundTrips, requests, bucketRequests int
}

// measure finds the sequential round trips by making each take roundTrip. It leaves
// out the receipts that a session makes once, when its commits first overlap.
func measure(roundTrip time.Duration, work func(), processes ...*process) (c cost) {
	for _, p := range processes {
		defer p.faults.Delay(faults.When{Ops: faults.Calls}, roundTrip).Release()
		c.requests -= p.faults.Count(faults.Calls)
		c.bucketRequests -= p.bucket.Count(blobfaults.All)
	}
	began := time.Now()
	work()
	c.roundTrips = int(time.Since(began) / roundTrip)
	for _, p := range processes {
		c.requests += p.faults.Count(faults.Calls)
		c.bucketRequests += p.bucket.Count(blobfaults.All)
	}
	return c
}

// relay is two processes that hand a job with 100 checkpoints back and forth.
type relay struct {
	site            *site
	active, passive *process
	leader, standby *leading.Candidate[*ha.JobLeader]
}

const relayCheckpoints = 100

func newRelay(s *site) *relay {
	options := ha.Options{KeepCheckpoints: relayCheckpoints}
	r := &relay{site: s, active: s.newProcess(options), passive: s.newProcess(options)}
	r.active.submit("j")
	r.leader = start(s, r.active.Job("j"))
	s.checkpoint(must(r.leader.Wait()), slices.Repeat([]string{string(make([]byte, 1024))}, relayCheckpoints)...)
	return r
}

// prepare queues the standby, and has the leader lock every checkpoint.
func (r *relay) prepare() {
	s := r.site
	watches := r.passive.faults.Count(faults.Watch)
	r.standby = start(s, r.passive.Job("j"))
	require.Eventually(s, func() bool { return r.passive.faults.Count(faults.Watch) > watches }, time.Minute, time.Millisecond)
	require.Len(s, must(must(r.leader.Wait()).Checkpoints.Recover(s.ctx)), relayCheckpoints)
}

// failOver lasts from the resignation until the successor holds the newest checkpoint.
func (r *relay) failOver() {
	resigned := make(chan error)
	go func() { resigned <- r.leader.Quit() }()
	latest := must(must(r.standby.Wait()).Checkpoints.Latest(r.site.ctx))
	require.NoError(r.site, <-resigned)
	require.Equal(r.site, uint64(relayCheckpoints), latest.ID)
	r.active, r.passive, r.leader = r.passive, r.active, r.standby
}

func TestCostOfFailover(t *testing.T) {
	onSite(t, func(s *site) {
		r := newRelay(s)
		r.prepare()
		synctest.Wait()
		// Release and give back the reserved id, resign, see that, publish, list, lock and read.
		assert.Equal(s, cost{roundTrips: 7, requests: 14, bucketRequests: 1}, measure(time.Millisecond, r.failOver, r.active, r.passive))
	})
}

func TestCostOfACheckpoint(t *testing.T) {
	for name, test := range map[string]struct {
		options        ha.Options
		bucketRequests int
	}{
		"a put and a deletion": {ha.Options{}, 2},
		"keeping one":          {ha.Options{KeepCheckpoints: 1}, 2},
		"keeping many":         {ha.Options{KeepCheckpoints: 30}, 2},
		"inside the handle":    {ha.Options{InlineBytes: 100}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.newProcess(test.options)
				job, _ := p.leadJob()
				keep := cmp.Or(test.options.KeepCheckpoints, 2)
				s.checkpoint(job, slices.Repeat([]string{"earlier"}, keep)...)
				for range 3 {
					passTime() // A job that checkpoints rarely pays no more.
					got := measure(time.Millisecond, func() { s.checkpoint(job, "state"); synctest.Wait() }, p)
					assert.Equal(s, cost{roundTrips: 1, requests: 1, bucketRequests: test.bucketRequests}, got)
					assert.Len(s, s.storedCheckpoints(), keep)
				}
			})
		})
	}
}

// runJobs leaves jobs that have a graph and some checkpoints each.
func (p *process) runJobs(jobs, checkpoints int) (ids []string) {
	for i := range jobs {
		ids = append(ids, fmt.Sprint("job-", i))
	}
	p.submit(ids...)
	for _, id := range ids {
		job, quit := lead(p.site, p.Job(id))
		p.site.checkpoint(job, slices.Repeat([]string{"state"}, checkpoints)...)
		quit()
	}
	return ids
}

func TestCostOfFinishingAJobDoesNotGrowWithTheCluster(t *testing.T) {
	finish := func(jobs, checkpoints int) (c cost) {
		onSite(t, func(s *site) {
			p := s.newProcess(ha.Options{KeepCheckpoints: checkpoints})
			ids := p.runJobs(jobs, checkpoints)
			d, _ := p.dispatch()
			must(d.Graphs.Recover(s.ctx))
			synctest.Wait()
			require.NoError(s, d.Finish(s.ctx, ids[0], nil)) // It makes the parent of all results.
			c = measure(time.Millisecond, func() { require.NoError(s, d.Finish(s.ctx, ids[1], nil)) }, p)
		})
		return c
	}
	want := cost{roundTrips: 30, requests: 46, bucketRequests: 6}
	assert.Equal(t, want, finish(2, 2))
	assert.Equal(t, want, finish(30, 2))
	want.requests += 28 * 6 // Each further checkpoint costs requests, but no round trip.
	assert.Equal(t, want, finish(2, 30))
}
