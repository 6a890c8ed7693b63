package handlestore_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is one coordinator and one bucket, with a session to look at them.
type world struct {
	*testing.T
	ctx     context.Context
	fake    *memfake.Fake
	bucket  blob.Bucket
	outside *coord.Session
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, ctx: t.Context(), fake: memfake.New(), bucket: blob.NewMemory()}
		w.outside = w.session(faults.New())
		test(w)
	})
}

func (w *world) session(injector *faults.Injector, options ...coord.Option) *coord.Session {
	client, err := coord.NewClient(w.fake, append(options, coord.WithWrapper(injector.Wrap))...)
	require.NoError(w, err)
	w.Cleanup(func() { _ = client.Close() })
	s, err := client.NewSession(w.ctx)
	require.NoError(w, err)
	return s
}

// process is a store with a session and faults of its own.
type process struct {
	*handlestore.Store[string]
	w       *world
	session *coord.Session
	coord   *faults.Injector
	blobs   *blobfaults.Bucket
}

func (w *world) process(guards ...coord.Op) *process {
	p := &process{w: w, coord: faults.New(), blobs: blobfaults.Wrap(w.bucket)}
	p.session = w.session(p.coord)
	var err error
	p.Store, err = handlestore.New(p.session, handlestore.JSON[string](), handlestore.Config{
		Path: "/s", Bucket: p.blobs, Prefix: "values", Guards: guards,
	})
	require.NoError(w, err)
	w.Cleanup(func() { p.coord.Heal(); _ = p.Close() })
	return p
}

func (p *process) add(names ...string) (last handlestore.Version) {
	for _, name := range names {
		var err error
		last, err = p.AddAndLock(p.w.ctx, name, "value of "+name)
		require.NoError(p.w, err)
	}
	return last
}

func (p *process) peek(name string) handlestore.Entry[string] {
	e, err := p.Peek(p.w.ctx, name)
	require.NoError(p.w, err)
	return e
}

func (p *process) value(name string) string {
	value, err := p.peek(name).Value(p.w.ctx)
	require.NoError(p.w, err)
	return value
}

func (p *process) remove(name string) bool {
	removed, err := p.ReleaseAndTryRemove(p.w.ctx, name)
	require.NoError(p.w, err)
	return removed
}

func (w *world) commit(ops ...coord.Op) {
	_, err := w.outside.Commit(w.ctx, ops...)
	require.NoError(w, err)
}

func (w *world) children(path string) []string {
	names, err := w.outside.Children(w.ctx, path)
	require.NoError(w, err)
	return names
}

func (w *world) keys() []string { return blobs.Keys(w, w.bucket, "") }

// cancelAt returns a context that ends when a request waits in the fault.
func (w *world) cancelAt(fault *faults.Fault) context.Context {
	ctx, cancel := context.WithCancel(w.ctx)
	go func() {
		<-fault.Reached()
		cancel()
	}()
	return ctx
}

func names[T any](entries []handlestore.Entry[T]) (names []string) {
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}
