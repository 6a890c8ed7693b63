package conformance

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
)

const storeHolders = 3

type storeStep struct {
	action string
	holder int
	name   string
	// age picks among the entries that were ever read under the name, newest first.
	age int
}

var storeActions = []struct {
	name   string
	weight int
	run    func(*storeMachine, *holder, storeStep)
}{
	{"add", 10, (*storeMachine).add},
	{"put", 4, (*storeMachine).put},
	{"get", 10, (*storeMachine).get},
	{"replace", 12, (*storeMachine).replace},
	{"get, replace and release", 8, (*storeMachine).update},
	{"read an earlier entry", 4, (*storeMachine).read},
	{"release", 4, (*storeMachine).release},
	{"remove", 10, (*storeMachine).remove},
	{"exists", 2, (*storeMachine).exists},
	{"get all", 2, (*storeMachine).getAll},
	{"release all", 1, (*storeMachine).releaseAll},
	{"remove all", 1, (*storeMachine).removeAll},
	{"clear", 1, (*storeMachine).clear},
	{"collect", 2, (*storeMachine).collect},
	{"close", 1, (*storeMachine).close},
	{"crash", 1, (*storeMachine).crash},
}

func storeSteps() *rapid.Generator[storeStep] {
	var weighted []string
	for _, a := range storeActions {
		weighted = append(weighted, slices.Repeat([]string{a.name}, a.weight)...)
	}
	actions, holders := anyOf(weighted...), rapid.IntRange(0, storeHolders-1)
	names, ages := anyOf("x", "x", "x", "x", "y", "z"), anyOf(0, 0, 0, 0, 1, 2, 3)
	return rapid.Custom(func(t *rapid.T) storeStep {
		return storeStep{actions.Draw(t, "action"), holders.Draw(t, "holder"), names.Draw(t, "name"), ages.Draw(t, "age")}
	})
}

// storeMachine runs one call at a time under faults that must stay hidden. Its
// model is two maps.
type storeMachine struct {
	auditor
	values map[string]int
	locks  map[heldLock]bool
	// lost has the locks that another's Clear took, unknown to their holders.
	lost    map[heldLock]bool
	earlier map[string][]storeEntry // newest first
	serial  int
}

type heldLock struct{ name, owner string }

func matchesStoreModel(w *world, script []storeStep) {
	m := &storeMachine{
		auditor: w.newAuditor(), values: map[string]int{}, earlier: map[string][]storeEntry{},
		locks: map[heldLock]bool{}, lost: map[heldLock]bool{},
	}
	holders := make([]*holder, storeHolders)
	for i := range holders {
		holders[i] = w.newHolder(strconv.Itoa(i))
		holders[i].flaky(0.1)
	}
	for _, step := range script {
		w.step("store %d: %s (name %s, age %d)", step.holder, step.action, step.name, step.age)
		for _, action := range storeActions {
			if action.name == step.action {
				action.run(m, holders[step.holder], step)
			}
		}
		m.requireExactly(m.values)
		require.Equal(w, m.owners(step.name), m.holders(step.name), "the holders of %q", step.name)
	}
}

func (m *storeMachine) owners(name string) (owners []string) {
	for l := range m.locks {
		if l.name == name {
			owners = append(owners, l.owner)
		}
	}
	slices.Sort(owners)
	return owners
}

func (m *storeMachine) names() []string { return slices.Sorted(maps.Keys(m.values)) }

// wrote notes a new value, and keeps its entry for later steps.
func (m *storeMachine) wrote(name string, version handlestore.Version) {
	m.values[name] = m.serial
	require.NoError(m, m.observer.Sync(m.ctx))
	entry, err := m.store.Peek(m.ctx, name)
	require.NoError(m, err)
	require.Equal(m, entry.Version, version)
	for _, old := range m.earlier[name] {
		require.NotEqual(m, old.Version, version, "a version came back")
	}
	m.earlier[name] = slices.Insert(m.earlier[name], 0, entry)
}

func (m *storeMachine) earlierEntry(step storeStep) (entry storeEntry, isCurrent bool) {
	if step.age >= len(m.earlier[step.name]) {
		return entry, false
	}
	entry = m.earlier[step.name][step.age]
	return entry, int(entry.Size) == m.values[step.name]
}

func (m *storeMachine) add(h *holder, step storeStep) {
	m.serial++
	version, err := h.store.AddAndLock(m.ctx, step.name, payload(m.serial))
	if m.values[step.name] != 0 {
		require.ErrorIs(m, err, coord.ErrExists)
		return
	}
	require.NoError(m, err)
	m.locks[heldLock{step.name, h.owner}] = true
	m.wrote(step.name, version)
}

func (m *storeMachine) put(h *holder, step storeStep) {
	m.serial++
	version, err := h.store.PutAndLock(m.ctx, step.name, payload(m.serial))
	require.NoError(m, err)
	m.locks[heldLock{step.name, h.owner}] = true
	m.wrote(step.name, version)
}

func (m *storeMachine) get(h *holder, step storeStep) {
	entry, err := h.store.GetAndLock(m.ctx, step.name)
	if m.values[step.name] == 0 {
		require.ErrorIs(m, err, coord.ErrNotFound)
		return
	}
	require.NoError(m, err)
	m.locked(h, entry)
}

func (m *storeMachine) locked(h *holder, entry storeEntry) {
	m.locks[heldLock{entry.Name, h.owner}] = true
	require.Equal(m, m.earlier[entry.Name][0].Version, entry.Version)
	value, err := entry.Value(m.ctx)
	require.NoError(m, err)
	require.Equal(m, payload(m.values[entry.Name]), value)
}

func (m *storeMachine) replace(h *holder, step storeStep) {
	m.serial++
	old, isCurrent := m.earlierEntry(step)
	version, err := h.store.Replace(m.ctx, step.name, old.Version, payload(m.serial))
	switch l := (heldLock{step.name, h.owner}); {
	case !m.locks[l] && m.lost[l] && errors.Is(err, coord.ErrBadVersion):
	case !m.locks[l]:
		require.ErrorIs(m, err, handlestore.ErrNotLocked)
	case !isCurrent:
		require.ErrorIs(m, err, coord.ErrBadVersion)
	default:
		require.NoError(m, err)
		m.wrote(step.name, version)
	}
}

func (m *storeMachine) update(h *holder, step storeStep) {
	m.get(h, step)
	m.replace(h, step)
	m.release(h, step)
}

func (m *storeMachine) read(_ *holder, step storeStep) {
	entry, isCurrent := m.earlierEntry(step)
	switch value, err := entry.Value(m.ctx); {
	case entry.Name == "":
		require.ErrorIs(m, err, coord.ErrInvalid)
	case isCurrent, entry.Key == "": // An inline value came with the entry.
		require.NoError(m, err)
		require.Equal(m, payload(int(entry.Size)), value)
	case m.values[step.name] == 0:
		require.ErrorIs(m, err, coord.ErrNotFound)
	default:
		require.ErrorIs(m, err, handlestore.ErrReplaced)
	}
}

func (m *storeMachine) exists(h *holder, step storeStep) {
	require.NoError(m, h.session.Sync(m.ctx))
	version, exists, err := h.store.Exists(m.ctx, step.name)
	require.NoError(m, err)
	require.Equal(m, m.values[step.name] != 0, exists)
	var want handlestore.Version
	if exists {
		want = m.earlier[step.name][0].Version
	}
	require.Equal(m, want, version)
	names, err := h.store.Names(m.ctx)
	require.NoError(m, err)
	require.Equal(m, m.names(), names)
}

func (m *storeMachine) release(h *holder, step storeStep) {
	h.release(step.name)
	delete(m.locks, heldLock{step.name, h.owner})
}

func (m *storeMachine) remove(h *holder, step storeStep) {
	require.Equal(m, m.removes(h, step.name), h.tryRemove(step.name), "whether the entry was removed")
}

func (m *storeMachine) removes(h *holder, name string) bool {
	delete(m.locks, heldLock{name, h.owner})
	if len(m.owners(name)) > 0 {
		return false
	}
	delete(m.values, name)
	return true
}

func (m *storeMachine) getAll(h *holder, _ storeStep) {
	entries, err := h.store.GetAllAndLock(m.ctx)
	require.NoError(m, err)
	require.Equal(m, m.names(), namesOf(entries))
	for _, entry := range entries {
		m.locked(h, entry)
	}
}

func namesOf(entries []storeEntry) (names []string) {
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

func (m *storeMachine) releaseAll(h *holder, _ storeStep) {
	require.NoError(m, h.store.ReleaseAll(m.ctx))
	m.unlockAll(h)
}

func (m *storeMachine) unlockAll(h *holder) {
	isOwn := func(l heldLock, _ bool) bool { return l.owner == h.owner }
	maps.DeleteFunc(m.locks, isOwn)
	maps.DeleteFunc(m.lost, isOwn)
}

func (m *storeMachine) removeAll(h *holder, _ storeStep) {
	kept, err := h.store.ReleaseAndTryRemoveAll(m.ctx)
	require.NoError(m, err)
	require.ElementsMatch(m, slices.DeleteFunc(m.names(), func(name string) bool { return m.removes(h, name) }), kept)
}

func (m *storeMachine) clear(h *holder, _ storeStep) {
	require.NoError(m, h.store.Clear(m.ctx))
	maps.Copy(m.lost, m.locks)
	clear(m.locks)
	clear(m.values)
}

func (m *storeMachine) collect(h *holder, _ storeStep) { require.Zero(m, h.collect()) }

func (m *storeMachine) close(h *holder, step storeStep) {
	require.NoError(m, h.store.Close())
	_, err := h.store.GetAndLock(m.ctx, step.name)
	require.ErrorIs(m, err, handlestore.ErrClosed)
	h.openStore()
	m.unlockAll(h)
}

func (m *storeMachine) crash(h *holder, _ storeStep) {
	h.crash()
	h.restart()
	h.flaky(0.1)
	m.unlockAll(h)
}
