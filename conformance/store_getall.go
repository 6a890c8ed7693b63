package conformance

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/internal/faultrule/faulty"
)

func (h *holder) addMany(count int) (names []string) {
	var adding []<-chan struct{}
	for i := range count {
		name := fmt.Sprintf("e%03d", i)
		names, adding = append(names, name), append(adding, h.world.spawn(func() { h.add(name, 1) }))
	}
	h.world.join(adding...)
	require.NoError(h.world, h.store.ReleaseAll(h.world.ctx))
	return names
}

// getAllUnderChurn lets an add and a removal come before each listing.
func getAllUnderChurn(w *world) {
	const entries, mostChurns = 100, 20
	a, b, _ := twoHolders(w)
	steady := b.addMany(entries)
	b.add("churn0", 1)

	var got []storeEntry
	var err error
	beforeListing := func() faulty.Trap {
		return faulty.Trap{
			Coord:  a.Faults.PauseBefore(faults.When{Ops: faults.List, Times: 1}),
			Bucket: a.Bucket.PauseBefore(blobfaults.When{Ops: blobfaults.List, Times: 1}),
		}
	}
	pause := beforeListing()
	done := w.spawn(func() { got, err = a.store.GetAllAndLock(w.ctx) })
	for churns := 0; w.awaitTrap(pause, done); churns++ {
		require.Less(w, churns, mostChurns, "get-all does not finish")
		b.add("churn"+strconv.Itoa(churns+1), 1)
		b.tryRemove("churn" + strconv.Itoa(churns))
		old := pause
		pause = beforeListing()
		old.Release()
	}
	pause.Release()
	require.NoError(w, err)
	require.Subset(w, namesOf(got), steady)
	require.Greater(w, len(got), entries+1, "the churn was not seen")
}

// getAllSeesOneMoment changes the store at random requests of a get-all.
func getAllSeesOneMoment(w *world) {
	a, b, audit := twoHolders(w)
	names := []string{"p", "q", "r", "s"}
	for range 10 {
		snapshot := func() string { return fmt.Sprint(liveNames(audit.list())) }
		moments := []string{snapshot()}
		var got []storeEntry
		var err error
		pause := a.setTrap(faulty.PausesAfter, w.random.IntN(2))
		done := w.spawn(func() { got, err = a.store.GetAllAndLock(w.ctx) })
		for changes := 0; changes < 3 && w.awaitTrap(pause, done); changes++ {
			for range 2 {
				b.toggle(pick(w.random, names...))
				moments = append(moments, snapshot())
			}
			old := pause
			pause = a.setTrap(faulty.PausesAfter, w.random.IntN(3))
			old.Release()
		}
		pause.Release()
		await(w, done, "get-all")
		w.step("get all gave %v while the store held %v", namesOf(got), moments)
		require.NoError(w, err)
		require.Contains(w, moments, fmt.Sprint(namesOf(got)))
		for _, name := range names {
			require.Equal(w, containsEntry(got, name), len(audit.holders(name)) > 0, "whether %q is locked", name)
		}
		require.NoError(w, a.store.ReleaseAll(w.ctx))
	}
}

func liveNames(entries []storeEntry) (names []string) {
	for _, e := range entries {
		if !e.Marked {
			names = append(names, e.Name)
		}
	}
	return names
}

func containsEntry(entries []storeEntry, name string) bool {
	return slices.ContainsFunc(entries, func(e storeEntry) bool { return e.Name == name })
}

// toggle adds an absent entry, and tries to remove one that is there.
func (h *holder) toggle(name string) {
	_, exists, err := h.store.Exists(h.world.ctx, name)
	require.NoError(h.world, err)
	if exists {
		h.tryRemove(name)
	} else {
		h.addUnlocked(name, 1)
	}
}

func getAllFailsMidway(w *world) {
	a, b, audit := twoHolders(w)
	names := b.addMany(coord.MaxOps + 2) // more than one batch
	a.get(names[0])
	for _, when := range []faults.When{
		{Ops: faults.Commit, Skip: 1, Times: 1}, {Ops: faults.Get, Path: names[len(names)/2]}, {Ops: faults.List, Skip: 1, Times: 1},
	} {
		refusal := a.Faults.Refuse(when, driver.Denied)
		require.ErrorIs(w, errorOf(a.store.GetAllAndLock(w.ctx)), coord.ErrDenied)
		refusal.Release()
		require.Equal(w, []string{"A"}, audit.holders(names[0]))
		for _, name := range names[1:] {
			require.Empty(w, audit.holders(name), name)
		}
	}
}
