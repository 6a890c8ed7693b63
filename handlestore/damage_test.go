package handlestore_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

func TestDamagedBlobIsCorrupt(t *testing.T) {
	for stored, why := range map[string]string{`"value of A"`: "checksum", `"value`: "6 of its 12 bytes", `"value of a" `: "longer", "": "missing"} {
		inWorld(t, func(w *world) {
			p := w.process()
			p.add("a")
			e := p.peek("a")
			blobs.Put(w, w.bucket, e.Key, stored)
			if stored == "" {
				require.NoError(w, w.bucket.Delete(w.ctx, e.Key))
			}
			_, err := e.Value(w.ctx)
			require.ErrorIs(w, err, handlestore.ErrCorrupt)
			assert.Contains(w, err.Error(), why)

			r, err := e.Open(w.ctx)
			if err == nil {
				defer r.Close()
				_, err = io.Copy(io.Discard, r)
			}
			require.ErrorIs(w, err, handlestore.ErrCorrupt)
			assert.Contains(w, err.Error(), why)
		})
	}
}

func TestReadingExactlyTheSizeStillVerifies(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.process()
		p.add("a")
		e := p.peek("a")
		blobs.Put(w, w.bucket, e.Key, `"value of A"`)
		r, err := e.Open(w.ctx)
		require.NoError(w, err)
		defer r.Close()
		_, err = io.ReadFull(r, make([]byte, e.Size))
		require.ErrorIs(w, err, handlestore.ErrCorrupt)
	})
}

// Each damage is reported by listings, survives all but a removal, and stops
// no call from ending.
func TestDamagedNodes(t *testing.T) {
	setHandle := func(change func(string) string) func(*world, string) {
		return func(w *world, _ string) {
			node, err := w.outside.Get(w.ctx, "/s/bad")
			require.NoError(w, err)
			w.commit(coord.Set("/s/bad", []byte(change(string(node.Data))), coord.AnyVersion))
		}
	}
	deleteLocks := coord.Delete("/s/bad/locks", 0)
	for damage, apply := range map[string]func(w *world, tagPath string){
		"garbage":      setHandle(func(string) string { return "\xac\xed" }),
		"newer format": setHandle(func(h string) string { return strings.Replace(h, `"v":1`, `"v":3`, 1) }),
		"key climbs":   setHandle(func(h string) string { return strings.Replace(h, `"key":"`, `"key":"../`, 1) }),
		"no children":  func(w *world, tag string) { w.commit(deleteLocks, coord.Delete(tag, 0)) },
		"stray child":  func(w *world, _ string) { w.commit(deleteLocks, coord.Create("/s/bad/stray", nil)) },
		"Flink's entry": func(w *world, tag string) {
			w.commit(coord.Delete(tag, 0), coord.Set("/s/bad", []byte("\xac\xed"), coord.AnyVersion))
		},
	} {
		t.Run(damage, func(t *testing.T) {
			inWorld(t, func(w *world) {
				writer := w.process()
				writer.add("bad", "good")
				require.NoError(w, writer.Close())
				apply(w, w.tagPath("bad"))

				p := w.process()
				entries, err := p.GetAllAndLock(w.ctx)
				require.NoError(w, err)
				require.Equal(w, []string{"bad", "good"}, names(entries))
				_, err = entries[0].Value(w.ctx)
				require.ErrorIs(w, err, handlestore.ErrCorrupt)
				require.NoError(w, entries[1].Err)

				_, err = p.AddAndLock(w.ctx, "bad", "")
				require.ErrorIs(w, err, coord.ErrExists)
				_, err = p.PutAndLock(w.ctx, "bad", "")
				require.ErrorIs(w, err, handlestore.ErrCorrupt)
				_, _ = p.Collect(w.ctx)
				assert.Len(w, w.keys(), 2)

				require.True(w, p.remove("bad"))
				assert.Equal(w, []string{".store", "good"}, w.children("/s"))
				_, err = p.Collect(w.ctx)
				require.NoError(w, err)
				assert.Equal(w, []string{entries[1].Key}, w.keys())
			})
		})
	}
}

func TestEntryThatLostItsTagIsNotTakenForRemoved(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.process()
		p.add("a")
		w.commit(coord.Delete(w.tagPath("a"), 0))

		plan, err := p.PlanCollect(w.ctx)
		require.ErrorIs(w, err, handlestore.ErrCorrupt)
		assert.Zero(w, plan)
		collected, err := p.Collect(w.ctx)
		require.ErrorIs(w, err, handlestore.ErrCorrupt)
		assert.Zero(w, collected)
		_, err = w.process().AddAndLock(w.ctx, "a", "")
		require.ErrorIs(w, err, handlestore.ErrCorrupt)
		assert.Len(w, w.keys(), 1)

		require.True(w, p.remove("a"))
		assert.Equal(w, []string{".store"}, w.children("/s"))
	})
}

func (w *world) tagPath(name string) string {
	tags := slices.DeleteFunc(w.children("/s/"+name), func(child string) bool { return child == "locks" })
	require.Len(w, tags, 1)
	return "/s/" + name + "/" + tags[0]
}

func TestEntryThatLostItsTagIsRecoveredAsDamagedAndKeptWhileHeld(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.process(), w.process()
		a.add("x")
		w.commit(coord.Delete(w.tagPath("x"), 0))
		_, err := b.GetAndLock(w.ctx, "x")
		require.ErrorIs(w, err, handlestore.ErrCorrupt)
		entries, err := b.GetAllAndLock(w.ctx)
		require.NoError(w, err)
		require.Len(w, entries, 1)
		require.ErrorIs(w, entries[0].Err, handlestore.ErrCorrupt)

		assert.False(w, a.remove("x"))
		assert.Len(w, w.keys(), 1)
	})
}

func TestDestroyRemovesAnyDamage(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.process()
		p.add("x")
		w.commit(coord.Create("/s/x/y", nil), coord.Create("/s/x/y/z", nil), coord.Set("/s/.store", []byte("junk"), 0))
		require.NoError(w, p.Destroy(w.ctx))
		assert.Empty(w, w.children("/"))
		assert.Empty(w, w.keys())
	})
}

func TestLaterFormatIsToldFromDamage(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.process()
		p.add("x")
		for data, isLater := range map[string]bool{`{"v":3,"key":[]}`: true, `{"v":1}`: false} {
			w.commit(coord.Set("/s/x", []byte(data), coord.AnyVersion))
			_, err := p.Peek(w.ctx, "x")
			require.ErrorIs(w, err, handlestore.ErrCorrupt)
			assert.Equal(w, isLater, errors.Is(err, errors.ErrUnsupported))
		}
	})
}
