package embedded

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// inspect finds the damage that etcd would meet by dropping writes in silence, or
// by a panic on a goroutine where nobody can recover it.
func (d *directory) inspect() error {
	err := inspectMember(d.path)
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

// holdsKeys tells a backup, restored after a first start failed, from what that
// start left.
func (d *directory) holdsKeys() (found bool) {
	_ = viewDatabase(d.path, func(tx *bolt.Tx) error { // What is half made cannot be read.
		if keys := tx.Bucket(schema.Key.Name()); keys != nil {
			first, _ := keys.Cursor().First()
			found = first != nil
		}
		return nil
	})
	return found
}

func inspectMember(dir string) error {
	var applied uint64 // the index of the last log entry in the database
	err := viewDatabase(dir, func(tx *bolt.Tx) error {
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
				applied = binary.BigEndian.Uint64(index)
			}
		}
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return inspectBucket(bucket) })
	})
	if err != nil {
		return err
	}
	if !wal.Exist(datadir.ToWALDir(dir)) {
		return errors.New("its write-ahead log is missing")
	}
	logged, err := inspectLog(datadir.ToWALDir(dir))
	if err != nil {
		return fmt.Errorf("its write-ahead log is unreadable: %w", err)
	}
	if logged < applied {
		return errors.New("its write-ahead log ends before its database does")
	}
	return nil
}

// inspectLog returns the index of the last whole entry.
func inspectLog(dir string) (_ uint64, err error) {
	defer recoverInto(&err)
	logger := zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic))
	snapshots, err := wal.ValidSnapshotEntries(logger, dir)
	if err != nil || len(snapshots) == 0 {
		return 0, cmp.Or(err, wal.ErrSnapshotNotFound)
	}
	newest := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(logger, dir, newest)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	_, _, entries, err := log.ReadAll()
	return newest.GetIndex() + uint64(len(entries)), err
}

func viewDatabase(dir string, view func(*bolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer recoverInto(&err)
	path := datadir.ToBackendFileName(dir)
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
		return view(tx)
	})
}

func recoverInto(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("a file has a broken structure: %v", problem)
	}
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
