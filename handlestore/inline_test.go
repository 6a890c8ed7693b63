package handlestore_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/handlestore"
)

const (
	inlineLimit = 20
	largeValue  = "with its quotes, over the limit"
)

func (w *world) inlineProcess() *process {
	p := w.process()
	store, err := handlestore.New(p.session, handlestore.JSON[string](), handlestore.Config{Path: "/s", Bucket: p.blobs, Prefix: "values", InlineBytes: inlineLimit})
	require.NoError(w, err)
	w.Cleanup(func() { p.coord.Heal(); _ = store.Close() })
	p.Store = store
	return p
}

func (p *process) put(name, value string) handlestore.Version {
	version, err := p.PutAndLock(p.w.ctx, name, value)
	require.NoError(p.w, err)
	return version
}

func (p *process) bytes(name string) []byte {
	r, err := p.peek(name).Open(p.w.ctx)
	require.NoError(p.w, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	require.NoError(p.w, err)
	return data
}

func TestInlineValuesNeedNoBucket(t *testing.T) {
	inWorld(t, func(w *world) {
		p, plain := w.inlineProcess(), w.process()
		version, err := p.Replace(w.ctx, "a", p.add("b", "a"), "replaced")
		require.NoError(w, err)
		assert.Equal(w, version, p.peek("a").Version)
		p.put("b", "put")
		_, err = p.AddAndLock(w.ctx, "b", "taken")
		require.ErrorIs(w, err, coord.ErrExists)

		for _, reader := range []*process{p, plain} {
			entries, err := reader.GetAllAndLock(w.ctx)
			require.NoError(w, err)
			values, err := handlestore.Values(w.ctx, entries)
			require.NoError(w, err)
			assert.Equal(w, []string{"replaced", "put"}, values)
		}
		assert.False(w, p.remove("a"))
		assert.True(w, plain.remove("a"))
		require.NoError(w, errors.Join(p.Close(), plain.Close()))
		assert.Zero(w, p.blobs.Count(blobfaults.All)+plain.blobs.Count(blobfaults.All))
	})
}

func TestTheInlineLimitIsExact(t *testing.T) {
	for _, limit := range []int{0, 1, handlestore.MaxInlineBytes} {
		for _, size := range []int{0, limit, limit + 1, limit + 2, 100 << 10} {
			inWorld(t, func(w *world) {
				config := handlestore.Config{Path: "/s", Bucket: w.bucket, Prefix: "values", InlineBytes: limit}
				store, err := handlestore.New(w.outside, handlestore.Bytes(), config)
				require.NoError(w, err)
				defer store.Close()
				value, reader := bytes.Repeat([]byte{0xff, 0, 'a'}, size)[:size], w.process()
				_, err = store.AddAndLock(w.ctx, "whole", value)
				require.NoError(w, err)
				_, err = store.AddAndLockFrom(w.ctx, "streamed", iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(value))))
				require.NoError(w, err)
				for _, name := range []string{"whole", "streamed"} {
					e := reader.peek(name)
					assert.Equal(w, limit > 0 && size <= limit, e.Key == "", "%s, %d bytes, limit %d", name, size, limit)
					assert.EqualValues(w, size, e.Size)
					assert.Equal(w, value, reader.bytes(name))
				}
			})
		}
	}
}

func TestAFailedStreamStoresNothingInline(t *testing.T) {
	for _, cause := range []error{io.ErrUnexpectedEOF, errors.New("broken")} {
		for _, size := range []int{0, 1, inlineLimit, inlineLimit + 1, 2 * inlineLimit} {
			inWorld(t, func(w *world) {
				p := w.inlineProcess()
				p.put("x", "old")
				stream := io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(cause))
				_, err := p.PutAndLockFrom(w.ctx, "x", iotest.DataErrReader(stream))
				require.ErrorIs(w, err, cause)
				assert.Equal(w, "old", p.value("x"))
				assert.Empty(w, w.keys())
			})
		}
	}
}

func TestAValueCrossesTheInlineLimitBothWays(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.inlineProcess()
		p.put("x", "small")
		small := p.peek("x")
		_, err := p.Replace(w.ctx, "x", small.Version, largeValue)
		require.NoError(w, err)
		large := p.peek("x")
		assert.Equal(w, []string{large.Key}, w.keys())
		assert.Equal(w, largeValue, p.value("x"))
		asItWas, err := small.Value(w.ctx)
		require.NoError(w, err)
		assert.Equal(w, "small", asItWas)

		_, err = p.Replace(w.ctx, "x", small.Version, "stale")
		require.ErrorIs(w, err, coord.ErrBadVersion)
		_, err = p.Replace(w.ctx, "x", large.Version, "small again")
		require.NoError(w, err)
		assert.Empty(w, w.keys())
		_, err = large.Value(w.ctx)
		require.ErrorIs(w, err, handlestore.ErrReplaced)

		w.process().put("x", "small")
		assert.Len(w, w.keys(), 1, "a store without the option writes a file")
	})
}

func TestAnInlineWriteOfUnknownOutcomeSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.inlineProcess()
		version := p.put("x", largeValue)
		landed := p.coord.PauseAfter(faults.When{Ops: faults.Commit, Path: "/x"})
		_, err := p.Replace(w.cancelAt(landed), "x", version, "small")
		require.ErrorIs(w, err, coord.ErrOutcomeUnknown)
		landed.Release()
		assert.Equal(w, "small", p.value("x"))
	})
}

func TestADamagedInlineValueIsDetected(t *testing.T) {
	for _, damage := range [][2]string{{`"data":"ImFiYyI="`, `"data":"ImFiZCI="`}, {`"data":"ImFiYyI="`, `"data":""`}, {`"v":2`, `"v":1`}} {
		inWorld(t, func(w *world) {
			p := w.inlineProcess()
			p.put("x", "abc")
			node, err := w.outside.Get(w.ctx, "/s/x")
			require.NoError(w, err)
			w.commit(coord.Set("/s/x", []byte(strings.Replace(string(node.Data), damage[0], damage[1], 1)), coord.AnyVersion))
			entries, err := p.List(w.ctx)
			require.NoError(w, err)
			_, err = entries[0].Value(w.ctx)
			require.ErrorIs(w, err, handlestore.ErrCorrupt)
			require.NotErrorIs(w, err, errors.ErrUnsupported)
			assert.True(w, p.remove("x"))
		})
	}
}

func TestABadInlineLimitIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, limit := range []int{-1, handlestore.MaxInlineBytes + 1} {
			_, err := handlestore.New(w.outside, handlestore.Bytes(), handlestore.Config{Path: "/s", Bucket: w.bucket, InlineBytes: limit})
			assert.ErrorIs(w, err, coord.ErrInvalid)
		}
	})
}

// The fixture stands for what users have stored. Never change it.
func TestFormat2Opens(t *testing.T) {
	inWorld(t, func(w *world) {
		w.load("testdata/format-2.json")
		p := w.process()
		entries, err := p.GetAllAndLock(w.ctx)
		require.NoError(w, err)
		require.Equal(w, []string{"empty", "file", "inline"}, names(entries))
		assert.Empty(w, p.bytes("empty"))
		assert.Equal(w, "half removed", p.value("file"))
		assert.Equal(w, "café", p.value("inline"))

		found, err := p.Collect(w.ctx)
		require.NoError(w, err)
		assert.Equal(w, []string{"marked"}, found.Marked)
		assert.Equal(w, []string{entries[1].Key}, w.keys())
	})
}
