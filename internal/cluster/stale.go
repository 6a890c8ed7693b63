package cluster

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/cluster/stale"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// CheckCurrent fails with a [*stale.Error] if the cluster's nodes seem to be an old
// copy. Unlike a store's own check, it weighs a missing file in one store against
// an unnamed file in another. It only reads, and passes a cluster whose removal has begun.
func CheckCurrent(ctx context.Context, s *coord.Session, bucket blob.Bucket, c layout.Cluster) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	if seen, err := inspect(ctx, s, c); err != nil || seen.state != Present {
		return err
	}
	files, err := listFiles(ctx, bucket, c.Dir())
	if err != nil {
		return err
	}
	jobs, err := jobsWithNode(ctx, s, c)
	if err != nil {
		return err
	}
	w := sweeper{session: s, bucket: bucket}
	if err := w.checkJobs(ctx, jobs, c.Stores(), files); err != nil {
		return err
	}
	return w.checkAdditions(ctx, c, files)
}

// CheckJobCurrent is [CheckCurrent] for the stores of one job, at the cost of that job alone.
func CheckJobCurrent(ctx context.Context, s *coord.Session, bucket blob.Bucket, job layout.Job) error {
	files, err := listFiles(ctx, bucket, job.Checkpoints().Prefix, job.Blobs().Prefix)
	if err != nil {
		return err
	}
	return sweeper{session: s, bucket: bucket}.checkJobs(ctx, []layout.Job{job}, nil, files)
}

// filesByDir holds files by the prefix of their store.
type filesByDir map[string][]blob.Info

func listFiles(ctx context.Context, bucket blob.Bucket, dirs ...string) (filesByDir, error) {
	files := filesByDir{}
	for _, dir := range dirs {
		for info, err := range bucket.List(ctx, dir) {
			if err != nil {
				return nil, fmt.Errorf("list the files: %w", err)
			}
			if _, ours := layout.ParseKey(info.Key); ours {
				files[path.Dir(info.Key)] = append(files[path.Dir(info.Key)], info)
			}
		}
	}
	return files, nil
}

func jobsWithNode(ctx context.Context, s *coord.Session, c layout.Cluster) (jobs []layout.Job, _ error) {
	ids, err := s.Children(ctx, c.Jobs())
	for _, id := range ids {
		if job, err := c.Job(id); err == nil {
			jobs = append(jobs, job)
		}
	}
	return jobs, failure.IgnoreNotFound(err)
}

func storesOf(jobs []layout.Job) (stores []layout.Store) {
	for _, job := range jobs {
		stores = append(stores, job.Stores()...)
	}
	return stores
}

// checkJobs looks for conclusive signs in the jobs and in further stores.
func (w sweeper) checkJobs(ctx context.Context, jobs []layout.Job, stores []layout.Store, files filesByDir) error {
	if err := w.checkStores(ctx, append(stores, storesOf(jobs)...), files); err != nil {
		return err
	}
	return async.ForEach(len(jobs), func(i int) error { return w.checkIDs(ctx, jobs[i], files[jobs[i].Checkpoints().Prefix]) })
}

func (w sweeper) checkStores(ctx context.Context, stores []layout.Store, files filesByDir) error {
	unlisted, unnamed := make([][]stale.Pointer, len(stores)), make([][]string, len(stores))
	err := async.ForEach(len(stores), func(i int) (err error) {
		unlisted[i], unnamed[i], err = w.compare(ctx, stores[i], files[stores[i].Prefix])
		return err
	})
	if err != nil {
		return err
	}
	return stale.Check(ctx, w.session, w.bucket, slices.Concat(unlisted...), slices.Concat(unnamed...))
}

// compare returns a store's pointers that lack a file, and its files that lack a pointer.
func (w sweeper) compare(ctx context.Context, at layout.Store, files []blob.Info) (unlisted []stale.Pointer, unnamed []string, _ error) {
	store, err := w.open(at) // It only reads, and so needs no closing.
	if err != nil {
		return nil, nil, err
	}
	entries, err := store.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	pointers := make([]stale.Pointer, len(entries))
	for i, e := range entries {
		pointers[i] = stale.Pointer{Node: format.Store(at.Path).Entry(e.Name), File: e.Key, Ignored: e.Err != nil || e.Marked || e.Key == "", Unchanged: func(ctx context.Context) (bool, error) {
			now, err := store.Peek(ctx, e.Name)
			// A removal deletes an entry's children first, so that it looks corrupt.
			return err == nil && now.Key == e.Key, failure.Ignore(err, coord.ErrNotFound, handlestore.ErrCorrupt)
		}}
	}
	if unlisted, unnamed = stale.Compare(files, pointers); len(unnamed) == 0 {
		return unlisted, nil, nil
	}
	node, err := w.session.Get(ctx, format.Store(at.Path).Identity())
	identity, _ := format.Decode[format.Identity](node.Data) // A store without an id wrote no file.
	// An upload that is under way here is no evidence. A copy of a registration is not ephemeral.
	unnamed = slices.DeleteFunc(stale.WrittenBy(identity.ID, at.Prefix+"/", unnamed), func(key string) bool {
		if len(unlisted) == 0 || node.Children == 0 {
			return false
		}
		_, writerID, _ := format.ParseBlobKey(path.Base(key))
		writer, _ := w.session.Get(ctx, format.Store(at.Path).Identity()+"/"+writerID) // After an error, it counts.
		return writer.Ephemeral
	})
	return unlisted, unnamed, failure.IgnoreNotFound(err)
}
