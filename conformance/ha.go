package conformance

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/testenv/leading"
	"github.com/holdfast/holdfast/layout"
)

const haCluster = "main"

func haProperties() []property {
	return []property{
		randomized("NewestCheckpointIsRecoveredAndIDsGrow", 400, newestCheckpointIsRecovered),
		scenario("DeposedLeadersChangeNothing", deposedLeadersChangeNothing).alsoInline(),
		scenario("InterruptedJobCleanupIsFinished", interruptedJobCleanupIsFinished).alsoInline(),
		scenario("InterruptedClusterRemovalIsFinished", interruptedClusterRemovalIsFinished).sometimesInline(),
		scenario("LateDeleteSparesALaterPut", lateDeleteSparesALaterPut).alsoInline(),
		scenario("LateRemovalSparesALaterCluster", lateRemovalSparesALaterCluster).sometimesInline(),
		scenario("LocksGoWithTheTerm", locksGoWithTheTerm).alsoInline(),
		scenario("FinishedJobsLeaveNothing", func(w *world) { finishedJobsLeaveNothing(w, w.sized(1000, 10)) }).sometimesInline(),
	}
}

// openCluster returns a cluster that is closed when the case ends.
func (p *process) openCluster(id string, options ha.Options) *ha.Cluster {
	options.InlineBytes = cmp.Or(options.InlineBytes, p.inlineBytes(clusterInlineBytes))
	cluster, err := ha.Open(p.world.ctx, p.client, p.Bucket, id, options)
	require.NoError(p.world, err)
	p.world.cleanup(func() { _ = cluster.Close() })
	return cluster
}

// leadRole wins a role, and holds on to it until quit, even if the term is lost.
func leadRole[L any](w *world, role leading.Role[L]) (leader L, quit func()) {
	candidate := leading.Start(w.ctx, role, "address")
	w.cleanup(func() { _ = candidate.Quit() })
	var err error
	await(w, w.spawn(func() { leader, err = candidate.Wait() }), "a leader")
	require.NoError(w, err)
	return leader, func() { require.NoError(w, candidate.Quit()) }
}

// jobLayout is that of the job "job".
func (w *world) jobLayout() layout.Job {
	cluster, err := layout.New(haCluster)
	require.NoError(w, err)
	job, err := cluster.Job("job")
	require.NoError(w, err)
	return job
}

// startJob gives a job a graph, a blob, a counter and two checkpoints, all marked with text.
func (w *world) startJob(cluster *ha.Cluster, dispatcher *ha.DispatcherLeader, id, text string) (_ *ha.JobLeader, _ ha.BlobKey, quit func()) {
	key, err := dispatcher.PutBlob(w.ctx, id, strings.NewReader("code"))
	require.NoError(w, err)
	require.NoError(w, dispatcher.Graphs.Put(w.ctx, id, []byte(text)))
	job, quit := leadRole(w, cluster.Job(id))
	for want := uint64(1); want <= 2; want++ {
		n, err := job.NextCheckpointID(w.ctx)
		require.NoError(w, err)
		require.Equal(w, want, n, "the job did not start afresh")
		require.NoError(w, job.Checkpoints.Add(w.ctx, n, []byte(text)))
	}
	return job, key, quit
}

// requireJobIntact reads back all that startJob wrote.
func (w *world) requireJobIntact(cluster *ha.Cluster, job *ha.JobLeader, key ha.BlobKey, text string) {
	graph, err := job.Graph(w.ctx)
	require.NoError(w, err)
	require.Equal(w, text, string(graph))
	for id := uint64(1); id <= 2; id++ {
		checkpoint, err := job.Checkpoints.Get(w.ctx, id)
		require.NoError(w, err)
		require.Equal(w, text, string(checkpoint.State))
	}
	w.requireBlob(cluster, key, "code")
}

func (w *world) requireBlob(cluster *ha.Cluster, key ha.BlobKey, want string) {
	content, err := cluster.OpenBlob(w.ctx, key)
	require.NoError(w, err)
	defer content.Close()
	got, err := io.ReadAll(content)
	require.NoError(w, err)
	require.Equal(w, want, string(got))
}

// lasting returns the data of every node that is not ephemeral, and every key.
func (w *world) lasting() map[string]string {
	found := map[string]string{}
	for _, path := range w.nodes() {
		if node, err := w.observer.Get(w.ctx, path); err == nil && !node.Ephemeral {
			found[path] = string(node.Data)
		} else if err != nil {
			require.ErrorIs(w, err, coord.ErrNotFound)
		}
	}
	for _, key := range w.keys() {
		found[key] = "a file"
	}
	return found
}

func deposedLeadersChangeNothing(w *world) {
	p := w.newProcess()
	cluster := p.openCluster(haCluster, ha.Options{})
	dispatcher, _ := leadRole(w, cluster.Dispatcher())
	job, key, _ := w.startJob(cluster, dispatcher, "job", "first")
	paths := w.jobLayout()
	dispatcherPath, err := paths.Cluster().Component(layout.Dispatcher)
	require.NoError(w, err)
	// The terms' watches are held up, so neither leader learns of its loss.
	deaf := p.Faults.PauseBefore(faults.When{Ops: faults.Get, Path: "latch"})
	w.evict(dispatcherPath, dispatcher.Term)
	w.evict(paths.Election(), job.Term)
	before := w.lasting()

	writes := map[string]func() error{
		"put a graph":     func() error { return dispatcher.Graphs.Put(w.ctx, "job", []byte("stale")) },
		"put a new graph": func() error { return dispatcher.Graphs.Put(w.ctx, "other", nil) },
		"remove a graph":  func() error { return dispatcher.Graphs.Remove(w.ctx, "job") },
		"finish":          func() error { return dispatcher.Finish(w.ctx, "job", nil) },
		"forget":          func() error { return dispatcher.Forget(w.ctx, "job") },
		"delete a blob":   func() error { return dispatcher.DeleteBlob(w.ctx, key) },
		"put a blob":      func() error { return errorOf(dispatcher.PutBlob(w.ctx, ha.NoJob, strings.NewReader("x"))) },
		"put a job blob":  func() error { return errorOf(job.PutBlob(w.ctx, strings.NewReader("x"))) },
		"drop a job blob": func() error { return job.DeleteBlob(w.ctx, key) },
		"take an id":      func() error { return errorOf(job.NextCheckpointID(w.ctx)) },
		"add":             func() error { return job.Checkpoints.Add(w.ctx, 9, nil) },
		"read the latest": func() error { return errorOf(job.Checkpoints.Latest(w.ctx)) },
	}
	_, _ = job.NextCheckpointID(w.ctx) // An id that was reserved during the term needs no write.
	for name, write := range writes {
		require.ErrorIs(w, write(), coord.ErrFenced, name)
	}
	require.NoError(w, job.Term.Context().Err(), "only the guards should have stopped it")
	require.Equal(w, before, w.lasting())

	deaf.Release()
	await(w, dispatcher.Term.Context().Done(), "the end of the dispatcher's term")
	await(w, job.Term.Context().Done(), "the end of the job's term")
	for name, write := range writes {
		require.ErrorIs(w, write(), coord.ErrFenced, name)
	}
}

func locksGoWithTheTerm(w *world) {
	paths := w.jobLayout()
	dispatcherPath, err := paths.Cluster().Component(layout.Dispatcher)
	require.NoError(w, err)
	old := w.newProcess().openCluster(haCluster, ha.Options{})
	successor := w.newProcess().openCluster(haCluster, ha.Options{KeepCheckpoints: 1})

	for _, evicted := range []bool{false, true} {
		dispatcher, quitDispatcher := leadRole(w, old.Dispatcher())
		job, _, quitJob := w.startJob(old, dispatcher, "job", "old")
		if evicted { // The old leaders never return, so only the loss can free their locks.
			w.evict(dispatcherPath, dispatcher.Term)
			w.evict(paths.Election(), job.Term)
		} else {
			quitJob()
			quitDispatcher()
		}

		newJob, quitJob := leadRole(w, successor.Job("job"))
		require.NoError(w, newJob.Checkpoints.Add(w.ctx, 3, nil))
		w.eventually("the old leader's checkpoints are trimmed", func() bool {
			return !w.node(paths.Checkpoints().Path+"/"+layout.CheckpointName(1)).Exists &&
				!w.node(paths.Checkpoints().Path+"/"+layout.CheckpointName(2)).Exists
		})
		quitJob()
		newDispatcher, quitDispatcher := leadRole(w, successor.Dispatcher())
		require.NoError(w, newDispatcher.Finish(w.ctx, "job", nil))
		quitDispatcher()
		require.Empty(w, w.keys())
		require.NoError(w, job.Term.Session().Err(), "the old leader's session should live")
	}
}

func finishedJobsLeaveNothing(w *world, jobs int) {
	p := w.newProcess()
	// Its id has the other's as a prefix, and its job has the id of one that finishes.
	neighbour := p.openCluster(haCluster+"2", ha.Options{})
	neighbourDispatcher, _ := leadRole(w, neighbour.Dispatcher())
	neighbourJob, key, _ := w.startJob(neighbour, neighbourDispatcher, "job-1", "neighbour")
	atStart := w.lasting()

	cluster := p.openCluster(haCluster, ha.Options{})
	dispatcher, quit := leadRole(w, cluster.Dispatcher())
	run := func(id string) error {
		if err := dispatcher.Graphs.Put(w.ctx, id, []byte(id)); err != nil {
			return err
		}
		err := cluster.Job(id).Lead(w.ctx, "address", func(ctx context.Context, job *ha.JobLeader) error {
			n, err := job.NextCheckpointID(ctx)
			if err != nil {
				return err
			}
			return job.Checkpoints.Add(ctx, n, []byte(id))
		})
		if err != nil {
			return err
		}
		return dispatcher.Finish(w.ctx, id, nil)
	}
	require.NoError(w, run("first"))
	afterOne := w.lasting()

	const workers = 10
	require.NoError(w, async.ForEach(workers, func(worker int) (err error) {
		for i := worker; i < jobs && err == nil; i += workers {
			err = run(fmt.Sprint("job-", i))
		}
		return err
	}))
	require.Equal(w, afterOne, w.lasting())
	require.False(w, slices.ContainsFunc(w.keys(), func(key string) bool { return strings.HasPrefix(key, haCluster+"/") }))

	quit()
	require.NoError(w, cluster.CloseAndClean(w.ctx))
	require.Equal(w, atStart, w.lasting())
	w.requireJobIntact(neighbour, neighbourJob, key, "neighbour")
}
