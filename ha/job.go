package ha

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/election"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/layout"
)

// Job is the role of running one job.
//
// Its [Role.Lead] fails with [ErrNoJob], and leaves no node, if the job has no graph
// or has a result; the latter also matches [ErrFinished]. That is also how Lead ends
// for the leader and the standbys of a job that is finished or removed under them. It
// fails with [coord.ErrTooLarge] if the [Cluster] has no room for another job.
type Job struct {
	Role[*JobLeader]
	layout layout.Job
}

// Job returns the job called id, which need not exist yet.
func (c *Cluster) Job(id string) *Job {
	paths, err := c.layout.Job(id)
	j := &Job{layout: paths}
	j.Role = Role[*JobLeader]{
		cluster: c, path: paths.Election(), err: err,
		guards: []coord.Op{coord.Guard(paths.Graph())},
		admit: func(ctx context.Context, session *coord.Session) error {
			if err := session.Sync(ctx); err != nil {
				return err
			}
			return j.checkRunnable(ctx, session)
		},
		serve: j.serveLeader,
	}
	return j
}

func (j *Job) checkRunnable(ctx context.Context, session *coord.Session) error {
	err := async.All(
		func() error { return checkUnfinished(ctx, session, j.layout) },
		func() error {
			_, err := j.cluster.peek(ctx, session, j.cluster.layout.Graphs(), j.layout.ID())
			if errors.Is(err, handlestore.ErrCorrupt) {
				return nil // The leader is told if it asks for the graph.
			}
			return err
		})
	switch {
	case errors.Is(err, ErrFinished):
		return fmt.Errorf("lead %q: %w: %w", j.layout.ID(), ErrNoJob, err)
	case errors.Is(err, coord.ErrNotFound):
		return fmt.Errorf("lead %q: %w: it has no graph", j.layout.ID(), ErrNoJob)
	}
	return err
}

// Result is the record that a job has finished.
type Result struct {
	// Data is what [DispatcherLeader.Finish] was given.
	Data []byte
	// Finished is the time by the dispatcher's clock.
	Finished time.Time
	// Dirty means that the job's cleanup is not done yet.
	Dirty bool
}

// Result returns the job's result, or fails with [coord.ErrNotFound]. Without
// [Options.KeepResults], a job has one only during its cleanup.
func (j *Job) Result(ctx context.Context) (result Result, err error) {
	defer describe(&err, "read result")
	if j.err != nil {
		return result, j.err
	}
	err = j.cluster.read(ctx, func(session *coord.Session) error {
		stored, err := cluster.ReadResult(ctx, session, j.layout)
		result = Result{Data: stored.Data, Finished: stored.Finished, Dirty: stored.Dirty()}
		return err
	})
	return result, err
}

// JobLeader is what a job's leader can do during its term. It is safe for
// concurrent use.
type JobLeader struct {
	// ID is the job's id.
	ID          string
	Term        *election.Term
	Checkpoints *Checkpoints

	leader *leadership
	layout layout.Job
}

func (j *Job) serveLeader(ctx context.Context, l *leadership, lead func(context.Context, *JobLeader) error) error {
	room := l.cluster.room.newShare()
	context.AfterFunc(l.background.Context(), room.close) // The locks go with the term.
	locksAll, err := room.reserveForJob(j.layout, l.cluster.options.KeepCheckpoints)
	if err != nil {
		return fmt.Errorf("lead %q: %w", j.layout.ID(), err)
	}
	checkpoints, err := newCheckpoints(l, j.layout, locksAll)
	if err != nil {
		return err
	}
	err = async.All(
		func() error { return j.checkRunnable(ctx, l.session) },
		func() error { return checkpoints.list(ctx) })
	if err != nil {
		return err
	}
	return lead(ctx, &JobLeader{
		ID: j.layout.ID(), Term: l.term, Checkpoints: checkpoints,
		leader: l, layout: j.layout,
	})
}

// Graph returns the job's graph as the dispatcher last put it.
func (j *JobLeader) Graph(ctx context.Context) (_ []byte, err error) {
	defer describe(&err, "get graph")
	l := j.leader
	if err := l.commit(ctx); err != nil {
		return nil, err
	}
	return readValue(ctx, func() (handlestore.Entry[[]byte], error) {
		return l.cluster.peek(ctx, l.session, l.cluster.layout.Graphs(), j.ID)
	})
}

// NextCheckpointID returns an id above all that any leader of the job has been given
// or has stored. The first is 1. A failure can leave a gap.
//
// It sends no request if [Checkpoints.Add] has reserved the id. So a leader that has
// not yet learned of the end of its term can get one more id, which no other leader
// gets, and under which it can store nothing.
func (j *JobLeader) NextCheckpointID(ctx context.Context) (_ uint64, err error) {
	defer describe(&err, "next checkpoint id")
	if err := j.Checkpoints.catchUp(ctx); err != nil {
		return 0, err
	}
	return j.Checkpoints.counter.next(ctx, j.Checkpoints.index.newest())
}
