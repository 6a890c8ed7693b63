package handlestore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/handlestore"
)

// With each request taking one tick of a fake clock, a call's duration counts
// the requests that it sends one after another.
func TestSequentialRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		const tick = time.Millisecond
		p := w.process()
		p.coord.Delay(faults.When{Ops: faults.Calls | faults.Receipt}, tick)
		expect := func(call string, sequential, blobRequests int, run func() error) {
			start, blobsBefore := time.Now(), p.blobs.Count(blobfaults.All)
			require.NoError(w, run(), call)
			assert.Equal(w, sequential, int(time.Since(start)/tick), "sequential requests of %s", call)
			assert.Equal(w, blobRequests, p.blobs.Count(blobfaults.All)-blobsBefore, "bucket requests of %s", call)
		}
		p.add("first") // The first write also registers the store.

		var version handlestore.Version
		expect("AddAndLock", 1, 1, func() (err error) { version, err = p.AddAndLock(w.ctx, "a", "1"); return err })
		expect("Replace", 1, 2, func() error { _, err := p.Replace(w.ctx, "a", version, "2"); return err })
		expect("Exists", 1, 0, func() error { _, _, err := p.Exists(w.ctx, "a"); return err })
		expect("Release", 1, 0, func() error { return p.Release(w.ctx, "a") })
		expect("Release without a lock", 0, 0, func() error { return p.Release(w.ctx, "a") })
		for range 2 {
			expect("GetAndLock", 2, 0, func() error { _, err := p.GetAndLock(w.ctx, "a"); return err })
		}
		expect("PutAndLock", 3, 2, func() error { _, err := p.PutAndLock(w.ctx, "a", "3"); return err })
		expect("ReleaseAndTryRemove", 2, 1, func() error { _, err := p.ReleaseAndTryRemove(w.ctx, "a"); return err })
		p.add("a")
		require.NoError(w, p.Release(w.ctx, "a"))
		expect("ReleaseAndTryRemove without a lock", 3, 1, func() error { _, err := p.ReleaseAndTryRemove(w.ctx, "a"); return err })

		for i := range 250 {
			p.add(fmt.Sprint("entry-", i))
		}
		require.NoError(w, p.ReleaseAll(w.ctx))
		getAll := func() error { _, err := p.GetAllAndLock(w.ctx); return err }
		expect("GetAllAndLock", 3, 0, getAll)
		expect("ReleaseAll", 1, 0, func() error { return p.ReleaseAll(w.ctx) })
		expect("Names", 2, 0, func() error { _, err := p.Names(w.ctx); return err })

		// A session that has committed once needs one more, to make a receipt for each batch.
		p = w.process()
		require.NoError(w, p.session.EnsurePath(w.ctx, "/s"))
		p.coord.Delay(faults.When{Ops: faults.Calls | faults.Receipt}, tick)
		expect("a session's first GetAllAndLock", 4, 0, getAll)
	})
}

func TestRecoveryOfAThousandEntriesSharesRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		writer, reader := w.process(), w.process()
		for i := range 1000 {
			writer.add(fmt.Sprint("entry-", i))
		}
		entries, err := reader.GetAllAndLock(w.ctx)
		require.NoError(w, err)
		assert.Len(w, entries, 1000)
		assert.Equal(w, []int{2, 25, 20}, []int{reader.coord.Count(faults.List), reader.coord.Count(faults.Commit), reader.coord.Count(faults.Get)})
	})
}
