package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/coord/memfake"
)

// The names sort on both sides of the slash, and one is the start of the others.
var modelPaths = []string{"", "/a", "/a-", "/a0", "/a/v1", "/a/b", "/a/b/c", "/a-/b"}

func TestCommitsMatchMemfake(t *testing.T) {
	ctx := t.Context()
	subject := openSession(t, embedded.StartTest(t).Driver())
	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		top := fmt.Sprintf("/run%d", runs)
		fake := memfake.New()
		defer fake.Close()
		model, err := fake.OpenSession(ctx, time.Minute)
		require.NoError(t, err)
		defer model.Close(ctx)

		for range 10 {
			ops := drawCommit(ctx, t, model, top)
			_, want := model.Commit(ctx, ops)
			revision, got := subject.Commit(ctx, ops)
			require.Equal(t, outcome(want), outcome(got), "%v", ops)
			if got == nil && len(ops) > 0 && ops[0].Kind == driver.Set {
				node, err := subject.Get(ctx, ops[0].Path)
				require.NoError(t, err)
				require.Equal(t, node.Modified, revision)
			}
		}
		for _, path := range modelPaths {
			require.Equal(t, describe(ctx, model, top+path), describe(ctx, subject, top+path), path)
		}
	})
}

// drawCommit leans towards ops that fit the tree, since random ones seldom get
// past the first.
func drawCommit(ctx context.Context, t *rapid.T, model driver.Session, top string) []driver.Op {
	versions := map[string]int64{}
	for _, path := range modelPaths {
		if node, err := model.Get(ctx, top+path); err == nil {
			versions[top+path] = node.Version
		}
	}
	paths := slices.Clone(modelPaths)
	kindsIfPresent := []driver.OpKind{driver.Set, driver.Delete, driver.Check}
	switch rapid.IntRange(0, 2).Draw(t, "order") {
	case 1:
		slices.Reverse(paths)
		kindsIfPresent = []driver.OpKind{driver.Delete}
	case 2:
		paths = rapid.Permutation(paths).Draw(t, "paths")
	}
	oneIn := func(n int, label string) bool { return rapid.Uint64().Draw(t, label)%uint64(n) == uint64(n-1) }

	var ops []driver.Op
	for _, path := range paths {
		if oneIn(3, "skip") {
			continue
		}
		op := driver.Op{Path: top + path, Data: rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "data")}
		version, present := versions[op.Path]
		if present != oneIn(16, "misfit") {
			op.Kind, op.Version = rapid.SampledFrom(kindsIfPresent).Draw(t, "kind"), version
			if oneIn(6, "other version") {
				op.Version = rapid.SampledFrom([]int64{driver.AnyVersion, 0, 1, math.MaxInt64}).Draw(t, "version")
			}
		} else if op.Kind = driver.Create; oneIn(6, "ephemeral") {
			op.Kind = driver.CreateEphemeral
		}
		ops = append(ops, op)
		if oneIn(8, "check") {
			ops = append(ops, check(op.Path, version+rapid.Int64Range(-1, 1).Draw(t, "step")))
		}
	}
	return ops
}

func outcome(err error) string {
	if refusal, ok := errors.AsType[*driver.Error](err); ok {
		return fmt.Sprintf("op %d: %v", refusal.Op, refusal.Code)
	}
	return fmt.Sprint(err)
}

func describe(ctx context.Context, s driver.Session, path string) string {
	node, getErr := s.Get(ctx, path)
	names, listErr := s.Children(ctx, path)
	slices.Sort(names)
	return fmt.Sprintf("data %q, version %d, rewritten %t, ephemeral %t, %d children %q, errors %s and %s",
		node.Data, node.Version, node.Modified > node.Created, node.Ephemeral, node.Children, names, outcome(getErr), outcome(listErr))
}
