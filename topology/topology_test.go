package topology_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/topology"
)

var clicks = topology.Stream{Name: "clicks", Partitioning: "hash", KeyFinder: "user.id"}

func TestDefineTasksGrowsAndShrinksButSparesOwners(t *testing.T) {
	inCluster(t, func(c *cluster) {
		require.NoError(c, c.DefineTasks(c.ctx, 1))
		claim := c.claim(c.join(c.process, "a"))
		for _, count := range []int{100, 100, 3} {
			require.NoError(c, c.DefineTasks(c.ctx, count))
			tasks := c.view().Tasks
			require.Len(c, tasks, count)
			assert.Equal(c, count-1, tasks[count-1].Partition)
		}
		require.ErrorIs(c, c.DefineTasks(c.ctx, 0), coord.ErrNotEmpty)
		require.NoError(c, claim.Release(c.ctx))
		require.NoError(c, c.DefineTasks(c.ctx, 0))
		assert.Empty(c, c.view().Tasks)
	})
}

func TestStreamsAreSharedAndGoWithTheirLastUser(t *testing.T) {
	inCluster(t, func(c *cluster) {
		for _, app := range []string{"b", "a", "a"} {
			require.NoError(c, c.UseStream(c.ctx, app, clicks))
		}
		other := clicks
		other.KeyFinder = "page"
		err := c.UseStream(c.ctx, "c", other)
		require.ErrorIs(c, err, topology.ErrStreamConflict)
		assert.Contains(c, err.Error(), `key finder "user.id"`)
		assert.Equal(c, []topology.StreamView{{Stream: clicks, Apps: []string{"a", "b"}}}, c.view().Streams)

		require.NoError(c, c.RemoveApp(c.ctx, "a"))
		assert.Equal(c, []string{"b"}, c.view().Streams[0].Apps)
		require.NoError(c, c.RemoveApp(c.ctx, "b"))
		require.NoError(c, c.UseStream(c.ctx, "c", other))
	})
}

func TestStreamMadeAnewDuringAUseIsAConflict(t *testing.T) {
	inCluster(t, func(c *cluster) {
		require.NoError(c, c.UseStream(c.ctx, "a", clicks))
		p := c.newProcess()
		read := p.faults.PauseAfter(faults.When{Ops: faults.Get, Path: "/clicks", Times: 1})
		result := make(chan error)
		go func() { result <- p.UseStream(c.ctx, "late", clicks) }()
		<-read.Reached()
		require.NoError(c, c.RemoveApp(c.ctx, "a"))
		require.NoError(c, c.UseStream(c.ctx, "b", topology.Stream{Name: "clicks"}))
		read.Release()
		require.ErrorIs(c, <-result, topology.ErrStreamConflict)
		assert.Equal(c, []string{"b"}, c.view().Streams[0].Apps)
	})
}

func TestBadInputAndDeposedWritersChangeNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		empty := c.view()
		assert.Zero(c, c.faults.Count(faults.Commit|faults.Receipt), "a view writes nothing")
		require.ErrorIs(c, c.DefineTasks(c.ctx, -1), coord.ErrInvalid)
		require.ErrorIs(c, c.DefineTasks(c.ctx, topology.MaxTasks+1), coord.ErrTooLarge)
		require.ErrorIs(c, c.PublishApp(c.ctx, topology.App{Name: "a/b", URI: "x"}), coord.ErrInvalid)
		require.ErrorIs(c, c.PublishApp(c.ctx, topology.App{Name: "a"}), coord.ErrInvalid)
		require.ErrorIs(c, c.PublishApp(c.ctx, topology.App{Name: "a", URI: "\xff"}), coord.ErrInvalid)
		require.ErrorIs(c, c.PublishApp(c.ctx, topology.App{Name: "a", URI: strings.Repeat("x", 9000)}), coord.ErrTooLarge)
		require.ErrorIs(c, c.UseStream(c.ctx, "", clicks), coord.ErrInvalid)

		deposed := c.newProcess(coord.Guard("/gone"))
		require.ErrorIs(c, deposed.DefineTasks(c.ctx, 1), coord.ErrFenced)
		require.ErrorIs(c, deposed.PublishApp(c.ctx, topology.App{Name: "a", URI: "x"}), coord.ErrFenced)
		assert.Equal(c, empty, c.view())
	})
}

func TestWatchReachesEachStateWithFewReads(t *testing.T) {
	inCluster(t, func(c *cluster) {
		watcher := c.newProcess()
		var seen topology.View
		go func() {
			for view, err := range watcher.Watch(c.ctx) {
				if err == nil {
					seen = view
				}
			}
		}()
		var node *topology.Node
		for _, change := range []func() error{
			func() error { return nil },
			func() error { return c.DefineTasks(c.ctx, 50) },
			func() error { node = c.join(c.process, "a"); return nil },
			func() error { return c.claim(node).Release(c.ctx) },
			func() error { c.claim(node); return nil },
			func() error { return c.PublishApp(c.ctx, topology.App{Name: "app", URI: "s3://v1"}) },
			func() error { return c.PublishApp(c.ctx, topology.App{Name: "app", URI: "s3://v2"}) },
			func() error { return c.UseStream(c.ctx, "app", clicks) },
			func() error { return c.UseStream(c.ctx, "other", clicks) },
			func() error { return c.RemoveApp(c.ctx, "other") },
			func() error { return c.commit(coord.Set("/s4/apps/app", []byte("junk"), coord.AnyVersion)) },
		} {
			require.NoError(c, change())
			want := c.view()
			assert.Equal(c, want, seen)
		}
		assert.Equal(c, []string{"/s4/apps/app"}, seen.Unreadable)

		before := watcher.faults.Count(faults.Reads)
		require.NoError(c, node.SetState(c.ctx, topology.Stopped))
		synctest.Wait()
		assert.Equal(c, 1, watcher.faults.Count(faults.Reads)-before)
	})
}

// The fixture stands for what users have stored. Never change it.
func TestFormat1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/format-1.json")
	require.NoError(t, err)
	var stored map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &stored))
	inCluster(t, func(c *cluster) {
		for _, path := range slices.Sorted(maps.Keys(stored)) {
			require.NoError(c, c.session.EnsurePath(c.ctx, path))
			require.NoError(c, c.commit(coord.Set(path, stored[path], 0)))
		}
		view := c.view()
		owner := topology.Identity{ID: "n1", Host: "n1:7000"}
		assert.Equal(c, topology.View{
			Tasks:   []topology.TaskView{{Task: topology.Task{ID: "Task-0"}, Token: view.Tasks[0].Token, Owner: owner}},
			Nodes:   []topology.NodeView{{Identity: owner, State: topology.Processing}},
			Apps:    []topology.App{{Name: "counter", URI: "s3://apps/counter.zip"}},
			Streams: []topology.StreamView{{Stream: clicks, Apps: []string{"counter"}}},
		}, view)
	})
}
