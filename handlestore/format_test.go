package handlestore_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

func (w *world) load(fixture string) {
	data, err := os.ReadFile(fixture)
	require.NoError(w, err)
	var stored struct{ Nodes, Blobs map[string]string }
	require.NoError(w, json.Unmarshal(data, &stored))
	for _, path := range slices.Sorted(maps.Keys(stored.Nodes)) {
		w.commit(coord.Create(path, []byte(stored.Nodes[path])))
	}
	for key, value := range stored.Blobs {
		blobs.Put(w, w.bucket, key, value)
	}
}

// The fixture stands for what users have stored. Never change it.
func TestFormat1Opens(t *testing.T) {
	inWorld(t, func(w *world) {
		w.load("testdata/format-1.json")
		p := w.process()
		entries, err := p.GetAllAndLock(w.ctx)
		require.NoError(w, err)
		require.Equal(w, []string{"live"}, names(entries))
		assert.Equal(w, "café", p.value("live"))

		_, err = p.Replace(w.ctx, "live", entries[0].Version, "new")
		require.NoError(w, err)
		_, err = p.Collect(w.ctx)
		require.NoError(w, err)
		assert.Equal(w, []string{p.peek("live").Key}, w.keys())
	})
}
