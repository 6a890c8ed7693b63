package admin_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/admin"
	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/coord/memfake/zkserver"
	_ "github.com/holdfast/holdfast/coord/zk"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/testenv/flinkdata"
	"github.com/holdfast/holdfast/layout"
)

func (w *world) openCluster(id string) *ha.Cluster {
	cluster, err := ha.Open(w.ctx, w.client, w.bucket, id, ha.Options{})
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, cluster.Close()) })
	return cluster
}

// runHoldfast runs jobs that each store a blob and a checkpoint, and stops.
func (w *world) runHoldfast(id string, jobs ...string) {
	cluster := w.openCluster(id)
	for _, job := range jobs {
		require.NoError(w, cluster.Dispatcher().Lead(w.ctx, "dispatcher:1", func(ctx context.Context, d *ha.DispatcherLeader) error {
			return d.Graphs.Put(ctx, job, []byte("graph"))
		}))
		require.NoError(w, cluster.Job(job).Lead(w.ctx, "job:1", func(ctx context.Context, j *ha.JobLeader) error {
			_, err := j.PutBlob(ctx, strings.NewReader("jar"))
			require.NoError(w, err)
			n, err := j.NextCheckpointID(ctx)
			require.NoError(w, err)
			return j.Checkpoints.Add(ctx, n, []byte("state"))
		}))
	}
	require.NoError(w, cluster.Close())
}

// openState opens the store that the command's put and hold use.
func (w *world) openState(id string) *handlestore.Store[[]byte] {
	cluster, err := layout.New(id)
	require.NoError(w, err)
	store, err := handlestore.New(w.session, handlestore.Bytes(), handlestore.Config{
		Path: cluster.State().Path, Prefix: cluster.State().Prefix, Bucket: w.bucket, Owner: "holder",
	})
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, store.Close()) })
	return store
}

func (w *world) status(id string) admin.Status {
	status, err := w.Status(w.ctx, id)
	require.NoError(w, err)
	return status
}

// litter leaves in a job what crashes do: an orphan, and a marked checkpoint.
func (w *world) litter(id string) (orphan string, marked admin.Entry) {
	job := w.status(id).Jobs[0]
	marked = job.Checkpoints[0]
	w.deleteTree(marked.Node + "/locks")
	return w.put(job.Graph.File+"99", []byte("orphan")), marked
}

func TestHoldfastOnEachBackend(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"memory":    func(*testing.T) string { return newFakeURL() },
		"zookeeper": func(t *testing.T) string { return zkserver.StartTest(t).URL() + "/app" },
		"etcd":      func(t *testing.T) string { return embedded.StartTest(t).URL("/app") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldOn(t, url(t), blob.NewMemory(), "")
			w.runHoldfast("Prod2", "etl")
			neighbour := w.snapshot()
			w.runHoldfast("Prod", "etl", "report")
			assert.Equal(t, []string{"Prod", "Prod2"}, w.clusterIDs())
			w.requireFindings("Prod")

			orphan, marked := w.litter("Prod")
			w.requireFindings("Prod", "half-removed "+marked.File, "orphan "+orphan)
			assert.Equal(t, []string{orphan, marked.File}, paths(w.gc("Prod")))
			w.requireFindings("Prod")

			want := without(w.snapshot(), "report", w.status("Prod").Jobs[1].Graph.File)
			plan := w.apply(w.PlanCleanJob(w.ctx, "Prod", "report"))
			assert.Equal(t, []admin.Checkpoint{{JobID: "report", ID: 1}}, plan.Checkpoints)
			assert.Equal(t, want, without(w.snapshot(), "job-results"))
			w.clean("Prod")
			assert.Equal(t, neighbour, w.snapshot())
		})
	}
}

func TestStatusOfALiveHoldfastCluster(t *testing.T) {
	w := newWorld(t)
	w.runHoldfast("c", "etl")
	require.NoError(t, w.openCluster("c").Job("etl").Lead(w.ctx, "host:7", func(ctx context.Context, j *ha.JobLeader) error {
		_, err := j.Checkpoints.Latest(ctx)
		require.NoError(t, err)
		status := w.status("c")
		assert.Equal(t, admin.LayoutHoldfast, status.Cluster.Layout)
		assert.True(t, status.Cluster.Alive)
		require.Len(t, status.Leaders, 1)
		assert.Equal(t, admin.Leader{Name: "job etl", Address: "host:7", Token: status.Leaders[0].Token, CandidateCount: 1}, status.Leaders[0])
		assert.NotEmpty(t, status.Leaders[0].Token)
		job := status.Jobs[0]
		assert.Equal(t, int64(len("graph")), job.Graph.Size)
		assert.Equal(t, uint64(2), job.NextCheckpointID)
		assert.Equal(t, 1, job.BlobCount)
		assert.Len(t, job.Checkpoints[0].Holders, 1)
		_, err = w.PlanClean(ctx, "c")
		assert.ErrorIs(t, err, admin.ErrAlive)
		return nil
	}))
}

func TestALockWithoutALatchKeepsAClusterAlive(t *testing.T) {
	w := newWorld(t)
	store := w.openState("c")
	_, err := store.AddAndLock(w.ctx, "offsets", []byte("7"))
	require.NoError(t, err)
	entry := w.status("c").Values[0]
	assert.Equal(t, []string{"holder"}, entry.Holders)
	_, err = w.PlanClean(w.ctx, "c")
	require.ErrorIs(t, err, admin.ErrAlive)

	inFlight := w.put(entry.File+"99", nil)
	w.requireFindings("c")
	assert.True(t, w.gc("c").Empty(), "its writer is alive")
	w.kill()
	assert.Equal(t, []string{inFlight}, paths(w.gc("c")))
	w.clean("c")
	assert.Empty(t, w.snapshot())
}

func TestCheckNamesDamageToHoldfast(t *testing.T) {
	for kind, damage := range map[string]func(*world, admin.Entry) string{
		"missing-file": func(w *world, e admin.Entry) string { w.deleteFile(e.File); return e.File },
		"short-file":   func(w *world, e admin.Entry) string { return w.put(e.File, nil) },
		"corrupt-file": func(w *world, e admin.Entry) string { return w.put(e.File, []byte("stale")) },
		"unreadable-handle": func(w *world, e admin.Entry) string {
			w.commit(coord.Set(e.Node, []byte("{"), coord.AnyVersion))
			_, err := w.PlanGC(w.ctx, "c", 0)
			assert.ErrorIs(w, err, admin.ErrRefused)
			return e.Node
		},
	} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.runHoldfast("c", "etl")
			w.requireFindings("c", kind+" "+damage(w, w.status("c").Jobs[0].Checkpoints[0]))
			_, recoverable := w.findings("c")
			assert.Equal(t, kind == "corrupt-file", recoverable, "only checksums show a change of content")
			w.clean("c")
			assert.Empty(t, w.snapshot())
		})
	}
}

func TestEntryThatLostItsTagIsNotTakenForMarked(t *testing.T) {
	w := newWorld(t)
	w.runHoldfast("c", "etl")
	entry := w.status("c").Jobs[0].Checkpoints[0]
	children, err := w.session.Children(w.ctx, entry.Node)
	require.NoError(t, err)
	w.deleteTree(entry.Node + "/" + without(children, "locks")[0])
	w.requireFindings("c", "unreadable-handle "+entry.File)
	_, err = w.PlanGC(w.ctx, "c", 0)
	assert.ErrorIs(t, err, admin.ErrRefused)
}

func TestEntryOfALaterReleaseIsNeitherCondemnedNorDeleted(t *testing.T) {
	w := newWorld(t)
	w.runHoldfast("c", "etl")
	entry := w.status("c").Jobs[0].Checkpoints[0]
	w.commit(coord.Set(entry.Node, []byte(`{"v":3}`), coord.AnyVersion))
	w.requireFindings("c", "unverified "+entry.Node)
	_, err := w.PlanClean(w.ctx, "c")
	assert.ErrorIs(t, err, admin.ErrRefused)
}

func TestHoldfastOfAnotherRootKeepsItsFilesWhileThisRootHasNodes(t *testing.T) {
	w := newWorld(t)
	other := newWorldOn(t, newFakeURL(), w.bucket.Bucket, "")
	other.runHoldfast("c", "etl")
	theirs := w.snapshot()
	w.requireFindings("c", "files-only")
	_, err := w.PlanGC(w.ctx, "c", 0)
	require.ErrorIs(t, err, admin.ErrRefused)

	w.runHoldfast("c", "etl")
	findings, recoverable := w.findings("c")
	assert.Contains(t, findings, "foreign-file "+theirs[0])
	assert.True(t, recoverable)
	assert.True(t, w.gc("c").Empty())
	assert.Contains(t, w.clean("c").String(), "kept: 3 files")
	assert.Equal(t, theirs, w.snapshot())

	assert.Contains(t, w.clean("c").String(), "only files remain")
	assert.Empty(t, w.snapshot())
}

func TestHoldfastAndFlinkUnderOneNode(t *testing.T) {
	t.Run("nested", func(t *testing.T) {
		w := newWorld(t)
		w.runHoldfast("team", "etl")
		w.addJob(flink2, "team/app", jobA, 1)
		w.clean("team")
		w.requireFindings("team/app")
		assert.Zero(t, w.status("team").Cluster.FileCount)
	})
	for _, id := range []string{"c", "c/apps"} {
		t.Run("mixed at "+id, func(t *testing.T) {
			w := newWorld(t)
			w.runHoldfast("c", "etl")
			w.addJob(flink2, id, jobA, 1)
			_, err := w.PlanClean(w.ctx, "c")
			assert.ErrorIs(t, err, admin.ErrRefused)
		})
	}
	t.Run("a store in a Flink tree", func(t *testing.T) {
		w := newWorld(t)
		w.addJob(flink2, "c", jobA, 1)
		_, err := w.openState("c").AddAndLock(w.ctx, "offsets", nil)
		require.NoError(t, err)
		w.kill()
		_, err = w.PlanClean(w.ctx, "c")
		assert.ErrorIs(t, err, admin.ErrRefused)
	})
}

func TestRootThatIsTooShortIsNamed(t *testing.T) {
	w := newWorld(t)
	deeper := newWorldOn(t, w.coordURL+"/app", blob.NewMemory(), flinkdata.StorageDir)
	deeper.runHoldfast("c", "etl")
	clusters, err := w.Clusters(w.ctx)
	require.NoError(t, err)
	require.Len(t, clusters, 1)
	assert.Contains(t, clusters[0].Problem, `whose root is "/flink/app"`)
}

func TestRootBelowTheTopIsNamedWithOneSlash(t *testing.T) {
	top := strings.TrimSuffix(newFakeURL(), "/flink")
	w := newWorldOn(t, top, blob.NewMemory(), flinkdata.StorageDir)
	newWorldOn(t, top+"/team", blob.NewMemory(), flinkdata.StorageDir).runHoldfast("c", "etl")
	clusters, err := w.Clusters(w.ctx)
	require.NoError(t, err)
	require.Len(t, clusters, 1)
	assert.Contains(t, clusters[0].Problem, `whose root is "/team"`)
}
