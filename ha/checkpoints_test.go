package ha_test

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/handlestore"
)

func TestKeepsTheNewestCheckpointsInNumericOrder(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 3})
		job, quit := p.leadJob()
		assert.Zero(s, must(job.Checkpoints.Latest(s.ctx)))
		assert.Empty(s, must(job.Checkpoints.Recover(s.ctx)))
		s.checkpoint(job, strings.Split("abcdefghijk", "")...)
		quit()

		job, _ = lead(s, p.Job("j"))
		assert.Equal(s, ha.Checkpoint{ID: 11, State: []byte("k")}, must(job.Checkpoints.Latest(s.ctx)))
		assert.Equal(s, []uint64{11, 10, 9}, must(job.Checkpoints.Recover(s.ctx)))
		assert.Equal(s, "i", readAll(job.Checkpoints.Open(s.ctx, 9)))
		assert.ErrorIs(s, errorOf(job.Checkpoints.Get(s.ctx, 8)), coord.ErrNotFound)
		assert.ErrorIs(s, errorOf(job.Checkpoints.Get(s.ctx, 0)), coord.ErrNotFound)
		assert.Len(s, s.keys("c/completedCheckpoint"), 3)
	})
}

func TestRefusesACheckpointThatWouldNotBeTheNewest(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{}).leadJob()
		require.NoError(s, job.Checkpoints.AddFrom(s.ctx, 7, strings.NewReader("seven")))
		assert.ErrorIs(s, job.Checkpoints.Add(s.ctx, 7, nil), ha.ErrSuperseded)
		assert.ErrorIs(s, job.Checkpoints.Add(s.ctx, 6, nil), ha.ErrSuperseded)
		assert.ErrorIs(s, job.Checkpoints.Add(s.ctx, 0, nil), coord.ErrInvalid)
		assert.ErrorIs(s, job.Checkpoints.AddFrom(s.ctx, 8, nil), coord.ErrInvalid)
		assert.Equal(s, uint64(8), must(job.NextCheckpointID(s.ctx)))
	})
}

func TestACorruptNewestCheckpointIsReportedAndNotCounted(t *testing.T) {
	damages := map[string]func(*site){
		"changed file": func(s *site) { s.damage("second") },
		"missing file": func(s *site) { require.NoError(s, s.bucket.Delete(s.ctx, s.keyOf("second"))) },
		"bad handle": func(s *site) {
			s.commit(coord.Set("/c/jobs/j/checkpoints/checkpoint-2", []byte("{"), coord.AnyVersion))
		},
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.newProcess(ha.Options{})
				job, quit := p.leadJob()
				s.checkpoint(job, "first", "second")
				quit()
				damage(s)

				job, _ = lead(s, p.Job("j"))
				latest, err := job.Checkpoints.Latest(s.ctx)
				require.ErrorIs(s, err, handlestore.ErrCorrupt)
				assert.Equal(s, ha.Checkpoint{ID: 2}, latest)
				assert.Equal(s, []uint64{2, 1}, must(job.Checkpoints.Recover(s.ctx)))
				assert.Equal(s, "first", string(must(job.Checkpoints.Get(s.ctx, 1)).State))

				s.checkpoint(job, "third")
				assert.Equal(s, []string{"checkpoint-1", "checkpoint-2", "checkpoint-3"}, s.storedCheckpoints())
				s.checkpoint(job, "fourth")
				assert.Equal(s, []string{"checkpoint-3", "checkpoint-4"}, s.storedCheckpoints())
			})
		})
	}
}

func TestACheckpointOfALaterReleaseIsKept(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{KeepCheckpoints: 1}).leadJob()
		s.checkpoint(job, "a")
		s.commit(coord.Set("/c/jobs/j/checkpoints/checkpoint-1", []byte(`{"v":3}`), coord.AnyVersion))
		require.ErrorIs(s, errorOf(job.Checkpoints.Latest(s.ctx)), errors.ErrUnsupported)
		s.checkpoint(job, "b", "c")
		assert.Equal(s, []string{"checkpoint-1", "checkpoint-3"}, s.storedCheckpoints())
	})
}

func TestNothingIsTrimmedBeforeACheckpointIsStored(t *testing.T) {
	onSite(t, func(s *site) {
		job, quit := s.newProcess(ha.Options{KeepCheckpoints: 3}).leadJob()
		s.checkpoint(job, "a", "b", "c")
		quit()

		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, _ = lead(s, p.Job("j"))
		must(job.Checkpoints.Latest(s.ctx))
		p.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Put, Times: 1})
		require.ErrorIs(s, job.Checkpoints.Add(s.ctx, 4, nil), blobfaults.ErrInjected)
		passTime()
		assert.Len(s, s.storedCheckpoints(), 3)
		s.checkpoint(job, "d")
		assert.Equal(s, []string{"checkpoint-4"}, s.storedCheckpoints())
	})
}

func TestTrimmingIsRetriedUntilItWorks(t *testing.T) {
	obstacles := map[string]func(*site, *process) (remove func()){
		"the bucket fails": func(_ *site, p *process) func() {
			return p.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Delete}).Release
		},
		"another process has a lock": func(s *site, _ *process) func() {
			s.commit(coord.CreateEphemeral("/c/jobs/j/checkpoints/checkpoint-1/locks/other", nil))
			return func() { s.commit(coord.Delete("/c/jobs/j/checkpoints/checkpoint-1/locks/other", 0)) }
		},
	}
	for name, obstruct := range obstacles {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.newProcess(ha.Options{KeepCheckpoints: 1})
				job, _ := p.leadJob()
				s.checkpoint(job, "a")
				remove := obstruct(s, p)
				s.checkpoint(job, "b")
				passTime()
				assert.Len(s, s.keys("c/completedCheckpoint"), 2)
				remove()
				passTime()
				assert.Equal(s, []string{"checkpoint-2"}, s.storedCheckpoints())
				assert.Len(s, s.keys("c/completedCheckpoint"), 1)
			})
		})
	}
}

func TestACheckpointIsNotTrimmedWhileItIsRead(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{KeepCheckpoints: 1}).leadJob()
		s.checkpoint(job, "a")
		reader := must(job.Checkpoints.Open(s.ctx, 1))
		s.checkpoint(job, "b", "c")
		assert.Equal(s, []string{"checkpoint-1", "checkpoint-3"}, s.storedCheckpoints())
		assert.Equal(s, "a", string(must(io.ReadAll(reader))))
		require.NoError(s, reader.Close())
		synctest.Wait()
		assert.Equal(s, []string{"checkpoint-3"}, s.storedCheckpoints())
	})
}

func TestACheckpointThatIsOpenedDuringATrimIsSpared(t *testing.T) {
	onSite(t, func(s *site) {
		const stored = 300 // more than a trim removes at once, so the last has to wait
		job, quit := s.newProcess(ha.Options{KeepCheckpoints: stored}).leadJob()
		s.checkpoint(job, slices.Repeat([]string{"old"}, stored)...)
		quit()
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, _ = lead(s, p.Job("j"))
		trimming := p.bucket.PauseBefore(blobfaults.When{Ops: blobfaults.Delete})
		go s.checkpoint(job, "new")
		synctest.Wait()

		reader := must(job.Checkpoints.Open(s.ctx, stored))
		trimming.Release()
		passTime()
		assert.Equal(s, []string{"checkpoint-300", "checkpoint-301"}, s.storedCheckpoints())
		assert.Equal(s, "old", readAll(reader, nil))
		synctest.Wait()
		assert.Equal(s, []string{"checkpoint-301"}, s.storedCheckpoints())
	})
}

func TestACheckpointThatIsHalfTrimmedIsAbsentAndNotCorrupt(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, _ := p.leadJob()
		s.checkpoint(job, "a")
		p.bucket.FailAfter(blobfaults.When{Ops: blobfaults.Delete})
		s.checkpoint(job, "b")
		assert.ErrorIs(s, errorOf(job.Checkpoints.Open(s.ctx, 1)), coord.ErrNotFound)
	})
}

func TestAnAddWhoseCallerGaveUpIsFoundAndTrimmed(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{KeepCheckpoints: 1})
		job, _ := p.leadJob()
		s.checkpoint(job, "a")
		stalled := p.faults.PauseAfter(faults.When{Ops: faults.Commit, Path: "checkpoint-2", Times: 1})
		ctx, giveUp := context.WithCancel(s.ctx)
		go func() { <-stalled.Reached(); giveUp() }()
		require.ErrorIs(s, job.Checkpoints.Add(ctx, 2, []byte("b")), coord.ErrOutcomeUnknown)

		assert.Equal(s, ha.Checkpoint{ID: 2, State: []byte("b")}, must(job.Checkpoints.Latest(s.ctx)))
		s.checkpoint(job, "c")
		assert.Equal(s, []string{"checkpoint-3"}, s.storedCheckpoints())
	})
}

func TestCheckpointIDsHave64Bits(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, quit := p.leadJob()
		require.NoError(s, job.Checkpoints.Add(s.ctx, math.MaxUint64-2, nil))
		assert.Equal(s, uint64(math.MaxUint64-1), must(job.NextCheckpointID(s.ctx)))
		quit()
		job, _ = lead(s, p.Job("j"))
		assert.Equal(s, uint64(math.MaxUint64), must(job.NextCheckpointID(s.ctx)))
		assert.ErrorIs(s, errorOf(job.NextCheckpointID(s.ctx)), coord.ErrTooLarge)
	})
}

func TestADamagedCounterGivesNoIDAndSparesRecovery(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, quit := p.leadJob()
		s.checkpoint(job, "a")
		quit()
		s.commit(coord.Set("/c/jobs/j/checkpoint_id_counter/counter", nil, coord.AnyVersion))
		job, _ = lead(s, p.Job("j"))
		assert.Equal(s, uint64(1), must(job.Checkpoints.Latest(s.ctx)).ID)
		assert.ErrorIs(s, errorOf(job.NextCheckpointID(s.ctx)), handlestore.ErrCorrupt)

		s.commit(coord.Delete("/c/jobs/j/checkpoint_id_counter/counter", coord.AnyVersion))
		assert.Equal(s, uint64(2), must(job.NextCheckpointID(s.ctx)))
	})
}
