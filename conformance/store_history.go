package conformance

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/conformance/internal/model"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/handlestore"
)

// contestedNames are few, so that calls collide.
var contestedNames = []string{"x", "y"}

// contest is several stores that work on the same names while calls fail
// part-way. It keeps a history for each name.
type contest struct {
	auditor
	histories map[string]*model.History[model.Entry]
	serial    atomic.Int64
	rivals    []*rival
}

// rival makes one call at a time, and records what it was told.
type rival struct {
	*holder
	contest *contest
	id      int
	known   map[string]knownValue // of the entries that it has locked
	// expiring is set while its session is being ended.
	expiring atomic.Bool
}

type knownValue struct {
	version handlestore.Version
	value   int
}

var rivalCalls = []string{
	"add", "add", "add and release", "add and release", "add and release", "add and release", "add and release",
	"get", "replace", "replace and release", "replace and release", "replace and release",
	"release", "remove", "remove", "remove", "remove", "remove", "remove", "remove", "get all", "collect",
}

func newContest(w *world, rivals int) *contest {
	c := &contest{auditor: w.newAuditor(), histories: map[string]*model.History[model.Entry]{}}
	for _, name := range contestedNames {
		c.histories[name] = &model.History[model.Entry]{}
	}
	for id := range rivals {
		c.rivals = append(c.rivals, &rival{holder: w.newHolder(strconv.Itoa(id)), contest: c, id: id, known: map[string]knownValue{}})
	}
	return c
}

// audit checks that no pointer lacks its blob, and adds what it saw to the history.
func (c *contest) audit() map[string]int {
	start := model.Now()
	values := c.values()
	for name, history := range c.histories {
		history.Add(start, model.Seen(values[name]))
	}
	return values
}

// judge ends a contest in which no call is running.
func (c *contest) judge() {
	c.note("close every store, and collect")
	for _, r := range c.rivals {
		r.heal()
		require.NoError(c, r.store.Close())
	}
	values := c.audit()
	c.requireExactlyAfterCollect(values)
	for name, history := range c.histories {
		require.Empty(c, c.holders(name), "a closed store holds a lock")
		require.NoError(c, history.Check(model.Entry{}, func(a, b model.Entry) bool { return a == b }), "the history of %q", name)
	}
}

// lostLocks records that the rival's session ended at some time since start.
func (r *rival) lostLocks(start model.Moment) {
	for _, history := range r.contest.histories {
		history.Add(start, model.Released(r.id))
	}
	clear(r.known)
}

func (r *rival) call(ctx context.Context, call, name string) {
	if first, ok := strings.CutSuffix(call, " and release"); ok {
		r.call(ctx, first, name)
		call = "release"
	}
	start := model.Now()
	var err error
	switch call {
	case "add":
		err = r.add(ctx, name, start)
	case "get":
		err = r.get(ctx, name, start)
	case "replace":
		err = r.replace(ctx, name, start)
	case "release":
		err = r.store.Release(ctx, name)
		r.released(name, start)
	case "remove":
		err = r.remove(ctx, name, start)
	case "get all":
		err = r.getAll(ctx, start)
	case "collect":
		_, err = r.store.Collect(ctx)
	}
	r.world.note("%d..%d store %d: %s %s returned %v", start, model.Now(), r.id, call, name, err)
	excuses := []error{
		faults.ErrInjected, blobfaults.ErrInjected, context.Canceled, coord.ErrSessionEnded,
		coord.ErrExists, coord.ErrNotFound, coord.ErrBadVersion, handlestore.ErrNotLocked,
	}
	if call == "release" || call == "remove" || call == "get all" || call == "collect" {
		excuses = excuses[:4] // These have no refusal to report.
	}
	// A registration is gone as soon as its session is, which a commit in flight may see first.
	fencedByExpiry := errors.Is(err, coord.ErrFenced) && r.expiring.Load()
	if err != nil && !fencedByExpiry && !matchesAny(err, excuses...) {
		r.world.fatalf("store %d: no fault explains this: %v", r.id, err)
	}
}

func (r *rival) add(ctx context.Context, name string, start model.Moment) error {
	history, value := r.contest.histories[name], int(r.contest.serial.Add(1))
	version, err := r.store.AddAndLock(ctx, name, payload(value))
	switch {
	case err == nil:
		history.Add(start, model.Added(r.id, value))
		r.known[name] = knownValue{version, value}
	case errors.Is(err, coord.ErrExists):
		history.Add(start, model.Taken())
	case errors.Is(err, coord.ErrOutcomeUnknown):
		history.AddUnknown(start, model.Perhaps(r.id, model.Added(r.id, value)))
	}
	return err
}

func (r *rival) get(ctx context.Context, name string, start model.Moment) error {
	entry, err := r.store.GetAndLock(ctx, name)
	if err == nil {
		r.locked(entry, start)
	} else if errors.Is(err, coord.ErrNotFound) {
		r.contest.histories[name].Add(start, model.Seen(0))
	}
	return err
}

func (r *rival) locked(entry storeEntry, start model.Moment) {
	require.NoError(r.world, entry.Err)
	r.contest.histories[entry.Name].Add(start, model.Locked(r.id, int(entry.Size)))
	r.known[entry.Name] = knownValue{entry.Version, int(entry.Size)}
}

func (r *rival) getAll(ctx context.Context, start model.Moment) error {
	entries, err := r.store.GetAllAndLock(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		r.locked(entry, start)
	}
	for name, history := range r.contest.histories {
		if !slices.Contains(namesOf(entries), name) {
			history.Add(start, model.Seen(0))
		}
	}
	return nil
}

// replace takes the lock first if it has to.
func (r *rival) replace(ctx context.Context, name string, start model.Moment) error {
	if _, locked := r.known[name]; !locked {
		if err := r.get(ctx, name, start); err != nil {
			return err
		}
	}
	history, old, value, start := r.contest.histories[name], r.known[name], int(r.contest.serial.Add(1)), model.Now()
	version, err := r.store.Replace(ctx, name, old.version, payload(value))
	switch {
	case err == nil:
		history.Add(start, model.Replaced(old.value, value))
		r.known[name] = knownValue{version, value}
	case errors.Is(err, coord.ErrBadVersion):
		history.Add(start, model.Conflicted(old.value))
		delete(r.known, name)
	case errors.Is(err, coord.ErrOutcomeUnknown):
		history.AddUnknown(start, model.Perhaps(r.id, model.Replaced(old.value, value)))
	case errors.Is(err, handlestore.ErrNotLocked):
		require.True(r.world, r.expiring.Load(), "store %d lost its lock on %q", r.id, name)
	}
	return err
}

func (r *rival) released(name string, start model.Moment) {
	r.contest.histories[name].Add(start, model.Released(r.id))
	delete(r.known, name)
}

func (r *rival) remove(ctx context.Context, name string, start model.Moment) error {
	removed, err := r.store.ReleaseAndTryRemove(ctx, name)
	r.released(name, start)
	switch history := r.contest.histories[name]; {
	case errors.Is(err, coord.ErrOutcomeUnknown):
		history.AddUnknown(start, model.Perhaps(r.id, model.Removed()))
	case err != nil:
		history.AddPartial(start, model.Removed())
	case removed:
		history.Add(start, model.Removed())
	default:
		history.Add(start, model.Taken())
	}
	return err
}

// storeIsLinearizable lets the rivals run freely beside an auditor and a
// collector, so that the backend chooses the interleaving.
func storeIsLinearizable(w *world) {
	const callsEach = 20
	c := newContest(w, 3)
	var finished []<-chan struct{}
	calls := make(chan struct{}, len(c.rivals)*callsEach)
	for _, r := range c.rivals {
		random := w.fork()
		finished = append(finished, w.spawn(func() {
			r.jitter(random.Uint64())
			for range callsEach {
				call, name, what := pick(random, rivalCalls...), pick(random, contestedNames...), pick(random, mishaps...)
				w.step("store %d: %s %s, with %s", r.id, call, name, what)
				calls <- struct{}{}
				running := r.start(call, name, what, random.IntN(4))
				if running.isPaused() {
					running.interrupt(pick(random, interruptions...))
				}
				running.finish()
			}
		}))
	}
	w.join(append(finished, w.spawn(func() {
		for i := range cap(calls) {
			if await(w, calls, "the next call"); i%3 == 0 {
				_, err := c.store.Collect(w.ctx)
				require.NoError(w, err)
			}
			c.audit()
		}
	}))...)
	c.judge()
}
