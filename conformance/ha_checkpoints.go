package conformance

import (
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/layout"
)

// checkpointer is one job, its current leader, and what all of its leaders were told.
type checkpointer struct {
	*world
	options ha.Options
	process *process
	cluster *ha.Cluster
	job     *ha.JobLeader
	quit    func()

	lastID uint64          // the last one given out
	floor  uint64          // the newest checkpoint that was acknowledged or recovered
	tried  map[uint64]bool // checkpoints that may have been stored
}

// inlineCheckpointBytes is above the size of two states in three.
const inlineCheckpointBytes = 32

func checkpointState(id uint64) []byte {
	return fmt.Append(nil, "the state at ", id, strings.Repeat(".", 10*int(id%3)))
}

func newestCheckpointIsRecovered(w *world) {
	c := &checkpointer{world: w, tried: map[uint64]bool{0: true}}
	c.options = ha.Options{KeepCheckpoints: 1 + w.random.IntN(3), InlineBytes: inlineCheckpointBytes * w.random.IntN(2)}
	dispatcher, quit := leadRole(w, w.newProcess().openCluster(haCluster, ha.Options{}).Dispatcher())
	require.NoError(w, dispatcher.Graphs.Put(w.ctx, "job", nil))
	quit()
	c.elect()
	for range 40 {
		switch w.random.IntN(12) {
		case 0, 1:
			c.failOver()
		case 2:
			c.checkpointBesideReader()
		default:
			c.checkpointUnderFault()
		}
	}

	// A leader rightly spares the files of an abandoned session that still lives, so the
	// last term must begin after that has ended.
	if overtaken := c.failOver(); overtaken {
		c.quit()
		c.replaceLeader()
	}
	c.checkTrimmed()
}

// checkTrimmed replaces every checkpoint, and then expects no other node or file.
func (c *checkpointer) checkTrimmed() {
	keep, wantFiles := c.options.KeepCheckpoints, 0
	for range keep {
		require.NoError(c, c.checkpoint(c.ctx))
		if len(checkpointState(c.lastID)) > c.options.InlineBytes {
			wantFiles++
		}
	}
	paths := c.jobLayout().Checkpoints()
	operator, err := handlestore.New(c.observer, handlestore.Bytes(), handlestore.Config{Path: paths.Path, Bucket: c.bucket, Prefix: paths.Prefix})
	require.NoError(c, err)
	c.eventually("only the newest checkpoints and their files are left", func() bool {
		if c.options.InlineBytes > 0 { // Such a cluster leaves what crashes have left to gc.
			require.NoError(c, errorOf(operator.Collect(c.ctx)))
		}
		files := 0
		for _, key := range c.keys() {
			files += strings.Count(key, paths.Prefix)
		}
		return files == wantFiles && c.node(paths.Path).Children == keep+1
	})
	c.checkLatest()
}

// checkpointBesideReader has another process lock the checkpoints, so that trimming must wait.
func (c *checkpointer) checkpointBesideReader() {
	c.step("checkpoint while a reader holds the checkpoints")
	paths := c.jobLayout().Checkpoints()
	reader, err := handlestore.New(c.observer, handlestore.Bytes(), handlestore.Config{Path: paths.Path, Bucket: c.bucket, Prefix: paths.Prefix})
	require.NoError(c, err)
	entries, err := reader.GetAllAndLock(c.ctx)
	require.NoError(c, err)
	c.checkpointUnderFault()
	for _, entry := range entries {
		id, _ := layout.ParseCheckpointName(entry.Name)
		state, err := entry.Value(c.ctx)
		require.NoError(c, err, "a locked checkpoint was trimmed")
		require.Equal(c, checkpointState(id), state)
		require.True(c, c.node(paths.Path+"/"+entry.Name).Exists, "a locked checkpoint was trimmed")
	}
	require.NoError(c, reader.Close())
}

// elect starts a new process, which must recover what its predecessors were promised.
func (c *checkpointer) elect() {
	c.process = c.newProcess()
	c.process.flaky(0.06)
	c.cluster = c.process.openCluster(haCluster, c.options)
	c.job, c.quit = leadRole(c.world, c.cluster.Job("job"))
	c.checkLatest()
}

func (c *checkpointer) checkLatest() {
	latest, err := c.job.Checkpoints.Latest(c.ctx)
	require.NoError(c, err)
	require.GreaterOrEqual(c, latest.ID, c.floor, "a checkpoint was lost")
	require.True(c, c.tried[latest.ID], "checkpoint %d was never added", latest.ID)
	if c.floor = latest.ID; latest.ID > 0 {
		require.Equal(c, checkpointState(latest.ID), latest.State)
	}
}

func (c *checkpointer) checkpoint(ctx context.Context) error {
	id, err := c.job.NextCheckpointID(ctx)
	if err != nil {
		return err
	}
	require.Greater(c, id, c.lastID, "an id was given out again")
	c.lastID, c.tried[id] = id, true
	if err = c.job.Checkpoints.Add(ctx, id, checkpointState(id)); err == nil {
		c.floor = id
	}
	return err
}

// checkpointUnderFault hits one of the requests that taking a checkpoint makes.
func (c *checkpointer) checkpointUnderFault() {
	p := c.process
	// Most checkpoints take one commit, and the rest up to five.
	commit := faults.When{Ops: faults.Commit, Path: "jobs", Skip: c.random.IntN(2) * c.random.IntN(5), Times: 1}
	write := blobfaults.When{Ops: blobfaults.Writes, Skip: c.random.IntN(2), Times: 1}
	kinds := []struct {
		name          string
		giveUp, fatal bool
		inject        func() anyFault
	}{
		{"a failed write", false, false, func() anyFault { return p.counted("fail before", p.Bucket.FailBefore(write)) }},
		{"a write's lost reply", false, false, func() anyFault { return p.counted("fail after", p.Bucket.FailAfter(write)) }},
		{"a late commit", false, false, func() anyFault { return p.Faults.DeliverLate(commit) }},
		{"giving up before a commit", true, false, func() anyFault { return p.Faults.PauseBefore(commit) }},
		{"giving up after a commit", true, false, func() anyFault { return p.Faults.PauseAfter(commit) }},
		{"expiry before a commit", false, true, func() anyFault { return p.Faults.ExpireBefore(commit) }},
		{"expiry after a commit", false, true, func() anyFault { return p.Faults.ExpireAfter(commit) }},
	}
	kind := kinds[c.random.IntN(len(kinds))]
	c.step("checkpoint with %s, skipping %d commits or %d writes", kind.name, commit.Skip, write.Skip)
	injected := kind.inject()
	ctx, giveUp := context.WithCancel(c.ctx)
	defer giveUp()
	var err error
	done := c.spawn(func() { err = c.checkpoint(ctx) })
	select {
	case <-injected.Reached():
		if kind.giveUp {
			giveUp()
		}
	case <-done:
	}
	await(c.world, done, "the checkpoint")
	injected.Release()

	switch fired := injected.Fired() > 0; {
	case fired && kind.fatal:
		p.expire() // Another fault may have taken the request first.
		await(c.world, c.job.Term.Context().Done(), "the end of the term")
		c.replaceLeader()
	case !fired:
		require.NoError(c, err)
	case c.random.IntN(2) == 0:
		c.checkLatest()
	}
}

func (c *checkpointer) failOver() (overtaken bool) {
	switch c.random.IntN(4) {
	case 0:
		c.step("the leader resigns")
		c.quit()
	case 1:
		c.step("the leader crashes")
		c.process.crash()
	case 2:
		c.step("the leader is evicted")
		c.evict(c.jobLayout().Election(), c.job.Term)
	case 3:
		c.overtakeLeader()
		return true
	}
	c.replaceLeader()
	return false
}

// overtakeLeader lets a dead leader's commit arrive after its successor's checkpoint.
func (c *checkpointer) overtakeLeader() {
	commit := faults.When{Ops: faults.Commit, Path: "jobs", Skip: c.random.IntN(4), Times: 1}
	c.step("the leader abandons its session at commit %d, and is evicted", commit.Skip+1)
	late := c.process.Faults.AbandonSession(commit)
	for late.Fired() == 0 {
		if err := c.checkpoint(c.ctx); late.Fired() == 0 {
			require.NoError(c, err)
		}
	}
	await(c.world, c.job.Term.Context().Done(), "the end of the term")
	c.evict(c.jobLayout().Election(), c.job.Term)
	c.replaceLeader()
	require.NoError(c, c.checkpoint(c.ctx))
	late.Release()
	c.checkLatest()
}

// replaceLeader also lets the old leader go on, as if it had only been paused.
func (c *checkpointer) replaceLeader() {
	old, oldCluster, quit := c.job, c.cluster, c.quit
	c.elect()
	require.Greater(c, c.job.Term.Token(), old.Term.Token())
	// It may have an id in reserve, which no other leader may get.
	if id, err := old.NextCheckpointID(c.ctx); err == nil {
		require.Greater(c, id, c.lastID, "an id was given out again")
		c.lastID = id
	}
	require.Error(c, errorOf(old.NextCheckpointID(c.ctx)))
	require.Error(c, old.Checkpoints.Add(c.ctx, c.lastID+100, nil))
	quit()
	_ = oldCluster.Close() // It may have crashed.
}

// anyFault is what the coordinator's and the bucket's faults have in common.
type anyFault interface {
	Reached() <-chan struct{}
	Fired() int
	Release()
}
