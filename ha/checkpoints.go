package ha

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// Checkpoints is a job's store of completed checkpoints. Those that the leader adds
// or reads stay locked until they are trimmed or its term ends. In a process that is
// short of room for locks, only the newest 16 do.
type Checkpoints struct {
	leader  *leadership
	job     layout.Job
	store   *store
	index   *index
	counter counter
	trimmer *retriedTask
	locks   async.KeyedMutex[uint64] // by id
	// locksAll is false if the session has room to lock only the newest checkpoints.
	locksAll bool
	// added is set once this term has stored a checkpoint. Until then, none is
	// known to be good and none is trimmed.
	added atomic.Bool
	// unchecked is the newest checkpoint of an earlier term, until the tree has been
	// checked for being an old copy. Then it is 0.
	unchecked atomic.Uint64

	adding async.Mutex
	// unsettled is the id of an add of unknown outcome, which the index may lack, or 0.
	unsettled atomic.Uint64
}

// Checkpoint is a job's state at one moment.
type Checkpoint struct {
	// ID is 0 if the job has no checkpoint.
	ID    uint64
	State []byte
}

func newCheckpoints(l *leadership, job layout.Job, locksAll bool) (*Checkpoints, error) {
	c := &Checkpoints{leader: l, job: job, locksAll: locksAll, index: newIndex(), counter: counter{leader: l, path: job.Counter()}}
	var err error
	if c.store, err = l.open(job.Checkpoints()); err != nil {
		return nil, err
	}
	if err := l.atEnd(func() { c.trimLast(); l.release(c.store) }); err != nil {
		return nil, err
	}
	// If this fails, the next leader skips an id.
	if err := l.atEnd(func() { _ = c.counter.close(l.term.Context()) }); err != nil {
		return nil, err
	}
	c.trimmer = l.newRetriedTask("trim checkpoints", c.trim)
	return c, nil
}

// list adds the stored checkpoints to the index.
func (c *Checkpoints) list(ctx context.Context) error {
	names, err := c.leader.session.Children(ctx, c.job.Checkpoints().Path)
	var ids []uint64
	for _, name := range names {
		if id, ok := layout.ParseCheckpointName(name); ok && id > 0 {
			ids = append(ids, id)
		}
	}
	c.index.add(ids...)
	return failure.IgnoreNotFound(err)
}

// catchUp learns what became of an add whose caller gave up.
func (c *Checkpoints) catchUp(ctx context.Context) error {
	if c.unsettled.Load() == 0 {
		return nil
	}
	if err := c.adding.Lock(ctx); err != nil {
		return err
	}
	defer c.adding.Unlock()
	return c.catchUpLocked(ctx)
}

func (c *Checkpoints) catchUpLocked(ctx context.Context) error {
	id, before := c.unsettled.Load(), c.index.newest()
	if id == 0 {
		return nil
	}
	if err := c.leader.session.Settle(ctx); err != nil {
		return err
	}
	if err := c.list(ctx); err != nil {
		return err
	}
	if c.index.newest() == id {
		c.noteAdded(before)
	}
	c.unsettled.Store(0)
	return nil
}

// noteAdded lets trimming begin. Before is the checkpoint that was the newest.
func (c *Checkpoints) noteAdded(before uint64) {
	if !c.added.Load() {
		c.unchecked.Store(before)
		c.added.Store(true)
		c.leader.collectSoon(c.store)
	}
}

// Add stores a checkpoint, durably, under an id from [JobLeader.NextCheckpointID]. It
// fails with [ErrSuperseded] unless id is above that of the newest checkpoint.
//
// It also trims the job to its newest [Options.KeepCheckpoints], among which it does
// not count one that was found corrupt. As a rule that takes no further commit, and the
// file is deleted in the background. If trimming fails or takes over three seconds,
// Add still succeeds, and trimming goes on in the background until it works.
func (c *Checkpoints) Add(ctx context.Context, id uint64, state []byte) (err error) {
	defer describe(&err, "add checkpoint")
	return c.add(ctx, id, func(ctx context.Context, name string) (handlestore.Version, error) {
		return c.store.AddAndLock(ctx, name, state)
	})
}

// AddFrom is [Checkpoints.Add] for a state of any size.
func (c *Checkpoints) AddFrom(ctx context.Context, id uint64, state io.Reader) (err error) {
	defer describe(&err, "add checkpoint")
	return c.add(ctx, id, func(ctx context.Context, name string) (handlestore.Version, error) {
		return c.store.AddAndLockFrom(ctx, name, state)
	})
}

func (c *Checkpoints) add(ctx context.Context, id uint64, write func(ctx context.Context, name string) (handlestore.Version, error)) error {
	if id == 0 {
		return fmt.Errorf("%w id: ids start at 1", coord.ErrInvalid)
	}
	if err := c.adding.Lock(ctx); err != nil {
		return err
	}
	defer c.adding.Unlock()
	if err := c.catchUpLocked(ctx); err != nil {
		return err
	}
	newest := c.index.newest()
	if id <= newest {
		return fmt.Errorf("%w: %d is not above the newest id, %d", ErrSuperseded, id, newest)
	}
	rotating, endRotation := c.rotate(ctx, id)
	_, err := write(rotating, layout.CheckpointName(id))
	if err == nil {
		c.index.add(id)
		c.noteAdded(newest)
	} else if errors.Is(err, coord.ErrOutcomeUnknown) {
		c.unsettled.Store(id)
		c.trimmer.schedule()
	}
	if endRotation(); err != nil {
		return err
	}
	c.releaseOlder(ctx)
	if len(c.surplus()) > 0 {
		c.trimmer.try(ctx, trimWait)
	}
	return nil
}

// releaseOlder keeps the job within the room that it has reserved. Only its leader
// trims, so the older checkpoints that it keeps need no lock.
func (c *Checkpoints) releaseOlder(ctx context.Context) {
	if c.locksAll {
		return
	}
	// Those beyond keep are the trimmer's.
	newestSurplus := slices.Max(append(c.surplus(), 0))
	older := c.index.surplus(mostCheckpointsLocked)
	older = slices.DeleteFunc(older, func(id uint64) bool { return id <= newestSurplus })
	// A release that fails is finished in the background.
	_ = async.ForEach(len(older), func(i int) error { return c.store.Release(ctx, layout.CheckpointName(older[i])) })
}
