package blobtest

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

func keysStayAsWritten(t *testing.T, bucket blob.Bucket) {
	names := []string{
		"a b", "a+b", "a%20b", "100%", "café", "日本語", "🦀", "a&b=c#d;e", "it's", ".hidden", "a..b",
		"x.attrs", "x.tmp", "__0x41__", "_metadata", strings.Repeat("n", 240),
	}
	var keys []string
	for _, name := range names {
		key := name + "/" + name
		keys = append(keys, key)
		blobs.Put(t, bucket, key, name)
	}
	slices.Sort(keys)
	assert.Equal(t, keys, blobs.Keys(t, bucket, ""))
	assert.Len(t, blobs.Names(t, bucket.ListDir(t.Context(), "")), len(names))
	for _, name := range names {
		key := name + "/" + name
		assert.Equal(t, name, blobs.Read(t, bucket, key))
		assert.Equal(t, []string{key}, blobs.Names(t, bucket.ListDir(t.Context(), name)))
		assert.Contains(t, blobs.Names(t, bucket.ListDir(t.Context(), "")), name+"/")
	}
	require.NoError(t, bucket.Delete(t.Context(), keys...))
	assert.Empty(t, blobs.Keys(t, bucket, ""))
}

// callAll makes every kind of call on key, and returns their errors by name.
func callAll(ctx context.Context, bucket blob.Bucket, key string) map[string]error {
	errs := map[string]error{}
	errs["Put"] = bucket.Put(ctx, key, strings.NewReader("new"))
	_, errs["Get"] = blobs.ReadAll(bucket.Get(ctx, key))
	_, errs["Stat"] = bucket.Stat(ctx, key)
	_, errs["List"] = blobs.Gather(bucket.List(ctx, key))
	_, errs["ListDir"] = blobs.Gather(bucket.ListDir(ctx, key))
	errs["Delete"] = bucket.Delete(ctx, "kept", key)
	return errs
}

func badKeysAreRefused(t *testing.T, bucket blob.Bucket) {
	blobs.Put(t, bucket, "kept", "old")
	for _, key := range []string{
		"", "/", "/kept", "kept/", "a//b", ".", "..", "./kept", "../kept", "a/../kept", "a\x00b", strings.Repeat("a/", 3000) + "a",
	} {
		for call, err := range callAll(t.Context(), bucket, key) {
			if isDir := key == "" || key == "kept/"; isDir && strings.HasPrefix(call, "List") {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, blob.ErrInvalid, "%s of %.20q", call, key)
			}
		}
	}
	assert.Equal(t, []string{"kept"}, blobs.Keys(t, bucket, ""))
	assert.Equal(t, "old", blobs.Read(t, bucket, "kept"))
}

func endedContextStopsEveryCall(t *testing.T, bucket blob.Bucket) {
	blobs.Put(t, bucket, "kept", "old")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for call, err := range callAll(ctx, bucket, "kept") {
		assert.ErrorIs(t, err, context.Canceled, call)
	}
	assert.Equal(t, "old", blobs.Read(t, bucket, "kept"))
}

func closeStopsEveryCall(t *testing.T, bucket blob.Bucket) {
	require.NoError(t, bucket.Close())
	for call, err := range callAll(t.Context(), bucket, "key") {
		assert.ErrorIs(t, err, blob.ErrClosed, call)
	}
}
