package embedded

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/lease"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
)

// A lease's id tells whether its client lives in the server's process: all but
// its last serialBits are then localTag. That takes no extra write, and no crash
// can part a lease from its mark.
const serialBits = 40

// localTag differs from the start of every id that etcd picks, which is the end
// of the member's id.
func (s *Server) localTag() int64 {
	return int64(^s.etcd.Server.MemberID()&0x7fff)<<8 | 'H'
}

func (s *Server) markLocalLease(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if grant, ok := request.(*pb.LeaseGrantRequest); ok {
		if client, ok := peer.FromContext(ctx); ok && client.Addr.Network() == s.local.Addr().Network() {
			grant.ID = s.localTag()<<serialBits | rand.Int64N(1<<serialBits)
		}
	}
	return handle(ctx, request)
}

// endStaleSessions revokes the leases whose clients cannot come back. etcd gives
// every lease its full time again at each start, so under a series of short runs
// even a remote client's would never expire.
func (s *Server) endStaleSessions(ctx context.Context) error {
	server := s.etcd.Server
	leases, err := server.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	if err != nil {
		return err
	}
	for _, l := range leases.Leases {
		stale, err := s.isStale(ctx, l.ID)
		if stale {
			_, err = server.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: l.ID})
		}
		if err != nil && !errors.Is(err, lease.ErrLeaseNotFound) {
			return err
		}
	}
	return nil
}

func (s *Server) isStale(ctx context.Context, id int64) (bool, error) {
	if id>>serialBits == s.localTag() {
		return true, nil
	}
	remote, err := s.etcd.Server.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id})
	if err != nil {
		return false, err
	}
	unserved, err := s.dir.unservedFor()
	return unserved > time.Duration(remote.GrantedTTL)*time.Second, err
}
