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

func inspectMember(dir string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("it is unreadable: %v", problem)
		}
	}()
	applied, err := inspectDatabase(datadir.ToBackendFileName(dir))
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
func inspectLog(dir string) (uint64, error) {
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

// inspectDatabase returns the index of the last log entry that was applied.
func inspectDatabase(path string) (applied uint64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if info.Size() == 0 {
		return 0, errors.New("its database is empty")
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Nanosecond})
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("its database is cut short")
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
				applied = binary.BigEndian.Uint64(index)
			}
		}
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return inspectBucket(bucket) })
	})
	return applied, err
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
