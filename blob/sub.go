package blob

import (
	"cmp"
	"context"
	"io"
	"iter"
	"strings"
	"sync/atomic"
)

// Sub returns the part of bucket below dir, with keys relative to dir. No key
// reaches outside it. Closing it leaves bucket open. If dir is invalid, every
// call fails with [ErrInvalid].
func Sub(bucket Bucket, dir string) Bucket {
	clean, err := cleanDir(dir)
	return &subBucket{parent: bucket, dir: clean, dirErr: opError("use the directory", dir, err)}
}

type subBucket struct {
	parent Bucket
	dir    string
	dirErr error
	closed atomic.Bool
}

func (s *subBucket) usable() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return s.dirErr
}

func (s *subBucket) fullKey(op, key string) (string, error) {
	if err := s.usable(); err != nil {
		return "", err
	}
	return joinKey(s.dir, key), opError(op, key, CheckKey(key))
}

func (s *subBucket) Put(ctx context.Context, key string, r io.Reader) error {
	full, err := s.fullKey("put", key)
	if err != nil {
		return err
	}
	return s.parent.Put(ctx, full, r)
}

func (s *subBucket) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	full, err := s.fullKey("get", key)
	if err != nil {
		return nil, err
	}
	return s.parent.Get(ctx, full)
}

func (s *subBucket) Stat(ctx context.Context, key string) (Info, error) {
	full, err := s.fullKey("stat", key)
	if err != nil {
		return Info{}, err
	}
	info, err := s.parent.Stat(ctx, full)
	return s.relative(info), err
}

func (s *subBucket) List(ctx context.Context, dir string) iter.Seq2[Info, error] {
	return s.list(ctx, dir, s.parent.List)
}

func (s *subBucket) ListDir(ctx context.Context, dir string) iter.Seq2[Info, error] {
	return s.list(ctx, dir, s.parent.ListDir)
}

func (s *subBucket) list(ctx context.Context, dir string, list func(context.Context, string) iter.Seq2[Info, error]) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		clean, err := cleanDir(dir)
		if err := cmp.Or(s.usable(), opError("list", dir, err)); err != nil {
			yield(Info{}, err)
			return
		}
		for info, err := range list(ctx, joinKey(s.dir, clean)) {
			if !yield(s.relative(info), err) {
				return
			}
		}
	}
}

func (s *subBucket) relative(info Info) Info {
	info.Key = strings.TrimPrefix(info.Key, s.dir+"/")
	return info
}

func (s *subBucket) Delete(ctx context.Context, keys ...string) error {
	if err := cmp.Or(s.usable(), checkKeys(keys, CheckKey)); err != nil {
		return err
	}
	full := make([]string, len(keys))
	for i, key := range keys {
		full[i] = joinKey(s.dir, key)
	}
	return s.parent.Delete(ctx, full...)
}

func (s *subBucket) Close() error {
	s.closed.Store(true)
	return nil
}
