package ha_test

import (
	"context"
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
	"github.com/holdfast/holdfast/layout"
)

// The usual shutdown: the context ends while an Add is in its commit.
func TestAShutdownDuringAnAddLeavesNoSpareFile(t *testing.T) {
	for name, inline := range map[string]int{"files": 0, "beside inline values": 1} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.newProcess(ha.Options{InlineBytes: inline})
				p.submit("j")
				p.faults.Delay(faults.When{Ops: faults.Receipt}, time.Millisecond)
				landed := p.faults.PauseAfter(faults.When{Ops: faults.Commit, Path: "checkpoint-4", Times: 1})
				ctx, cancel := context.WithCancel(s.ctx)
				go func() { <-landed.Reached(); cancel() }()
				err := p.Job("j").Lead(ctx, "", func(ctx context.Context, job *ha.JobLeader) error {
					for {
						if err := job.Checkpoints.Add(ctx, must(job.NextCheckpointID(ctx)), []byte("state")); err != nil {
							return err
						}
					}
				})
				require.ErrorIs(s, err, coord.ErrOutcomeUnknown)
				require.NoError(s, p.Close())
				passTime()
				assert.Len(s, s.keys("c/completedCheckpoint"), len(s.storedCheckpoints()), "after the shutdown")

				job, _ := lead(s, s.newProcess(ha.Options{InlineBytes: inline}).Job("j"))
				s.checkpoint(job, "next")
				passTime()
				assert.Len(s, s.keys("c/completedCheckpoint"), 2, "after the next term's first add")
			})
		})
	}
}

func TestDeletionsThatWereRefusedAcrossAHandoverAreRetried(t *testing.T) {
	onSite(t, func(s *site) {
		p, q := s.newProcess(ha.Options{}), s.newProcess(ha.Options{})
		job, quit := p.leadJob()
		p.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Delete})
		refusing := q.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Delete})
		for range 50 {
			s.checkpoint(job, "state")
		}
		quit()
		job, _ = lead(s, q.Job("j"))
		s.checkpoint(job, "state")
		passTime()
		refusing.Release()
		s.checkpoint(job, "a", "b", "c")
		time.Sleep(time.Hour)
		assert.Len(s, s.keys("c/completedCheckpoint"), 2)
	})
}

func TestHungDeletionsAreBounded(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		s.checkpoint(job, "a", "b", "c")
		synctest.Wait()
		hung := p.bucket.PauseBefore(blobfaults.When{Ops: blobfaults.Delete})
		for range 100 {
			s.checkpoint(job, "state")
			time.Sleep(10 * time.Millisecond)
		}
		assert.Equal(s, 3, hung.Fired())
		hung.Release()
		assert.Len(s, s.keys("c/completedCheckpoint"), 2)
	})
}

// After a takeover, trimming takes a removal of its own.
func TestAHungDeletionHoldsUpNeitherRecoverNorAdd(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, quit := p.leadJob()
		s.checkpoint(job, "a", "b")
		quit()
		job, _ = lead(s, p.Job("j"))
		defer p.bucket.PauseBefore(blobfaults.When{Ops: blobfaults.Delete}).Release()
		s.checkpoint(job, "c")
		go func() { assert.NoError(s, errorOf(job.Checkpoints.Recover(s.ctx))) }()
		synctest.Wait()
		began := time.Now()
		s.checkpoint(job, "d")
		assert.Less(s, time.Since(began), 5*time.Second)
	})
}

func TestAnIdleJobIsTrimmedAfterAddsThatTimedOutAndLanded(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		s.checkpoint(job, "a")
		for range 20 {
			id := must(job.NextCheckpointID(s.ctx))
			slow := p.faults.PauseAfter(faults.When{Ops: faults.Commit, Kind: driver.Create, Path: layout.CheckpointName(id), Times: 1})
			ctx, cancel := context.WithTimeout(s.ctx, time.Second)
			require.ErrorIs(s, job.Checkpoints.Add(ctx, id, []byte("state")), coord.ErrOutcomeUnknown)
			cancel()
			slow.Release()
		}
		time.Sleep(time.Hour)
		assert.Len(s, s.storedCheckpoints(), 2)
		assert.Len(s, s.keys("c/completedCheckpoint"), 2)
	})
}

func TestAClosingJobTrimsWhatItHasJustRead(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, quit := p.leadJob()
		p.faults.Delay(faults.When{Ops: faults.Calls}, time.Millisecond)
		s.checkpoint(job, "a")
		reader := must(job.Checkpoints.Open(s.ctx, 1))
		s.checkpoint(job, "b")
		require.NoError(s, reader.Close())
		quit()
		passTime()
		assert.Equal(s, []string{"checkpoint-2"}, s.storedCheckpoints())
	})
}

// A job that began from NextCheckpointID or a savepoint, and jumps ahead once.
func TestAFailedAddWithAnOwnIDIsNoSignOfAnOldCopy(t *testing.T) {
	onSite(t, func(s *site) {
		options := ha.Options{InlineBytes: 1}
		p := s.newProcess(options)
		job, quit := p.leadJob()
		s.checkpoint(job, "first")
		p.faults.PauseBefore(faults.When{Ops: faults.Commit, Path: "checkpoint-50", Times: 1})
		ctx, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		require.ErrorIs(s, job.Checkpoints.Add(ctx, 50, []byte("state")), coord.ErrOutcomeUnknown)
		quit()
		d, _ := s.newProcess(options).dispatch()
		assert.NoError(s, d.Finish(s.ctx, "j", nil))
	})
}

func TestClosingGoesOnWhileJobsHandOver(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		ids := []string{"a", "b", "c"}
		p.submit(ids...)
		for i, id := range ids {
			go func() {
				_ = p.Job(id).Lead(s.ctx, "", func(ctx context.Context, job *ha.JobLeader) error {
					s.checkpoint(job, "state")
					<-ctx.Done()
					return nil
				})
			}()
			synctest.Wait()
			p.faults.Delay(faults.When{Ops: faults.Commit, Path: id + "/checkpoint_id_counter"}, time.Duration(i+1)*700*time.Millisecond)
		}
		require.NoError(s, p.Close())
		job, _ := lead(s, s.newProcess(ha.Options{}).Job("c"))
		assert.Equal(s, uint64(2), must(job.NextCheckpointID(s.ctx)))
	})
}
