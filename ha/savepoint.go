package ha

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/savepoint"
)

// stateFile is the data file of a savepoint that holds a checkpoint's state.
const stateFile = "state"

// Savepoint copies the newest checkpoint into a new savepoint below target, as its
// data file "state". It fails with [coord.ErrNotFound] if there is no checkpoint.
// The savepoint is yours: it depends on nothing in the cluster, and no cleanup
// touches it.
func (j *JobLeader) Savepoint(ctx context.Context, savepoints *savepoint.Store, target string) (saved *savepoint.Savepoint, err error) {
	defer describe(&err, "take a savepoint")
	if savepoints == nil {
		return nil, fmt.Errorf("%w store: it is nil", coord.ErrInvalid)
	}
	id, err := j.Checkpoints.withNewest(ctx, func(id uint64, entry handlestore.Entry[[]byte]) (err error) {
		saved, err = savepoints.Write(ctx, target, savepoint.Contents{
			JobID:        j.ID,
			CheckpointID: id,
			Files:        map[string]savepoint.Source{stateFile: entry.Open},
		})
		return err
	})
	if err == nil && id == 0 {
		err = fmt.Errorf("%w: the job has no checkpoint yet", coord.ErrNotFound)
	}
	return saved, err
}

// Restore starts the job from a savepoint, which may be another job's or cluster's:
// it copies the data file "state" into a first checkpoint, whose id is above the
// savepoint's. If the job has a checkpoint already, it does nothing. So call it at
// the start of every term, before [Checkpoints.Latest]: a failover will not go back
// to the savepoint.
func (j *JobLeader) Restore(ctx context.Context, from *savepoint.Savepoint) (err error) {
	defer describe(&err, "restore a savepoint")
	if from == nil {
		return fmt.Errorf("%w savepoint: it is nil", coord.ErrInvalid)
	}
	if err := j.Checkpoints.catchUp(ctx); err != nil || j.Checkpoints.index.newest() > 0 {
		return err
	}
	state, err := from.Get(ctx, stateFile)
	if err != nil {
		return err
	}
	defer state.Close()
	id, err := j.Checkpoints.counter.next(ctx, from.CheckpointID)
	if err != nil {
		return err
	}
	return j.Checkpoints.AddFrom(ctx, id, state)
}
