package blobtest

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

// largeSize is enough for a multipart upload with a short last part.
const largeSize = 11<<20 + 17

// noise repeats a block of prime length, so that parts out of order differ.
func noise(size int64) io.Reader {
	block := make([]byte, 65537)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // It never fails.
	var blocks []io.Reader
	for text := string(block); int64(len(blocks)*len(text)) < size; {
		blocks = append(blocks, strings.NewReader(text))
	}
	return io.LimitReader(io.MultiReader(blocks...), size)
}

func valuesComeBack(t *testing.T, bucket blob.Bucket) {
	for _, value := range []string{"a longer value", "short", "", "\x00\xff\r\n", "\x1f\x8b not gzip"} {
		require.NoError(t, bucket.Put(t.Context(), "dir/key", iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(value)))))
		assert.Equal(t, value, blobs.Read(t, bucket, "dir/key"))

		infos, err := blobs.Gather(bucket.List(t.Context(), ""))
		require.NoError(t, err)
		require.Len(t, infos, 1)
		stat, err := bucket.Stat(t.Context(), "dir/key")
		require.NoError(t, err)
		for _, info := range append(infos, stat) {
			assert.Equal(t, blob.Info{Key: "dir/key", Size: int64(len(value)), ModTime: info.ModTime}, info)
			assert.WithinDuration(t, time.Now(), info.ModTime, 15*time.Minute)
		}
	}
}

func largeValueStreams(t *testing.T, bucket blob.Bucket) {
	sent, received := crc32.NewIEEE(), crc32.NewIEEE()
	require.NoError(t, bucket.Put(t.Context(), "large", io.TeeReader(noise(largeSize), sent)))
	r, err := bucket.Get(t.Context(), "large")
	require.NoError(t, err)
	size, err := io.Copy(received, r)
	require.NoError(t, errors.Join(err, r.Close()))
	assert.EqualValues(t, largeSize, size)
	assert.Equal(t, sent.Sum32(), received.Sum32())

	ctx, cancel := context.WithCancel(t.Context())
	r, err = bucket.Get(ctx, "large")
	cancel()
	_, err = blobs.ReadAll(r, err)
	assert.ErrorIs(t, err, context.Canceled, "the context bounds the reading")
}

func missingKeys(t *testing.T, bucket blob.Bucket) {
	assert.Empty(t, blobs.Keys(t, bucket, ""))
	blobs.Put(t, bucket, "dir/key", "value")
	for _, key := range []string{"absent", "absent/key", "dir", "dir/ke", "dir/key/below"} {
		_, err := bucket.Get(t.Context(), key)
		assert.ErrorIs(t, err, blob.ErrNotFound, key)
		_, err = bucket.Stat(t.Context(), key)
		assert.ErrorIs(t, err, blob.ErrNotFound, key)
		assert.NoError(t, bucket.Delete(t.Context(), key))
	}
	assert.Equal(t, "value", blobs.Read(t, bucket, "dir/key"))
}

func failedPutKeepsOldValue(t *testing.T, bucket blob.Bucket) {
	blobs.Put(t, bucket, "key", "old")
	broken := errors.New("the source broke")
	for _, cut := range []struct {
		key   string
		after int64
		err   error
	}{
		{"key", 0, broken},
		{"new/key", 100, broken},
		// A cut-off download reports this, and io.ReadFull makes it look like an end.
		{"key", 100, io.ErrUnexpectedEOF},
		{"key", largeSize, io.ErrUnexpectedEOF},
	} {
		err := bucket.Put(t.Context(), cut.key, io.MultiReader(noise(cut.after), iotest.ErrReader(cut.err)))
		assert.ErrorIs(t, err, cut.err, "after %d bytes", cut.after)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	assert.ErrorIs(t, bucket.Put(ctx, "key", io.MultiReader(noise(100), blobs.OnRead(cancel))), context.Canceled)

	assert.Equal(t, "old", blobs.Read(t, bucket, "key"))
	assert.Equal(t, []string{"key"}, blobs.Names(t, bucket.ListDir(t.Context(), "")))
}

func unfinishedPutIsInvisible(t *testing.T, bucket blob.Bucket) {
	blobs.Put(t, bucket, "old", "old")
	for _, key := range []string{"old", "dir/new"} {
		before := blobs.Read(t, bucket, "old")
		source, sink := io.Pipe()
		defer sink.CloseWithError(io.ErrClosedPipe)
		done := make(chan error, 1)
		go func() {
			done <- bucket.Put(t.Context(), key, source)
			source.Close()
		}()
		_, err := io.WriteString(sink, "half")
		require.NoError(t, err)

		assert.Equal(t, before, blobs.Read(t, bucket, "old"))
		assert.Equal(t, []string{"old"}, blobs.Keys(t, bucket, ""))
		assert.Equal(t, []string{"old"}, blobs.Names(t, bucket.ListDir(t.Context(), "")))

		require.NoError(t, sink.Close())
		require.NoError(t, <-done)
		assert.Equal(t, "half", blobs.Read(t, bucket, key))
	}
}
