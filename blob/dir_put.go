package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// maxPruneRaces bounds how often a Put remakes a directory that others prune.
// Each loss needs another Delete to land within microseconds.
const maxPruneRaces = 1000

func (d *dirBucket) Put(ctx context.Context, key string, r io.Reader) error {
	if err := d.begin(ctx, key); err != nil {
		return opError("put", key, err)
	}
	d.removeLeftovers()
	err := d.putNamed(ctx, key, r)
	if err != nil {
		d.prune(parentOf(key))
	}
	if errors.Is(err, syscall.ENAMETOOLONG) {
		err = fmt.Errorf("%w: %w", ErrInvalid, syscall.ENAMETOOLONG)
	}
	return opError("put", key, err)
}

// putNamed writes a temporary file beside key and renames it. The temporary
// file keeps the directory from being pruned.
func (d *dirBucket) putNamed(ctx context.Context, key string, r io.Reader) error {
	dir, temp := parentOf(key), newTempKey(key)
	d.findLeftovers(dir)
	var file *os.File
	err := d.withDir(dir, func() error {
		return d.inRoot(func(root *os.Root) (err error) {
			file, err = root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.fileMode)
			return err
		})
	})
	if err != nil {
		return err
	}
	// Some file systems report a full disk only at Close.
	return d.publish(temp, key, cmp.Or(d.fill(ctx, file, r), file.Close()))
}

func (d *dirBucket) fill(ctx context.Context, file *os.File, r io.Reader) error {
	if err := copyValue(ctx, file, r); err != nil {
		return err
	}
	return d.syncer.syncFile(file)
}

// publish renames temp to key, or removes it if writing it failed.
func (d *dirBucket) publish(temp, key string, writeErr error) error {
	err := d.inRoot(func(root *os.Root) error {
		err := writeErr
		if err == nil {
			err = renameOver(root, temp, key)
		}
		if err != nil {
			_ = root.Remove(temp) // If this fails too, it goes later as a leftover.
		}
		return err
	})
	if err := cmp.Or(writeErr, err); err != nil {
		return err
	}
	return d.syncer.syncNewEntry(d.path(parentOf(key)))
}

func renameOver(root *os.Root, temp, key string) error {
	err := root.Rename(temp, key)
	if err == nil {
		return nil
	}
	if stat, statErr := root.Lstat(key); statErr != nil || !stat.IsDir() {
		return err
	}
	if !removeEmptyTree(root, key) {
		return errKeyIsDir
	}
	return root.Rename(temp, key)
}

// withDir runs step, which needs dir, and makes dir only if step misses it. No
// lock keeps other processes from pruning dir in between, so it tries again.
func (d *dirBucket) withDir(dir string, step func() error) error {
	err := step()
	for range maxPruneRaces {
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		// MkdirAll says "exists" of a directory that was made and pruned under it.
		if err = d.makeDir(dir); err == nil || errors.Is(err, fs.ErrExist) {
			err = step()
		}
	}
	if errors.Is(err, syscall.ENOTDIR) {
		return errDirIsKey
	}
	return err
}

func (d *dirBucket) makeDir(dir string) error {
	if err := os.MkdirAll(d.root, d.dirMode); err != nil || dir == "" {
		return err
	}
	return d.inRoot(func(root *os.Root) error { return root.MkdirAll(dir, d.dirMode) })
}

func (d *dirBucket) inRoot(use func(*os.Root) error) error {
	root, err := os.OpenRoot(d.root)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}
