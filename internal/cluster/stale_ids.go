package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/cluster/stale"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// checkIDs looks for a checkpoint's file whose key has an id that the job has not given out.
// No crash leaves one, since an id is stored before it is used. It is the sign of a copy
// whose checkpoints are inline, and so can miss no file.
func (w sweeper) checkIDs(ctx context.Context, job layout.Job, files []blob.Info) error {
	var highest uint64
	for _, f := range files {
		highest = max(highest, format.LeastCheckpointID(f.Key))
	}
	if highest == 0 {
		return nil
	}
	if err := w.session.Sync(ctx); err != nil { // The counter must be no older than the listing.
		return err
	}
	node, err := w.session.Get(ctx, job.Counter())
	counter, damage := format.Decode[format.Counter](node.Data)
	if damage != nil || highest <= counter.Last {
		return failure.IgnoreNotFound(err)
	}
	// A job that makes up its own ids has no counter to go by.
	names, err := w.session.Children(ctx, job.Checkpoints().Path)
	if err != nil || NewestCheckpoint(names) > counter.Last {
		return failure.IgnoreNotFound(err)
	}
	// The store's id is read after the counter, so a job that was submitted again owns no old file.
	_, unnamed, err := w.compare(ctx, job.Checkpoints(), files)
	unnamed = slices.DeleteFunc(unnamed, func(key string) bool { return format.LeastCheckpointID(key) <= counter.Last })
	if err != nil || len(unnamed) == 0 {
		return err
	}
	key := slices.Min(unnamed)
	return &stale.Error{Seen: fmt.Sprintf("%q is of checkpoint %d, and job %q has given out no id above %d", key, format.LeastCheckpointID(key), job.ID(), counter.Last)}
}

// NewestCheckpoint returns the highest id among the names of a store's nodes, or 0.
func NewestCheckpoint(names []string) (newest uint64) {
	for _, name := range names {
		id, _ := layout.ParseCheckpointName(name)
		newest = max(newest, id)
	}
	return newest
}
