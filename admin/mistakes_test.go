package admin_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/admin"
	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/testenv/flinkdata"
)

// eitherLayout makes the dead cluster "c".
var eitherLayout = map[string]func(*world){
	"flink":    func(w *world) { w.addJob(flink2, "c", jobA, 1) },
	"holdfast": func(w *world) { w.runHoldfast("c", "etl") },
}

func TestCleanRefusesFilesThatNodesJustBesideTheRootPointTo(t *testing.T) {
	for name, makeCluster := range eitherLayout {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			makeCluster(w)
			want, plan := w.snapshot(), w.planned(w.PlanClean(w.ctx, "c"))
			for _, url := range []string{strings.TrimSuffix(w.coordURL, "/flink"), w.coordURL + "/c"} {
				mistaken := newWorldOn(t, url, w.bucket.Bucket, flinkdata.StorageDir)
				_, err := mistaken.PlanClean(w.ctx, "c")
				require.ErrorIs(t, err, admin.ErrRefused, url)
				assert.ErrorContains(t, err, `the root should be "/flink"`)
				_, err = mistaken.Apply(w.ctx, plan)
				require.ErrorIs(t, err, admin.ErrRefused, url)
			}
			assert.Equal(t, want, w.snapshot())
		})
	}
}

func TestANestedClusterOfTheSameNameDoesNotStopACleanOfOnlyFiles(t *testing.T) {
	w := newWorld(t)
	w.addJob(flink2, "team/c", jobA, 1)
	want := w.snapshot()
	w.addOrphan()
	w.clean("c")
	assert.Equal(t, want, w.snapshot())
}

func TestStorageWithoutAnyFileIsDoubtedBeforeTheJob(t *testing.T) {
	for name, makeCluster := range eitherLayout {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			makeCluster(w)
			unmounted := newWorldOn(t, w.coordURL, blob.NewMemory(), flinkdata.StorageDir)
			// Flink's blobs may lie in a sibling directory, on another disk.
			unmounted.put("c/blob/job_"+jobA+"/"+flinkdata.BlobName, nil)
			report, err := unmounted.Check(w.ctx, "c", admin.CheckOptions{})
			require.NoError(t, err)
			require.False(t, report.Recoverable())
			assert.Contains(t, report.Findings[0].Remedy, "mounted")
			assert.Contains(t, w.planned(unmounted.PlanClean(w.ctx, "c")).String(), "wrong storage")
		})
	}
}

// In application mode, Flink derives the job's id from the cluster's.
func TestAnotherRootThatRunsTheSameJobIDKeepsItsFiles(t *testing.T) {
	w := newWorld(t)
	other := newWorldOn(t, w.coordURL+"-other", w.bucket.Bucket, flinkdata.StorageDir)
	other.serial = 1000
	theirs := other.addJob(flink2, "c", jobA, 1)
	w.addJob(flink2, "c", jobA, 1)

	_, err := w.PlanGC(w.ctx, "c", 0)
	require.ErrorIs(t, err, admin.ErrRefused)
	assert.NotContains(t, err.Error(), "clean", "that would remove the job that runs here")
	w.requireFindings("c", "foreign-file "+theirs.checkpointFiles[0], "foreign-file "+theirs.graphFile)
	assert.Len(t, w.planned(w.PlanCleanJob(w.ctx, "c", jobA)).Files, 2)
	w.clean("c")
	other.requireFindings("c")
}

func TestRecordsOfALaterReleaseAskForAnUpgradeAndAreKept(t *testing.T) {
	for _, node := range []string{
		"/c/jobs/etl/checkpoints/checkpoint-1", "/c/jobs/etl/checkpoints/.store", "/c/jobs/etl/checkpoint_id_counter/counter", "/c/job-results/etl",
	} {
		t.Run(node, func(t *testing.T) {
			w := newWorld(t)
			w.runHoldfast("c", "etl")
			later := []byte(`{"v":3}`)
			if _, err := w.session.Commit(w.ctx, coord.Set(node, later, coord.AnyVersion)); err != nil {
				w.create(node, later)
			}
			report, err := w.Check(w.ctx, "c", checksums)
			require.NoError(t, err)
			require.Len(t, report.Findings, 1)
			assert.Equal(t, admin.KindUnverified, report.Findings[0].Kind)
			assert.Equal(t, node, report.Findings[0].Node)
			assert.Contains(t, report.Findings[0].Remedy, "upgrade")

			_, gcErr := w.PlanGC(w.ctx, "c", 0)
			_, cleanErr := w.PlanClean(w.ctx, "c")
			_, jobErr := w.PlanCleanJob(w.ctx, "c", "etl")
			for _, err := range []error{gcErr, cleanErr, jobErr} {
				assert.ErrorIs(t, err, admin.ErrRefused)
				assert.ErrorIs(t, err, errors.ErrUnsupported)
			}
		})
	}
}

func TestCleanDoesNotReachANeighbourThroughALink(t *testing.T) {
	w, dir := newWorldOnDisk(t)
	w.addJob(flink2, "team/app", jobA, 1)
	require.NoError(t, os.Symlink("team/app", filepath.Join(dir, "current")))
	require.NoError(t, os.Symlink("team", filepath.Join(dir, "old-team")))
	for _, id := range []string{"current", "old-team/app"} {
		_, err := w.PlanClean(w.ctx, id)
		assert.ErrorIs(t, err, admin.ErrRefused, id)
	}
}

// A file's time proves little: S3 gives whole seconds, and one file may be dated ahead.
func TestCleanOfOnlyFilesRefusesAnyFileThatThePlanDidNotSee(t *testing.T) {
	for layoutName, makeCluster := range eitherLayout {
		for change, suffix := range map[string]string{"appears": "9", "grows": ""} {
			t.Run(layoutName+" "+change, func(t *testing.T) {
				w := newWorld(t)
				makeCluster(w)
				assert.False(t, w.planned(w.PlanClean(w.ctx, "c")).FilesOnly)
				mistaken := newWorldOn(t, newFakeURL(), w.bucket.Bucket, flinkdata.StorageDir)
				plan := w.planned(mistaken.PlanClean(w.ctx, "c"))
				assert.True(t, plan.FilesOnly)
				plan.LastActivity = plan.LastActivity.Add(time.Hour)

				key := plan.Files[0].Path
				w.put(key[:len(key)-len(suffix)]+suffix, make([]byte, plan.Files[0].Size+1))
				want := w.snapshot()
				_, err := mistaken.Apply(w.ctx, plan)
				require.ErrorIs(t, err, admin.ErrRefused)
				assert.ErrorContains(t, err, "another coordinator or root")
				assert.NotErrorIs(t, err, admin.ErrAlive, "callers try again after that")
				assert.Equal(t, want, w.snapshot())
			})
		}
	}
}
