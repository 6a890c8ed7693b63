package ha_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/layout"
	"github.com/holdfast/holdfast/savepoint"
)

// The fixture is a closed cluster as format 1 stores it. Never change it.
func TestOpensAClusterOfFormat1(t *testing.T) {
	var stored struct{ Nodes, Files map[string]string }
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/cluster-v1.json")), &stored))
	onSite(t, func(s *site) {
		for _, path := range slices.Sorted(maps.Keys(stored.Nodes)) {
			s.commit(coord.Create(path, []byte(stored.Nodes[path])))
		}
		for key, content := range stored.Files {
			require.NoError(s, s.bucket.Put(s.ctx, key, strings.NewReader(content)))
			_, traced := layout.ParseKey(key)
			assert.Equal(s, strings.HasPrefix(key, "c/"), traced, key)
		}

		p := s.newProcess(ha.Options{})
		assert.Equal(s, "done", string(must(p.Job("finished").Result(s.ctx)).Data))
		assert.True(s, must(p.Job("dirty").Result(s.ctx)).Dirty)
		d, _ := p.dispatch()
		assert.False(s, must(p.Job("dirty").Result(s.ctx)).Dirty)
		assert.Empty(s, s.keys("c/completedCheckpoint/dirty"))
		assert.Equal(s, []ha.Graph{{Job: "Running", Data: []byte("graph of Running")}}, must(d.Graphs.Recover(s.ctx)))
		assert.Equal(s, "abc", readAll(p.OpenBlob(s.ctx, digestOfABC)))
		assert.Equal(s, "abc", readAll(p.OpenBlob(s.ctx, "Running/"+digestOfABC)))

		job, _ := lead(s, p.Job("Running"))
		assert.Equal(s, ha.Checkpoint{ID: 3, State: []byte("three")}, must(job.Checkpoints.Latest(s.ctx)))
		assert.Equal(s, uint64(5), must(job.NextCheckpointID(s.ctx)))

		savepoints := must(savepoint.New(s.bucket, savepoint.Options{}))
		require.NoError(s, d.Graphs.Put(s.ctx, "restored", nil))
		job, _ = lead(s, p.Job("restored"))
		require.NoError(s, job.Restore(s.ctx, must(savepoints.Open(s.ctx, must(savepoints.List(s.ctx, "savepoints"))[0].Path))))
		assert.Equal(s, "three", string(must(job.Checkpoints.Latest(s.ctx)).State))

		require.NoError(s, p.CloseAndClean(s.ctx))
		assert.Empty(s, s.keys("c"))
	})
}
