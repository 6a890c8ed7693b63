package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

// inspect finds the damage that etcd would meet by starting afresh, or by a panic
// on a goroutine where nobody can recover it.
func (d *directory) inspect() error {
	err := inspectDatabase(datadir.ToBackendFileName(d.path))
	if err == nil && !wal.Exist(datadir.ToWALDir(d.path)) {
		err = errors.New("its write-ahead log is missing")
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("embedded etcd in %s is %w by another etcd, or by one that failed in this process", d.path, ErrInUse)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot open embedded etcd: %w", err)
	}
	return fmt.Errorf("embedded etcd in %s is damaged (restore the directory, or move it away to start empty): %w", d.path, err)
}

func inspectDatabase(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("its database is unreadable: %v", problem)
		}
	}()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("its database is empty")
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Nanosecond})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("its database is cut short")
		}
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return inspectBucket(bucket) })
	})
}

// inspectBucket visits every page, and finds each key again from the top.
func inspectBucket(bucket *bolt.Bucket) error {
	var previous []byte
	finder := bucket.Cursor()
	return bucket.ForEach(func(key, _ []byte) error {
		if found, _ := finder.Seek(key); !bytes.Equal(found, key) || bytes.Compare(previous, key) >= 0 {
			return errors.New("its database has keys out of order")
		}
		previous = key
		return nil
	})
}
