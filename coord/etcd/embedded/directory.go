package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// What a data directory holds.
const (
	// memberName is etcd's own data, in etcd's own versioned format.
	memberName = "member"
	// lockName is locked while a server runs.
	lockName = "holdfast.lock"
	// creatingName exists until the first start is complete. etcd cannot open
	// what an interrupted first start leaves, and no client has written to it.
	creatingName = "holdfast.creating"
	// unservedName dates from a moment since which nothing has listened.
	unservedName = "holdfast.unserved"
)

// dyingTime is how long a process that was just killed may still hold the lock.
const dyingTime = 250 * time.Millisecond

// directory is a locked data directory.
type directory struct {
	path string
	lock *flock.Flock
}

func openDirectory(path string) (*directory, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the directory for embedded etcd: %w", err)
	}
	d := &directory{path: path}
	d.lock = flock.New(d.file(lockName), flock.SetPermissions(0o600))
	ctx, cancel := context.WithTimeout(context.Background(), dyingTime)
	defer cancel()
	locked, err := d.lock.TryLockContext(ctx, dyingTime/25)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("cannot lock the directory of embedded etcd: %w", err)
	}
	if !locked {
		return nil, d.inUse()
	}
	if err := d.prepare(); err != nil {
		return nil, errors.Join(err, d.release())
	}
	return d, nil
}

func (d *directory) inUse() error {
	return fmt.Errorf(`embedded etcd in %s is %w by another process: to share it, run "holdfast serve etcd" and connect by etcd://`, d.path, ErrInUse)
}

func (d *directory) file(name string) string { return filepath.Join(d.path, name) }

func (d *directory) release() error { return d.lock.Close() }

func (d *directory) prepare() error {
	if _, err := os.Stat(d.file(creatingName)); err == nil && !d.holdsKeys() {
		return os.RemoveAll(d.file(memberName))
	}
	if _, err := os.Stat(d.file(memberName)); !errors.Is(err, fs.ErrNotExist) {
		return d.inspect()
	}
	if err := os.WriteFile(d.file(creatingName), nil, 0o600); err != nil {
		return fmt.Errorf("cannot write to the directory of embedded etcd: %w", err)
	}
	return syncDirectory(d.path)
}

// markCreated must last before any client writes, or a later start would take
// the data for an interrupted first start.
func (d *directory) markCreated() error {
	err := os.Remove(d.file(creatingName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_ = syncDirectory(filepath.Dir(d.path)) // The parent need not be ours to read.
	return syncDirectory(d.path)
}

// unservedFor returns a time for which no remote client can have been heard, and
// starts counting if need be.
func (d *directory) unservedFor() (time.Duration, error) {
	info, err := os.Stat(d.file(unservedName))
	if err != nil {
		return 0, os.WriteFile(d.file(unservedName), nil, 0o600)
	}
	return time.Since(info.ModTime()), nil
}

func (d *directory) markServed() error {
	err := os.Remove(d.file(unservedName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, syncDirectory(d.path))
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
