// Package blob stores large values under slash-separated keys, in a directory,
// in memory, or in any store that registers a URL scheme.
//
//	bucket, err := blob.Open(ctx, "file:///var/lib/myapp")
//
// Importing [github.com/holdfast/holdfast/blob/s3] adds s3:// URLs.
//
// Keys are laid out like files, so do not use one key as the directory of
// another: S3 accepts both "a" and "a/b", but a directory and memory do not.
package blob

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"
)

// Errors that every bucket reports alike. Test for them with [errors.Is].
var (
	// ErrNotFound means that the bucket answered, and holds no such key.
	ErrNotFound = errors.New("no such key")
	// ErrInvalid means that a key, URL or option was refused and nothing was done.
	ErrInvalid = errors.New("invalid argument")
	// ErrClosed means that the bucket was used after Close.
	ErrClosed = errors.New("the bucket is closed")
)

// Bucket is a store of values, safe for concurrent use. [CheckKey] says what a
// key is. A dir is a key that may end in a slash, or "" for the whole bucket.
type Bucket interface {
	// Put stores all of r under key, replacing any old value. It is atomic, and
	// durable once it returns. If r fails, the old value stays. After any other
	// failure the key holds the old value or the whole new one: a reply can be lost.
	Put(ctx context.Context, key string, r io.Reader) error

	// Get opens the value of key, or fails with ErrNotFound. The context also
	// bounds the reading. The caller must close the reader.
	Get(ctx context.Context, key string) (io.ReadCloser, error)

	// Stat describes the value of key, or fails with ErrNotFound.
	Stat(ctx context.Context, key string) (Info, error)

	// List yields every key below dir once, in no promised order, and stops after
	// an error. It matches whole segments: "job1" does not cover "job10/a". Keys
	// put or deleted meanwhile may be missed, but no others.
	List(ctx context.Context, dir string) iter.Seq2[Info, error]

	// ListDir is List for one level: it yields the keys directly in dir, and each
	// subdirectory that has a key below it.
	ListDir(ctx context.Context, dir string) iter.Seq2[Info, error]

	// Delete removes keys durably, in no promised order. A missing key is no
	// error. An invalid key removes nothing; other failures may remove some.
	Delete(ctx context.Context, keys ...string) error

	// Close releases the bucket and keeps its values. It can be repeated.
	Close() error
}

// Info describes a value or, from [Bucket.ListDir], a subdirectory.
type Info struct {
	// Key is the full key in the bucket, with no trailing slash.
	Key string
	// Size is in bytes, and zero for a directory.
	Size int64
	// ModTime is the time of writing by the store's clock, and zero for a directory.
	ModTime time.Time
	// IsDir marks a subdirectory.
	IsDir bool
}
