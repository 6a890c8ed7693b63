package etcd

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/async"
)

// session is one lease.
type session struct {
	merger  merger
	cluster *cluster
	lease   int64
	timeout time.Duration
	seen    atomic.Int64 // the newest revision in the reply to a transaction
	landed  atomic.Int64 // commits since the last that was refused
	// lastDeleted is the node that the latest commit to end in a Delete removed.
	lastDeleted atomic.Pointer[string]

	group *async.Group // runs the watches, and ends with the session
}

func newSession(c *cluster, lease int64, timeout time.Duration) *session {
	return &session{cluster: c, lease: lease, timeout: timeout, group: async.NewGroup(context.Background())}
}

// silenceLimit is how long a member may be silent before others are tried. It leaves
// most of the session timeout for the change.
func silenceLimit(timeout time.Duration) time.Duration {
	return min(max(timeout, time.Second)/8, time.Second)
}

// ID is the lease as etcdctl prints it.
func (s *session) ID() string { return strconv.FormatInt(s.lease, 16) }

func (s *session) Timeout() time.Duration { return s.timeout }

func (s *session) Done() <-chan struct{} { return s.group.Context().Done() }

func (s *session) call(ctx context.Context, send request) error {
	if s.group.Err() != nil {
		return errSessionEnded
	}
	err := s.cluster.call(ctx, send)
	if driver.CodeOf(err) == driver.SessionEnded {
		s.group.Stop(nil)
	}
	return err
}

func (s *session) transact(ctx context.Context, txn *pb.TxnRequest) (reply *pb.TxnResponse, err error) {
	floor := s.seen.Load()
	err = s.call(ctx, func(ctx context.Context, l *link) (err error) {
		reply, err = l.kv.Txn(ctx, txn)
		l.checkTerm(reply.GetHeader())
		return err
	})
	if err != nil {
		return nil, err
	}
	revision := reply.GetHeader().GetRevision()
	if revision < floor {
		// Every transaction is linearizable, so the store itself went back. A backup
		// holds leases too, and this one may now own nodes that it has given up.
		s.cluster.config.Logger.Error("etcd lost writes", "session", s.ID(), "revision", revision, "seen", floor)
		s.group.Stop(nil)
		return nil, errRestored
	}
	for floor < revision && !s.seen.CompareAndSwap(floor, revision) {
		floor = s.seen.Load()
	}
	return reply, nil
}

func (s *session) KeepAlive(ctx context.Context) error {
	if s.group.Err() != nil {
		return errSessionEnded
	}
	return s.cluster.callWatched(ctx, silenceLimit(s.timeout), s.renew)
}

// renew asks the quorum first, because a deposed leader renews leases until it
// notices. Any leader elected after that answer starts the lease's time anew.
func (s *session) renew(ctx context.Context, l *link) error {
	s.cluster.probeData(l, max(s.timeout/2, minProbeLimit))
	if err := confirmQuorum(ctx, l.control); err != nil {
		return err
	}
	// Each renewal has a stream of its own. A member takes a stream's renewals in order,
	// and one passed to a frozen leader hangs until long after another is elected.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := l.lease.LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	// After io.EOF, Recv has the reason.
	if err := stream.Send(&pb.LeaseKeepAliveRequest{ID: s.lease}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	reply, err := stream.Recv()
	l.checkTerm(reply.GetHeader())
	if err == nil && reply.TTL <= 0 {
		s.group.Stop(nil)
		return errSessionEnded
	}
	return err
}

func (s *session) Close(ctx context.Context) error {
	leased := s.group.Err() == nil
	s.group.Close()
	if leased {
		return s.revoke(ctx)
	}
	return nil
}

// revoke tries twice, which is harmless: the first try may only find that the
// connection or the token is no longer good.
func (s *session) revoke(ctx context.Context) error {
	var err error
	for range 2 {
		err = s.cluster.callWatched(ctx, silenceLimit(s.timeout), func(ctx context.Context, l *link) error {
			_, err := l.lease.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: s.lease})
			return err
		})
		if err == nil || driver.CodeOf(err) == driver.SessionEnded {
			return nil
		}
		if ctx.Err() != nil || driver.CodeOf(err) == driver.Denied {
			break
		}
	}
	return err
}
