package conformance

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
)

const (
	storePath   = "/store"
	storePrefix = "values"
)

type (
	byteStore  = handlestore.Store[[]byte]
	storeEntry = handlestore.Entry[[]byte]
)

// payload is the value with a number. Its length is that number, so that an entry
// tells which value it holds without its blob.
func payload(number int) []byte {
	return bytes.Repeat([]byte(strconv.Itoa(number)+","), number)[:number]
}

// holder is a process with a store.
type holder struct {
	*process
	owner  string
	guards []coord.Op
	store  *byteStore
}

func (w *world) newHolder(owner string, guards ...coord.Op) *holder {
	h := &holder{process: w.newProcess(), owner: owner, guards: guards}
	h.openStore()
	w.cleanup(func() { require.NoError(w, h.store.Close()) })
	return h
}

func (h *holder) openStore() {
	var err error
	h.store, err = handlestore.New(h.session, handlestore.Bytes(), handlestore.Config{
		Path: storePath, Bucket: h.Bucket, Prefix: storePrefix, Owner: h.owner, Guards: h.guards,
		InlineBytes: h.inlineBytes(holderInlineBytes),
	})
	require.NoError(h.world, err)
}

// restart gives a holder whose session is over a new one, and a new store.
func (h *holder) restart() {
	require.NoError(h.world, h.store.Close())
	h.Heal()
	h.reopen()
}

// reopen is restart with the faults left in force.
func (h *holder) reopen() {
	require.NoError(h.world, h.store.Close())
	h.renew()
	h.openStore()
}

// The next methods must succeed.

func (h *holder) add(name string, value int) handlestore.Version {
	version, err := h.store.AddAndLock(h.world.ctx, name, payload(value))
	require.NoError(h.world, err)
	return version
}

func (h *holder) addUnlocked(name string, value int) handlestore.Version {
	version := h.add(name, value)
	h.release(name)
	return version
}

func (h *holder) get(name string) storeEntry {
	entry, err := h.store.GetAndLock(h.world.ctx, name)
	require.NoError(h.world, err)
	return entry
}

func (h *holder) replace(name string, old handlestore.Version, value int) handlestore.Version {
	version, err := h.store.Replace(h.world.ctx, name, old, payload(value))
	require.NoError(h.world, err)
	return version
}

func (h *holder) release(name string) { require.NoError(h.world, h.store.Release(h.world.ctx, name)) }

func (h *holder) tryRemove(name string) bool {
	removed, err := h.store.ReleaseAndTryRemove(h.world.ctx, name)
	require.NoError(h.world, err)
	return removed
}

func (h *holder) remove(name string) {
	require.True(h.world, h.tryRemove(name), "%q is still locked", name)
}

func (h *holder) collect() handlestore.Collection {
	found, err := h.store.Collect(h.world.ctx)
	require.NoError(h.world, err)
	return found
}

// auditor looks at the store with no faults and no locks.
type auditor struct {
	*world
	store *byteStore
}

func (w *world) newAuditor() auditor {
	store, err := handlestore.New(w.observer, handlestore.Bytes(), handlestore.Config{Path: storePath, Bucket: w.bucket, Prefix: storePrefix})
	require.NoError(w, err)
	w.cleanup(func() { require.NoError(w, store.Close()) })
	return auditor{w, store}
}

func (a auditor) list() []storeEntry {
	require.NoError(a, a.observer.Sync(a.ctx))
	entries, err := a.store.List(a.ctx)
	require.NoError(a, err)
	return entries
}

// values requires each unmarked entry's blob to be there and whole, and returns
// the entries' values. Others may work meanwhile.
func (a auditor) values() map[string]int { return a.valuesOf(a.list()) }

func (a auditor) valuesOf(entries []storeEntry) map[string]int {
	values := map[string]int{}
	for _, e := range entries {
		require.NoError(a, e.Err, "entry %q", e.Name)
		if e.Marked {
			continue
		}
		values[e.Name] = int(e.Size)
		data, err := a.readValue(e)
		if errors.Is(err, blob.ErrNotFound) {
			unchanged := func(now storeEntry) bool { return now.Key == e.Key && !now.Marked }
			require.False(a, slices.ContainsFunc(a.list(), unchanged), "entry %q points to a blob that is gone", e.Name)
			continue
		}
		require.NoError(a, err)
		require.Equal(a, string(payload(int(e.Size))), string(data), "the blob of %q", e.Name)
	}
	return values
}

// readValue fetches a blob from the bucket itself, so that the store cannot explain its loss away.
func (a auditor) readValue(e storeEntry) ([]byte, error) {
	if e.Key == "" {
		return e.Value(a.ctx)
	}
	r, err := a.bucket.Get(a.ctx, e.Key)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// requireExactly requires these entries, no marked one, and no other blob.
func (a auditor) requireExactly(want map[string]int) {
	entries := a.list()
	require.Equal(a, want, a.valuesOf(entries), "the entries' values")
	require.Len(a, entries, len(want), "an entry is left marked")
	var named []string
	for _, e := range entries {
		if e.Key != "" {
			named = append(named, e.Key)
		}
	}
	slices.Sort(named)
	require.Equal(a, named, a.keys(), "the blobs that entries name, and those in the bucket")
}

// requireExactlyAfterCollect is requireExactly once every writer has gone.
func (a auditor) requireExactlyAfterCollect(want map[string]int) {
	found, err := a.store.Collect(a.ctx)
	require.NoError(a, err)
	require.Empty(a, found.Foreign)
	a.requireExactly(want)
}

func (a auditor) holders(name string) []string {
	require.NoError(a, a.observer.Sync(a.ctx))
	owners, err := a.store.Holders(a.ctx, name)
	require.NoError(a, err)
	slices.Sort(owners)
	return owners
}
