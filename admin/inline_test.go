package admin_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/admin"
	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/ha"
)

const largeState = "over the limit"

// runInline gives the job "etl" of the cluster "c" an inline graph, and a checkpoint for each state.
func (w *world) runInline(states ...string) {
	cluster, err := ha.Open(w.ctx, w.client, w.bucket, "c", ha.Options{InlineBytes: 8})
	require.NoError(w, err)
	require.NoError(w, cluster.Dispatcher().Lead(w.ctx, "dispatcher:1", func(ctx context.Context, d *ha.DispatcherLeader) error {
		return d.Graphs.Put(ctx, "etl", []byte("graph"))
	}))
	require.NoError(w, cluster.Job("etl").Lead(w.ctx, "job:1", func(ctx context.Context, j *ha.JobLeader) error {
		for _, state := range states {
			id, err := j.NextCheckpointID(ctx)
			require.NoError(w, err)
			require.NoError(w, j.Checkpoints.Add(ctx, id, []byte(state)))
		}
		return nil
	}))
	require.NoError(w, cluster.Close())
}

func TestAnInlineEntryNeedsNoFile(t *testing.T) {
	w := newWorld(t)
	w.runInline("", "abc")
	job := w.status("c").Jobs[0]
	assert.Equal(t, &admin.Entry{Name: "etl", Node: "/c/jobgraphs/etl", Size: 5, Holders: []string{}}, job.Graph)
	for _, options := range []admin.CheckOptions{{}, checksums} {
		report, err := w.Check(w.ctx, "c", options)
		require.NoError(t, err)
		assert.Empty(t, report.Findings)
		assert.Equal(t, 3, report.PointerCount)
	}
	assert.Zero(t, w.blobFaults.Count(blobfaults.Get))
	assert.True(t, w.gc("c").Empty())
}

func TestTheCleanOfInlineCheckpointsNamesTheNewest(t *testing.T) {
	w := newWorld(t)
	w.runInline("a", "b")
	plan := w.clean("c")
	require.Len(t, plan.Checkpoints, 1)
	assert.EqualValues(t, 2, plan.Checkpoints[0].ID)
	assert.Empty(t, plan.Notes)
	assert.Empty(t, w.snapshot())
}

func TestADamagedInlineValueIsFoundWithoutVerify(t *testing.T) {
	w := newWorld(t)
	w.runInline("abc")
	entry := w.status("c").Jobs[0].Checkpoints[0]
	node, err := w.session.Get(w.ctx, entry.Node)
	require.NoError(t, err)
	w.commit(coord.Set(entry.Node, bytes.Replace(node.Data, []byte("YWJj"), []byte("YWJk"), 1), coord.AnyVersion))
	findings, recoverable := w.findings("c")
	assert.Equal(t, []string{"unreadable-handle " + entry.Node}, findings)
	assert.False(t, recoverable)
}

func TestGCBesideInlineEntries(t *testing.T) {
	w := newWorld(t)
	w.runInline(largeState)
	orphan := w.status("c").Jobs[0].Checkpoints[0].File
	w.runInline("a", "b")
	w.put(orphan, []byte(largeState)) // as if its deletion had failed
	marked := w.status("c").Jobs[0].Checkpoints[0].Node
	w.deleteTree(marked + "/locks")
	w.requireFindings("c", "half-removed "+marked, "orphan "+orphan)
	before := w.snapshot()
	w.gc("c")
	assert.Equal(t, without(before, marked, orphan), w.snapshot())
}

func TestInlineEntriesDoNotHideAWrongStorage(t *testing.T) {
	w := newWorld(t)
	w.runInline(largeState)
	file := w.status("c").Jobs[0].Checkpoints[0].File
	w.deleteFile(file)
	w.put(strings.Replace(file, "/etl/", "/other/", 1), nil)
	report, err := w.Check(w.ctx, "c", admin.CheckOptions{})
	require.NoError(t, err)
	assert.Contains(t, report.Findings[0].Remedy, "make sure that the storage is the right one")
}

func TestAnOldCopyWithOnlyInlineEntriesIsRefused(t *testing.T) {
	w := newWorld(t)
	w.runInline("a", "b")
	old := w.copyTree()
	w.runInline(largeState)
	_, err := old.PlanGC(w.ctx, "c", 0)
	require.ErrorIs(t, err, admin.ErrRefused)
	_, err = old.PlanClean(w.ctx, "c")
	require.ErrorIs(t, err, admin.ErrRefused)
	findings, _ := old.findings("c")
	assert.Contains(t, findings, "stale-tree")
}
