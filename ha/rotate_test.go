package ha_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
)

const counterPath = "/c/jobs/j/checkpoint_id_counter/counter"

func TestACleanHandoverSkipsNoIDAndLeavesNoSpareFile(t *testing.T) {
	for name, end := range map[string]func(p *process, quit func()){
		"the leader returns":    func(_ *process, quit func()) { quit() },
		"the cluster is closed": func(p *process, _ func()) { require.NoError(p.site, p.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.newProcess(ha.Options{})
				job, quit := p.leadJob()
				time.AfterFunc(600*time.Millisecond, p.bucket.PauseBefore(blobfaults.When{Ops: blobfaults.Delete}).Release)
				p.faults.Delay(faults.When{Ops: faults.Calls}, 10*time.Millisecond)
				s.checkpoint(job, "a", "b", "c", "d")
				end(p, quit)
				assert.Len(s, s.keys("c/completedCheckpoint"), 2)

				job, _ = lead(s, s.newProcess(ha.Options{}).Job("j"))
				assert.Equal(s, uint64(5), must(job.NextCheckpointID(s.ctx)))
			})
		})
	}
}

func TestAReservedIDIsGivenToNoOtherLeader(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		old, quit := p.leadJob()
		s.checkpoint(old, "a", "b", "c")
		require.Equal(s, uint64(4), must(old.NextCheckpointID(s.ctx)))
		quit()
		assert.ErrorIs(s, errorOf(old.NextCheckpointID(s.ctx)), coord.ErrFenced)

		job, _ := lead(s, p.Job("j"))
		assert.Equal(s, uint64(5), must(job.NextCheckpointID(s.ctx)))
	})
}

func TestALeaderThatKnowsOfItsLossGetsNoReservedID(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{}).leadJob()
		s.checkpoint(job, "a", "b", "c")
		require.NoError(s, s.session.DeleteTree(s.ctx, "/c/jobs/j/leader"))
		<-job.Term.Context().Done()
		assert.ErrorIs(s, errorOf(job.NextCheckpointID(s.ctx)), coord.ErrFenced)
	})
}

func TestIDsGrowWhenTheyAreTakenAheadOfTheirAdds(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, _ := p.leadJob()
		for want := uint64(1); want < 10; want += 3 {
			for i := range uint64(3) {
				require.Equal(s, want+i, must(job.NextCheckpointID(s.ctx)))
			}
			require.NoError(s, job.Checkpoints.Add(s.ctx, want, nil))
			require.NoError(s, job.Checkpoints.Add(s.ctx, want+1, nil))
		}
		require.NoError(s, job.Checkpoints.Add(s.ctx, 50, nil))
		assert.Equal(s, uint64(51), must(job.NextCheckpointID(s.ctx)))
		assert.JSONEq(s, `{"v":1,"last":51}`, string(must(s.session.Get(s.ctx, counterPath)).Data))
	})
}

func TestAnAddGoesOnIfTheCounterHasBeenDeleted(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{}).leadJob()
		s.checkpoint(job, "a", "b")
		s.commit(coord.Delete(counterPath, coord.AnyVersion))
		s.checkpoint(job, "c", "d")
		assert.Equal(s, []string{"checkpoint-3", "checkpoint-4"}, s.storedCheckpoints())
		assert.JSONEq(s, `{"v":1,"last":5}`, string(must(s.session.Get(s.ctx, counterPath)).Data))
	})
}

func TestAnUploadHoldsUpNeitherReadsNorIDs(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{KeepCheckpoints: 1}).leadJob()
		s.checkpoint(job, "a")
		state, feed := io.Pipe()
		added, id := make(chan error), must(job.NextCheckpointID(s.ctx))
		go func() { added <- job.Checkpoints.AddFrom(s.ctx, id, state) }()
		synctest.Wait()

		assert.Equal(s, id+1, must(job.NextCheckpointID(s.ctx)))
		reader := must(job.Checkpoints.Open(s.ctx, 1))
		require.NoError(s, feed.Close())
		require.NoError(s, <-added)
		passTime()
		assert.Equal(s, "a", readAll(reader, nil))
	})
}

// With one checkpoint kept, the commit that adds the new one removes the only other.
func TestLatestFindsTheCheckpointThatReplacedTheOneItWaitedFor(t *testing.T) {
	for name, givesUp := range map[string]bool{"the add succeeds": false, "its caller gives up": true} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.newProcess(ha.Options{KeepCheckpoints: 1})
				job, _ := p.leadJob()
				s.checkpoint(job, "a")
				landed := p.faults.PauseAfter(faults.When{Ops: faults.Commit, Path: "checkpoint-2", Times: 1})
				ctx, giveUp := context.WithCancel(s.ctx)
				defer giveUp()
				go func() { _ = job.Checkpoints.Add(ctx, 2, []byte("b")) }()
				<-landed.Reached()
				latest := make(chan ha.Checkpoint)
				go func() { latest <- must(job.Checkpoints.Latest(s.ctx)) }()
				if synctest.Wait(); givesUp {
					giveUp()
					synctest.Wait()
				}
				landed.Release()
				assert.Equal(s, ha.Checkpoint{ID: 2, State: []byte("b")}, <-latest)
				assert.Len(s, s.keys("c/completedCheckpoint"), 1)
			})
		})
	}
}

func TestAnAbandonedAddThatNeverLandsKeepsTheOldFile(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, _ := p.leadJob()
		s.checkpoint(job, "a")
		stalled := p.faults.PauseBefore(faults.When{Ops: faults.Commit, Kind: driver.Create, Path: "checkpoint-2", Times: 1})
		ctx, giveUp := context.WithCancel(s.ctx)
		go func() { <-stalled.Reached(); giveUp() }()
		require.ErrorIs(s, job.Checkpoints.Add(ctx, must(job.NextCheckpointID(s.ctx)), nil), coord.ErrOutcomeUnknown)
		passTime()
		assert.Equal(s, ha.Checkpoint{ID: 1, State: []byte("a")}, must(job.Checkpoints.Latest(s.ctx)))

		// The reservation did not land either.
		assert.Equal(s, uint64(3), must(job.NextCheckpointID(s.ctx)))
		assert.JSONEq(s, `{"v":1,"last":3}`, string(must(s.session.Get(s.ctx, counterPath)).Data))
	})
}

func TestTheNextLeaderDeletesATrimmedFileThatACrashLeft(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		p.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Delete})
		s.checkpoint(job, "a", "b", "c")
		require.NoError(s, job.Term.Session().Close())
		require.NoError(s, p.Close())
		require.Len(s, s.keys("c/completedCheckpoint"), 3)

		job, _ = lead(s, s.newProcess(ha.Options{}).Job("j"))
		s.checkpoint(job, "d")
		assert.Len(s, s.keys("c/completedCheckpoint"), 2)
	})
}
