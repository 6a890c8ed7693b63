package coord_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/coord/memfake"
)

func TestGetManyAnswersAsGetDoes(t *testing.T) {
	s := newSession(t, memfake.New())
	commit(t, s, coord.Create("/a", []byte("1")), coord.Create("/a/b", nil))
	a, b := get(t, s, "/a"), get(t, s, "/a/b")
	for _, test := range []struct {
		paths []string
		want  []coord.Node
	}{
		{nil, []coord.Node{}},
		{[]string{"/absent"}, []coord.Node{{}}},
		{[]string{"/a/b", "/absent", "/a", "/a/b"}, []coord.Node{b, {}, a, b}},
		{[]string{"/a", "/"}, []coord.Node{a, get(t, s, "/")}},
	} {
		nodes, err := s.GetMany(t.Context(), test.paths)
		require.NoError(t, err)
		assert.Equal(t, test.want, nodes)
	}
	_, err := s.GetMany(t.Context(), []string{"/a", "no slash"})
	assert.ErrorIs(t, err, coord.ErrInvalid)
}

func TestGetManySharesRequestsAndNamesARefusedNode(t *testing.T) {
	injector := faults.New()
	s := newSession(t, memfake.New(), coord.WithWrapper(injector.Wrap))
	paths := make([]string, 2*driver.MaxReads+1)
	for i := range paths {
		paths[i] = fmt.Sprintf("/n%03d", i)
	}
	_, err := s.GetMany(t.Context(), paths)
	require.NoError(t, err)
	assert.Equal(t, 3, injector.Count(faults.Get))

	injector.Refuse(faults.When{Ops: faults.Get, Path: "n070"}, driver.Denied)
	_, err = s.GetMany(t.Context(), paths)
	assert.ErrorIs(t, err, coord.ErrDenied)
	assert.ErrorContains(t, err, "/n070")
}

// A link that drops may never carry a whole batch of large nodes.
func TestGetManyRepeatsALostBatchNodeByNode(t *testing.T) {
	injector := faults.New()
	s := newSession(t, memfake.New(), coord.WithWrapper(injector.Wrap))
	commit(t, s, coord.Create("/a", []byte("1")), coord.Create("/b", nil))
	want := []coord.Node{get(t, s, "/a"), get(t, s, "/b"), {}}
	before := injector.Count(faults.Get)
	injector.FailAfter(faults.When{Ops: faults.Get, Times: 1})
	nodes, err := s.GetMany(t.Context(), []string{"/a", "/b", "/c"})
	require.NoError(t, err)
	assert.Equal(t, want, nodes)
	assert.Equal(t, 1+len(want), injector.Count(faults.Get)-before)
}
