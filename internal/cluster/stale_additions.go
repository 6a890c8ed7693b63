package cluster

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/cluster/stale"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// checkAdditions looks for what an original has added since the copy was made, when
// it has deleted nothing. Unusual crashes can leave the same, so the error is marked
// as inconclusive.
func (w sweeper) checkAdditions(ctx context.Context, c layout.Cluster, files filesByDir) error {
	withNode, nodesErr := w.session.Children(ctx, c.Jobs())
	withGraph, graphsErr := w.session.Children(ctx, c.Graphs().Path)
	if err := cmp.Or(failure.IgnoreNotFound(nodesErr), failure.IgnoreNotFound(graphsErr)); err != nil {
		return err
	}
	var jobs []layout.Job
	for _, id := range withGraph {
		if job, err := c.Job(id); err == nil && len(files[job.Checkpoints().Prefix]) > 0 {
			jobs = append(jobs, job)
		}
	}
	err := async.ForEach(len(jobs), func(i int) error { return w.checkCheckpoints(ctx, jobs[i], files[jobs[i].Checkpoints().Prefix]) })
	if err != nil {
		return err
	}
	return w.checkJobsKnown(ctx, c, newestOfOtherJobs(files, slices.Concat(withNode, withGraph)))
}

// planCollect is for a store that is only read, and so needs no closing. Damage is no evidence.
func (w sweeper) planCollect(ctx context.Context, at layout.Store) (found handlestore.Collection, sound bool, _ error) {
	store, err := w.open(at)
	if err == nil {
		found, err = store.PlanCollect(ctx)
	}
	return found, err == nil, failure.Ignore(err, handlestore.ErrCorrupt, handlestore.ErrStale)
}

// checkCheckpoints relies on each checkpoint's file being written under a new id. So
// no more files can follow the newest checkpoint's than ids have followed its id. Only
// a file that continues its writer's sequence counts, since a leader that crashes in
// its first add may have used any id.
func (w sweeper) checkCheckpoints(ctx context.Context, job layout.Job, files []blob.Info) error {
	at := job.Checkpoints()
	names, err := w.session.Children(ctx, at.Path)
	if failure.IgnoreNotFound(err) != nil {
		return err
	}
	if len(names) == 0 {
		return w.checkSoleRoot(ctx, job.Cluster(), files[0], func(handlestore.Collection) string {
			return fmt.Sprintf("%q is a checkpoint of a job that has none here", files[0].Key)
		})
	}
	newestID := NewestCheckpoint(names)
	node, err := w.session.Get(ctx, format.Store(at.Path).Entry(layout.CheckpointName(newestID)))
	handle, _ := format.Decode[format.Handle](node.Data)
	i := slices.IndexFunc(files, func(f blob.Info) bool { return path.Base(f.Key) == handle.Key })
	if i < 0 {
		return failure.IgnoreNotFound(err)
	}
	following := filesFollowing(files[i], files)
	if len(following) == 0 {
		return nil
	}
	// The orphans come first: their writers have gone, so the counter covers them.
	found, _, err := w.planCollect(ctx, at)
	if err != nil {
		return err
	}
	node, err = w.session.Get(ctx, job.Counter())
	counter, _ := format.Decode[format.Counter](node.Data)
	newer := slices.DeleteFunc(found.Orphans, func(f blob.Info) bool { return !following[f.Key] })
	// A job that makes up its own ids has no counter to go by.
	if counter.Last < newestID || uint64(len(newer)) <= counter.Last-newestID {
		return failure.IgnoreNotFound(err)
	}
	return &stale.Error{Inconclusive: true, Seen: fmt.Sprintf("nothing points to %q, and job %q has given out no id for it", newer[len(newer)-1].Key, job.ID())}
}

// filesFollowing returns the keys of the files that were written after first, and
// directly after another of their writer's files.
func filesFollowing(first blob.Info, files []blob.Info) map[string]bool {
	modified := make(map[string]time.Time, len(files))
	for _, f := range files {
		modified[f.Key] = f.ModTime
	}
	following := map[string]bool{}
	// The keys give the order within a writer, since a storage's clock can be coarse.
	follow := func(key string) {
		for key = format.NextBlobKey(key); !following[key]; key = format.NextBlobKey(key) {
			if _, exists := modified[key]; !exists {
				return
			}
			following[key] = true
		}
	}
	follow(first.Key)
	for _, f := range files {
		if f.ModTime.After(first.ModTime) {
			follow(f.Key)
		}
	}
	return following
}

// checkJobsKnown looks for a job that was submitted after the copy was made: an
// orphaned graph, and a file that is no older of a job that has no node here.
func (w sweeper) checkJobsKnown(ctx context.Context, c layout.Cluster, unknown blob.Info) error {
	if unknown.Key == "" {
		return nil
	}
	return w.checkSoleRoot(ctx, c, unknown, func(graphs handlestore.Collection) string {
		i := slices.IndexFunc(graphs.Orphans, func(graph blob.Info) bool { return !graph.ModTime.After(unknown.ModTime) })
		if i < 0 {
			return ""
		}
		return fmt.Sprintf("nothing points to the graph %q, and %q belongs to a job that has no node", graphs.Orphans[i].Key, unknown.Key)
	})
}

// checkSoleRoot fails with what evidence says of a file that has no store here, unless
// that is "", or the file has gone, or a cluster under another root may have written it.
func (w sweeper) checkSoleRoot(ctx context.Context, c layout.Cluster, file blob.Info, evidence func(graphs handlestore.Collection) string) error {
	graphs, sound, err := w.planCollect(ctx, c.Graphs())
	seen := evidence(graphs)
	if !sound || len(graphs.Foreign) > 0 || seen == "" {
		return err
	}
	if _, err := w.bucket.Stat(ctx, file.Key); err != nil {
		return failure.Ignore(err, blob.ErrNotFound) // The job was removed after the listing.
	}
	return &stale.Error{Inconclusive: true, Seen: seen}
}

// newestOfOtherJobs returns the zero Info if every file is of one of the jobs, or of none.
func newestOfOtherJobs(files filesByDir, jobs []string) (newest blob.Info) {
	known := map[string]bool{"": true}
	for _, id := range jobs {
		known[id] = true
	}
	for _, inDir := range files {
		for _, info := range inDir {
			if f, _ := layout.ParseKey(info.Key); !known[f.Job] && !info.ModTime.Before(newest.ModTime) {
				newest = info
			}
		}
	}
	return newest
}
