// Package stale recognises an old copy of a coordinator's tree, which shares its
// storage with the tree that is in use.
//
// Writers store a file before its pointer, and delete it only once the pointer is
// marked or gone. So no crash leaves a pointer without its file. In an old copy
// that is the fate of each file that the current tree has replaced, and the
// replacements look like orphans.
package stale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// Err is handlestore.ErrStale.
var Err = errors.New("the coordinator's tree may be a stale copy")

// Error is [Err] with its evidence.
type Error struct {
	// Seen says what was seen, for people.
	Seen string
	// Inconclusive is set if crashes could have left the same.
	Inconclusive bool
}

func (e *Error) Error() string {
	return fmt.Sprintf("%v: %s. Another coordinator may hold the current tree, and need these files. If none does, override with --allow-stale (in Go, AllowStale)", Err, e.Seen)
}

func (e *Error) Unwrap() error { return Err }

// IsInconclusive tells whether err is an [*Error] with that field set.
func IsInconclusive(err error) bool {
	evidence, ok := errors.AsType[*Error](err)
	return ok && evidence.Inconclusive
}

// Pointer is an entry, and the key of its file.
type Pointer struct {
	Node, File string
	// Ignored is set for a marked or damaged entry, whose file may well be missing,
	// and for one that holds its value.
	Ignored bool
	// Unchanged reads the entry again, and tells whether it is still unmarked and
	// names File.
	Unchanged func(context.Context) (bool, error)
}

// Compare returns a handle store's pointers that lack a file, and the keys of its
// files that lack a pointer.
func Compare(files []blob.Info, pointers []Pointer) (unlisted []Pointer, unnamed []string) {
	isNamed := make(map[string]bool, len(files))
	for _, info := range files {
		isNamed[info.Key] = false
	}
	for _, p := range pointers {
		if _, listed := isNamed[p.File]; listed {
			isNamed[p.File] = true
		} else if !p.Ignored {
			unlisted = append(unlisted, p)
		}
	}
	for key, named := range isNamed {
		if !named {
			unnamed = append(unnamed, key)
		}
	}
	return unlisted, unnamed
}

// WrittenBy keeps those of keys that the store with this id and key prefix wrote.
func WrittenBy(storeID, prefix string, keys []string) []string {
	return slices.DeleteFunc(keys, func(key string) bool {
		id, _, ok := format.ParseBlobKey(strings.TrimPrefix(key, prefix))
		return !ok || id != storeID
	})
}

// Check fails with an [*Error] if there are unnamed files, and one of the pointers
// has really lost its file. Otherwise it sends no request unless there are both. The session
// is nil for pointers that are not in a coordinator.
//
// The age of the unnamed files is not considered: the missing file has none to
// compare with, and a write to the copy would make them all look old.
func Check(ctx context.Context, session *coord.Session, bucket blob.Bucket, unlisted []Pointer, unnamed []string) error {
	if len(unnamed) == 0 {
		return nil
	}
	dangling, err := confirm(ctx, session, bucket, unlisted)
	if err != nil || len(dangling) == 0 {
		return err
	}
	return &Error{Seen: fmt.Sprintf("the file of %s is missing, and nothing points to %s",
		andMore(dangling[0].Node, len(dangling)), andMore(slices.Min(unnamed), len(unnamed)))}
}

// confirm depends on its order. A file that is absent between two reads of an
// unchanged pointer was not written after the listing, nor removed with its pointer.
func confirm(ctx context.Context, session *coord.Session, bucket blob.Bucket, pointers []Pointer) ([]Pointer, error) {
	pointers, err := filter(pointers, func(p Pointer) (bool, error) {
		_, err := bucket.Stat(ctx, p.File)
		return errors.Is(err, blob.ErrNotFound), failure.Ignore(err, blob.ErrNotFound)
	})
	if err != nil || len(pointers) == 0 {
		return nil, err
	}
	if session != nil {
		if err := session.Sync(ctx); err != nil {
			return nil, err
		}
	}
	return filter(pointers, func(p Pointer) (bool, error) { return p.Unchanged(ctx) })
}

func filter(pointers []Pointer, keep func(Pointer) (bool, error)) (kept []Pointer, _ error) {
	keeps := make([]bool, len(pointers))
	errs := async.Each(len(pointers), func(i int) (err error) {
		keeps[i], err = keep(pointers[i])
		return err
	})
	for i, p := range pointers {
		if keeps[i] {
			kept = append(kept, p)
		}
	}
	return kept, cmp.Or(errs...)
}

func andMore(first string, all int) string {
	if all == 1 {
		return fmt.Sprintf("%q", first)
	}
	return fmt.Sprintf("%q (and %d more)", first, all-1)
}
