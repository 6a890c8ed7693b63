package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/conformance/internal/model"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format/randid"
)

const (
	// longestCase ends the context of a case that hangs.
	longestCase = 5 * time.Minute
	// waitLimit bounds one wait. It is also the usual session timeout, so that no
	// session expires merely because the machine is busy.
	waitLimit = time.Minute
)

// world is one case's own subtree and bucket. It stands in for the *testing.T in
// assertions, so that a failing case can be shrunk before it is reported.
type world struct {
	ctx     context.Context // ends with the case
	harness Harness
	root    string
	// random follows the case's seed. It is not safe for concurrent use.
	random *rand.Rand
	// inline makes the case's holders and clusters keep small values inside their handles.
	inline bool
	// observer and bucket suffer no faults.
	observer *coord.Session
	bucket   blob.Bucket
	// wholeBucket is the harness's, in which bucket is a directory.
	wholeBucket blob.Bucket

	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	outcome   outcome
	processes []*process
	cleanups  []func()
}

// traceLine is formatted only if the case fails.
type traceLine struct {
	format string
	args   []any
}

func runInWorld(harness Harness, bucket blob.Bucket, seed uint64, body func(*world)) *outcome {
	w := &world{harness: harness, random: rand.New(rand.NewPCG(seed, 0)), outcome: outcome{seed: seed, fired: map[string]int{}}}
	w.ctx, w.stop = context.WithTimeout(context.Background(), longestCase)
	<-w.spawn(func() {
		w.setUp(bucket)
		body(w)
	})
	w.tearDown()
	return &w.outcome
}

// subcase runs body in a world of its own. If that fails, so does w, but it goes on.
func (w *world) subcase(name string, body func(*world)) (passed bool) {
	sub := runInWorld(w.harness, w.wholeBucket, w.random.Uint64(), func(sub *world) {
		sub.inline = w.inline
		body(sub)
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	for kind, count := range sub.fired {
		w.outcome.fired[kind] += count
	}
	for _, failure := range sub.failures {
		w.outcome.failures = append(w.outcome.failures, name+": "+failure)
	}
	w.outcome.inconclusive = w.outcome.inconclusive || sub.inconclusive
	return len(sub.failures) == 0
}

func (w *world) setUp(bucket blob.Bucket) {
	cleaner, err := w.harness.Open(w.ctx, coord.WithSessionTimeout(waitLimit))
	require.NoError(w, err, "open a client")
	w.cleanup(func() { _ = cleaner.Close() })
	session := w.newSession(cleaner)

	name := "conformance-" + randid.New()
	w.root = path.Join(cleaner.Root(), name)
	w.bucket, w.wholeBucket = blob.Sub(bucket, name), bucket
	w.cleanup(func() { w.removeAll(session, "/"+name) })
	w.observer = w.newSession(w.newClient(w.harness.Open))
}

func (w *world) tearDown() {
	w.stop()
	w.mu.Lock()
	processes := slices.Clone(w.processes)
	w.mu.Unlock()
	for _, p := range processes {
		p.Heal()
	}
	w.running.Wait()
	for _, cleanup := range slices.Backward(w.cleanups) {
		<-w.spawn(cleanup)
	}
	for _, p := range w.processes {
		p.addFired(w.outcome.fired)
	}
}

// removeAll waits for any session that could not tell the server of its end.
func (w *world) removeAll(cleaner *coord.Session, subtree string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*waitLimit)
	defer cancel()
	var pause async.Backoff
	err := cleaner.DeleteTree(ctx, subtree)
	for errors.Is(err, coord.ErrNotEmpty) && pause.Wait(ctx) == nil {
		err = cleaner.DeleteTree(ctx, subtree)
	}
	require.NoError(w, err, "remove %s", w.root)
	keys, err := listKeys(ctx, w.bucket)
	require.NoError(w, errors.Join(err, w.bucket.Delete(ctx, keys...)), "empty the bucket")
}

// Errorf fails the case and goes on.
func (w *world) Errorf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.outcome.failures) == 0 || w.ctx.Err() == nil { // The rest follows from the first.
		w.outcome.failures = append(w.outcome.failures, fmt.Sprintf(format, args...))
	}
}

// FailNow ends the case's context and the calling goroutine, which may be any
// that [world.spawn] started.
func (w *world) FailNow() {
	w.stop()
	runtime.Goexit()
}

func (w *world) fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	w.FailNow()
}

// giveUp fails and ends a case that cannot reach a verdict.
func (w *world) giveUp(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcome.failures = append(w.outcome.failures, fmt.Sprintf(format, args...))
	w.outcome.inconclusive = true
	w.stop()
}

// requireLinearizable takes the result of checking a history.
func (w *world) requireLinearizable(verdict error, of string) {
	if errors.Is(verdict, model.ErrGaveUp) {
		w.giveUp("the history of %s: %v", of, verdict)
		w.FailNow()
	}
	require.NoError(w, verdict, "the history of %s", of)
}

// step counts one random action whose result is checked, and adds it to the
// trace that a failure prints. The arguments must not change afterwards.
func (w *world) step(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcome.steps++
	w.outcome.trace = append(w.outcome.trace, traceLine{format, args})
}

// note adds to the trace without counting a step.
func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcome.trace = append(w.outcome.trace, traceLine{format, args})
}

// countFault records a fault that no injector knows of.
func (w *world) countFault(kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcome.fired[kind]++
}

// cleanup runs f once the case's context and goroutines have ended, latest first.
func (w *world) cleanup(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cleanups = append(w.cleanups, f)
}

// spawn runs f in a goroutine that the case waits for, and that may use require.
func (w *world) spawn(f func()) (done <-chan struct{}) {
	finished := make(chan struct{})
	w.running.Go(func() {
		defer close(finished)
		defer func() {
			if problem := recover(); problem != nil {
				w.giveUp("panic: %v\n%s", problem, debug.Stack())
			}
		}()
		f()
	})
	return finished
}

// join waits for spawned goroutines, and stops here if any has failed the case.
func (w *world) join(goroutines ...<-chan struct{}) {
	for _, done := range goroutines {
		<-done
	}
	if err := w.ctx.Err(); err != nil {
		w.fatalf("the case ended early: %v", err)
	}
}

// attempt starts a call, and returns a function that waits for its result.
func attempt[T any](w *world, call func() (T, error)) (result func() (T, error)) {
	var value T
	var err error
	done := w.spawn(func() { value, err = call() })
	return func() (T, error) {
		await(w, done, "a call to return")
		return value, err
	}
}

// fork returns a random source for another goroutine.
func (w *world) fork() *rand.Rand { return rand.New(rand.NewPCG(w.random.Uint64(), 0)) }

// await receives from ch, or fails the case after a generous while.
func await[T any](w *world, ch <-chan T, what string) (value T) {
	select {
	case value = <-ch:
	case <-w.ctx.Done():
		w.fatalf("the case ended while waiting for %s", what)
	case <-time.After(waitLimit):
		w.fatalf("waited %v in vain for %s", waitLimit, what)
	}
	return value
}

// eventually polls until holds is true, or fails the case after a generous while.
func (w *world) eventually(what string, holds func() bool) {
	ctx, cancel := context.WithTimeout(w.ctx, waitLimit)
	defer cancel()
	var pause async.Backoff
	for !holds() {
		if pause.Wait(ctx) != nil {
			w.fatalf("waited %v in vain until %s", waitLimit, what)
		}
	}
}

// sleep lets time pass, for a property that is about time.
func (w *world) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-w.ctx.Done():
		w.fatalf("the case ended during a wait of %v", d)
	}
}

// nodes returns every path in the case's subtree, parents first, without lag.
func (w *world) nodes() []string {
	require.NoError(w, w.observer.Sync(w.ctx))
	return w.nodesBelow("/")
}

func (w *world) nodesBelow(parent string) (paths []string) {
	names, err := w.observer.Children(w.ctx, parent)
	if !errors.Is(err, coord.ErrNotFound) {
		require.NoError(w, err)
	}
	for _, name := range names {
		child := path.Join(parent, name)
		paths = append(append(paths, child), w.nodesBelow(child)...)
	}
	return paths
}

// keys returns the sorted keys of the case's bucket.
func (w *world) keys() []string {
	keys, err := listKeys(w.ctx, w.bucket)
	require.NoError(w, err)
	return keys
}

func listKeys(ctx context.Context, bucket blob.Bucket) (keys []string, _ error) {
	for info, err := range bucket.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		keys = append(keys, info.Key)
	}
	slices.Sort(keys)
	return keys, nil
}
