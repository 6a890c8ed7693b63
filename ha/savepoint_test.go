package ha_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/savepoint"
)

func TestASavepointOutlivesItsClusterAndStartsAJob(t *testing.T) {
	// No cleanup touches a savepoint, even one in the job's own directory.
	for _, target := range []string{"savepoints/_datasplit_/j", "c/completedCheckpoint/j"} {
		onSite(t, func(s *site) {
			savepoints := must(savepoint.New(s.bucket, savepoint.Options{}))
			p := s.newProcess(ha.Options{})
			job, _ := p.leadJob()
			require.ErrorIs(s, errorOf(job.Savepoint(s.ctx, savepoints, target)), coord.ErrNotFound)
			s.checkpoint(job, "a", "b", "c")
			path := must(job.Savepoint(s.ctx, savepoints, target)).Path
			d, _ := p.dispatch()
			require.NoError(s, d.Finish(s.ctx, "j", nil))
			require.NoError(s, p.CloseAndClean(s.ctx))

			saved := must(savepoints.Open(s.ctx, path))
			assert.Equal(s, "j", saved.JobID)
			p = s.newProcess(ha.Options{})
			job, quit := p.leadJob()
			require.NoError(s, job.Restore(s.ctx, saved))
			assert.Equal(s, ha.Checkpoint{ID: 4, State: []byte("c")}, must(job.Checkpoints.Latest(s.ctx)))
			s.checkpoint(job, "d")
			quit()

			job, _ = lead(s, p.Job("j"))
			require.NoError(s, job.Restore(s.ctx, saved))
			assert.Equal(s, ha.Checkpoint{ID: 5, State: []byte("d")}, must(job.Checkpoints.Latest(s.ctx)))
			assert.NoError(s, saved.Verify(s.ctx))
		})
	}
}

func TestDamageIsNeitherSavedNorRestored(t *testing.T) {
	onSite(t, func(s *site) {
		savepoints := must(savepoint.New(s.bucket, savepoint.Options{}))
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		s.checkpoint(job, "checkpointed")
		s.damage("checkpointed")
		assert.ErrorIs(s, errorOf(job.Savepoint(s.ctx, savepoints, "saved")), handlestore.ErrCorrupt)
		assert.Empty(s, s.keys("saved"))

		saved := must(savepoints.Write(s.ctx, "saved", savepoint.Contents{
			JobID: "j", Files: map[string]savepoint.Source{"state": savepoint.Bytes([]byte("saved"))},
		}))
		s.damage("saved")
		p.submit("other")
		job, _ = lead(s, p.Job("other"))
		assert.ErrorIs(s, job.Restore(s.ctx, saved), savepoint.ErrCorrupt)
		assert.Zero(s, must(job.Checkpoints.Latest(s.ctx)))
		assert.ErrorIs(s, job.Restore(s.ctx, nil), coord.ErrInvalid)
	})
}
