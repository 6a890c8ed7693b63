package blob

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
)

func (d *dirBucket) Delete(ctx context.Context, keys ...string) error {
	if err := cmp.Or(usable(ctx, d.closed.Load()), checkKeys(keys, checkFileKey)); err != nil {
		return err
	}
	d.removeLeftovers()
	namesByDir := map[string][]string{}
	for _, key := range keys {
		dir, name := splitKey(key)
		namesByDir[dir] = append(namesByDir[dir], name)
	}
	var first error
	for _, dir := range slices.Sorted(maps.Keys(namesByDir)) {
		// A key that is gone is synced too: its remover may have died before that.
		err := d.deleteIn(ctx, dir, namesByDir[dir])
		first = cmp.Or(first, err, opError("delete from", dir, d.syncer.syncRemoval(d.path(dir))))
		if ctx.Err() != nil && first != nil {
			break
		}
	}
	return first
}

// deleteIn goes on past a failure, and returns the first.
func (d *dirBucket) deleteIn(ctx context.Context, dir string, names []string) error {
	var first error
	err := d.inRoot(func(root *os.Root) error {
		defer pruneIn(root, dir)
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				return err
			}
			key := joinKey(dir, name)
			first = cmp.Or(first, opError("delete", key, removeKey(root, key)))
		}
		return nil
	})
	if isAbsent(err) {
		return nil
	}
	return cmp.Or(first, opError("delete from", dir, err))
}

func removeKey(root *os.Root, key string) error {
	err := root.Remove(key)
	if err == nil || isAbsent(err) {
		return nil
	}
	if stat, statErr := root.Lstat(key); statErr == nil && stat.IsDir() {
		removeEmptyTree(root, key)
		return nil
	}
	return err
}

// removeEmptyTree removes dir if only directories lie below it.
func removeEmptyTree(root *os.Root, dir string) bool {
	entries, err := readDir(root, dir)
	if err != nil || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() }) {
		return isAbsent(err)
	}
	for _, entry := range entries {
		if !removeEmptyTree(root, joinKey(dir, entry.Name())) {
			return false
		}
	}
	return removeDir(root, dir)
}

// prune removes dir and its parents for as long as they are empty.
func (d *dirBucket) prune(dir string) {
	_ = d.inRoot(func(root *os.Root) error { // An empty directory does no harm.
		pruneIn(root, dir)
		return nil
	})
}

func pruneIn(root *os.Root, dir string) {
	for dir != "" && removeDir(root, dir) {
		dir = parentOf(dir)
	}
}

// removeDir tells whether dir is now gone. The system refuses to remove one that
// holds anything, which is all that pruning needs to be safe beside any Put.
func removeDir(root *os.Root, dir string) bool {
	err := rmdir(root, dir)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
