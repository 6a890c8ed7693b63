package etcd

import (
	"bytes"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/holdfast/holdfast/coord/driver"
)

func (s *session) Commit(ctx context.Context, ops []driver.Op) (int64, error) {
	p := newPlan(ops, s.lease)
	if sibling := s.lastDeleted.Load(); sibling != nil {
		p.lookNear(*sibling, ops)
	}
	if len(p.evidence) == 0 {
		// There is no key to read, and an empty transaction proves no quorum.
		if err := s.Sync(ctx); err != nil || !p.doomed {
			return 0, err
		}
		return 0, p.evidence.refusal(ops, nil)
	}
	seen := s.seen.Load()
	reply, err := s.send(ctx, p)
	switch {
	case isNoSpace(err):
		return 0, s.explainNoSpace(ctx, ops[0], seen, err)
	case err != nil:
		return 0, err
	case p.doomed || !reply.Succeeded:
		return 0, p.evidence.refusal(ops, reply.Responses)
	}
	if last := ops[len(ops)-1]; last.Kind == driver.Delete {
		s.lastDeleted.Store(&last.Path)
	}
	return reply.GetHeader().GetRevision(), nil
}

// trustedAfter is how many of a session's commits in a row must land before the next goes
// without its evidence. By then the savings have paid for sending one again.
const trustedAfter = 32

// send returns a reply that has the evidence, unless it is a success. The server decodes
// the evidence twice and logs it even then, which is a tenth of a small commit's time.
func (s *session) send(ctx context.Context, p *plan) (*pb.TxnResponse, error) {
	request := p.request()
	if s.landed.Load() >= trustedAfter && !p.doomed && len(p.writes) > 0 {
		reply, err := s.transact(ctx, &pb.TxnRequest{Compare: request.Compare, Success: request.Success})
		if err != nil || reply.Succeeded {
			return reply, err
		}
		s.landed.Store(0) // It wrote nothing, so the second transaction is the only one that can.
	}
	reply, err := s.transact(ctx, request)
	if reply.GetSucceeded() && !p.doomed {
		s.landed.Add(1)
	} else {
		s.landed.Store(0)
	}
	return reply, err
}

// explainNoSpace looks for proof that a commit refused for lack of space was not
// applied: etcd also gives that error for the write that filled it. Without
// this, a caller would try to settle the outcome for as long as etcd stays full.
// The commit was sent after the revision seen.
func (s *session) explainNoSpace(ctx context.Context, first driver.Op, seen int64, unknown error) error {
	node, err := s.Get(ctx, first.Path)
	switch {
	case first.Kind == driver.Create || first.Kind == driver.CreateEphemeral:
		if driver.CodeOf(err) == driver.NotFound {
			return noSpace(unknown)
		}
		if err == nil && node.Created <= seen {
			return &driver.Error{Code: driver.Exists}
		}
	case err != nil || first.Kind != driver.Set || first.Version == driver.AnyVersion:
	case node.Version == first.Version:
		return noSpace(unknown)
	case node.Version == first.Version+1 && !bytes.Equal(node.Data, first.Data):
		return &driver.Error{Code: driver.BadVersion}
	}
	return unknown
}
