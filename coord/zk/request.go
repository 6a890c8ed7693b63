package zk

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	gozk "github.com/go-zookeeper/zk"

	"github.com/holdfast/holdfast/coord/driver"
)

const (
	// maxRequestSize is ZooKeeper's default limit. It answers a larger request by
	// dropping the connection, and with it everything else in flight.
	maxRequestSize = 1<<20 - 1
	// opOverhead is more than the bytes that a request spends on an op apart from
	// its path and data, the longest ACL included.
	opOverhead = 96
)

// call runs one request about size bytes of paths and data. The client takes no
// context, so a call that can be cancelled waits in a goroutine.
func call[T any](ctx context.Context, s *session, size int, request func(*link) (T, error)) (T, error) {
	var none T
	if size+opOverhead > maxRequestSize {
		return none, failure(driver.TooLarge, fmt.Errorf("a request of %d bytes is over ZooKeeper's limit of 1 MiB", size+opOverhead))
	}
	l, err := s.enlist(ctx)
	if err != nil {
		return none, err
	}
	if ctx.Done() == nil {
		return send(s, l, request)
	}
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := send(s, l, request)
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// send is the work of an enlisted worker.
func send[T any](s *session, l *link, request func(*link) (T, error)) (T, error) {
	defer s.workers.Done()
	l.calls.Add(1)
	value, err := request(l)
	l.calls.Add(-1)
	return value, s.judge(l, err)
}

// judge classifies a request's error, and acts on what it says about the session.
func (s *session) judge(l *link, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, gozk.ErrSessionExpired):
		s.end(errExpired)
		l.fail(errExpired)
	case errors.Is(err, gozk.ErrSessionMoved):
		l.fail(err) // Connecting again moves the session back to where we are.
	}
	return l.classify(err)
}

func (s *session) Children(ctx context.Context, path string) ([]string, error) {
	return call(ctx, s, len(path), func(l *link) ([]string, error) {
		names, _, err := l.client.Children(path)
		return names, err
	})
}

func (s *session) Commit(ctx context.Context, ops []driver.Op) (int64, error) {
	requests, size := make([]any, len(ops)), 0
	for i, op := range ops {
		size += len(op.Path) + len(op.Data) + opOverhead
		switch op.Kind {
		case driver.Create:
			requests[i] = &gozk.CreateRequest{Path: op.Path, Data: op.Data, Acl: s.acl}
		case driver.CreateEphemeral:
			requests[i] = &gozk.CreateRequest{Path: op.Path, Data: op.Data, Acl: s.acl, Flags: gozk.FlagEphemeral}
		case driver.Set:
			requests[i] = &gozk.SetDataRequest{Path: op.Path, Data: op.Data, Version: wireVersion(op.Version)}
		case driver.Delete:
			requests[i] = &gozk.DeleteRequest{Path: op.Path, Version: wireVersion(op.Version)}
		case driver.Check:
			requests[i] = &gozk.CheckVersionRequest{Path: op.Path, Version: wireVersion(op.Version)}
		default:
			return 0, failure(driver.Invalid, fmt.Errorf("unknown %v", op.Kind))
		}
	}
	return call(ctx, s, size, func(l *link) (int64, error) {
		results, err := l.client.Multi(requests...)
		if culprit := slices.IndexFunc(results, func(r gozk.MultiResponse) bool { return r.Error != nil }); culprit >= 0 {
			return 0, &opError{index: culprit, err: results[culprit].Error}
		}
		if err != nil || len(results) == 0 || results[0].Stat == nil {
			return 0, err
		}
		return results[0].Stat.Mzxid, nil
	})
}

// wireVersion narrows a version to ZooKeeper's 32 bits. One that does not fit
// becomes the last that a node can reach, so that it cannot wrap into a match.
func wireVersion(version int64) int32 {
	if version < driver.AnyVersion || version >= math.MaxUint32 {
		return -2
	}
	return int32(version)
}

// Sync sends a multi that writes nothing, because a server answers ZooKeeper's
// own sync without a quorum. A refused multi passes through the quorum as well.
func (s *session) Sync(ctx context.Context) error {
	_, err := s.Commit(ctx, []driver.Op{{Kind: driver.Check, Path: "/", Version: driver.AnyVersion}})
	if _, refused := errors.AsType[*opError](err); refused && errors.Is(err, gozk.ErrNoAuth) {
		return nil
	}
	return err
}

func (s *session) KeepAlive(ctx context.Context) error {
	_, err := call(ctx, s, 0, func(l *link) (struct{}, error) { return struct{}{}, l.ping() })
	return err
}

// ping asks about the root, since the client's own pings report no answer. A refusal is an answer too.
func (l *link) ping() error {
	if _, _, err := l.client.Exists("/"); !errors.Is(err, gozk.ErrNoAuth) {
		return err
	}
	return nil
}
