// Package blobs has the few lines that every test of a bucket's contents needs.
package blobs

import (
	"io"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob"
)

// Put stores value under key.
func Put(tb testing.TB, bucket blob.Bucket, key, value string) {
	tb.Helper()
	require.NoError(tb, bucket.Put(tb.Context(), key, strings.NewReader(value)))
}

// Read returns the value of key.
func Read(tb testing.TB, bucket blob.Bucket, key string) string {
	tb.Helper()
	value, err := ReadAll(bucket.Get(tb.Context(), key))
	require.NoError(tb, err)
	return value
}

// ReadAll reads and closes what a call has just opened.
func ReadAll(r io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer r.Close()
	var value strings.Builder
	_, err = io.Copy(&value, r)
	return value.String(), err
}

// Keys returns every key below dir, sorted.
func Keys(tb testing.TB, bucket blob.Bucket, dir string) []string {
	tb.Helper()
	return Names(tb, bucket.List(tb.Context(), dir))
}

// Names returns a listing's keys, sorted, with a slash after each directory.
func Names(tb testing.TB, listing iter.Seq2[blob.Info, error]) []string {
	tb.Helper()
	infos, err := Gather(listing)
	require.NoError(tb, err)
	var names []string
	for _, info := range infos {
		if info.IsDir {
			info.Key += "/"
		}
		names = append(names, info.Key)
	}
	slices.Sort(names)
	return names
}

// Gather returns what a listing yields before its first error.
func Gather(listing iter.Seq2[blob.Info, error]) ([]blob.Info, error) {
	var infos []blob.Info
	for info, err := range listing {
		if err != nil {
			return infos, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// OnRead is an empty reader that acts when it is reached. In an io.MultiReader,
// it makes something happen in the middle of a Put.
type OnRead func()

func (act OnRead) Read([]byte) (int, error) {
	act()
	return 0, io.EOF
}
