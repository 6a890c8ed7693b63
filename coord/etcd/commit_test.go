package etcd_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/driver"
)

func repeatOp(n int, op func(i int) driver.Op) []driver.Op {
	ops := make([]driver.Op, n)
	for i := range ops {
		ops[i] = op(i)
	}
	return ops
}

func TestTheLargestCommitsTakeOneTransaction(t *testing.T) {
	server := startSpy(t)
	s := openSession(t, driverFor(server.address))
	const n = driver.MaxOps
	top := "/" + strings.Repeat("x", coord.MaxPathBytes-10)
	parent := func(i int) string { return fmt.Sprintf("%s/%d", top, i) }
	data := strings.Repeat("d", coord.MaxCommitBytes/n)
	commit(t, s, create(top, ""))

	steps := []struct {
		name string
		ops  []driver.Op
		want string
	}{
		{"siblings", repeatOp(n, func(i int) driver.Op { return create(parent(i), data) }), "<nil>"},
		{"a child for each", repeatOp(n, func(i int) driver.Op { return create(parent(i)+"/c", data) }), "<nil>"},
		{"those again", repeatOp(n, func(i int) driver.Op { return create(parent(i)+"/c", data) }), "op 0: already exists"},
		{"delete the children", repeatOp(n, func(i int) driver.Op { return remove(parent(i) + "/c") }), "<nil>"},
		{"all but one, then the top", append(repeatOp(n-1, func(i int) driver.Op { return remove(parent(i)) }), remove(top)), "op 40: not empty"},
		{"that one", []driver.Op{remove(parent(n - 1))}, "<nil>"},
		{"the rest, then the top", append(repeatOp(n-1, func(i int) driver.Op { return remove(parent(i)) }), remove(top)), "<nil>"},
	}
	for _, step := range steps {
		server.drain()
		_, err := s.Commit(testContext(t), step.ops)
		require.Equal(t, step.want, outcome(err), step.name)
		methods, txn := server.drain()
		assert.Equal(t, []string{"Txn"}, methods, step.name)
		assert.LessOrEqual(t, len(txn.Compare), 3*len(step.ops), step.name)
	}
}

func TestNoReadLoadsTheChildrensData(t *testing.T) {
	server := startSpy(t)
	ctx, s := testContext(t), openSession(t, driverFor(server.address))
	commit(t, s, create("/a", ""), create("/a/b", ""), create("/a/b/c", ""))
	server.drain()
	onlyRequest := func() *pb.TxnRequest {
		methods, txn := server.drain()
		require.Equal(t, []string{"Txn"}, methods)
		for _, op := range append(txn.Success, txn.Failure...) {
			if r := op.GetRequestRange(); len(r.GetRangeEnd()) > 0 {
				assert.True(t, r.KeysOnly || r.CountOnly, "%s is loaded", r.Key)
			}
		}
		return txn
	}
	require.NoError(t, errorOf(s.Get(ctx, "/a/b")))
	onlyRequest()
	require.NoError(t, errorOf(s.Children(ctx, "/a/b")))
	onlyRequest()
	requireCode(t, driver.NotEmpty, errorOf(s.Commit(ctx, []driver.Op{remove("/a/b"), check("/a/x", 0)})))
	compares := onlyRequest().Compare
	assert.NotEmpty(t, compares[len(compares)-1].RangeEnd, "the costly compare comes last")
}

func TestOpsThatContradictEachOther(t *testing.T) {
	s := openSession(t, driverFor(startServer(t)))
	commit(t, s, create("/a", ""), create("/b", ""))
	for want, ops := range map[string][]driver.Op{
		"<nil>":                         {check("/", 0)},
		"op 0: bad version":             {check("/", 1)},
		"op 0: not found":               {check("/absent", 0), remove("/a"), check("/a", 0)},
		"op 1: not found":               {remove("/a"), create("/a/b", "")},
		"op 1: not empty":               {create("/a/b", ""), remove("/a")},
		"op 1: bad version":             {set("/a", "", 0), check("/a", 0)},
		"op 2: bad version":             {check("/a", 0), check("/b", 0), set("/a", "", 1)},
		"op 1: the parent is ephemeral": {ephemeral("/e"), create("/e/b", "")},
	} {
		_, err := s.Commit(testContext(t), ops)
		assert.Equal(t, want, outcome(err))
	}
	assert.Equal(t, describe(t.Context(), s, "/b"), describe(t.Context(), s, "/a"), "nothing was written")
}

func TestAnEphemeralGoesWithItsOwnerWhoeverSetsIt(t *testing.T) {
	address := startServer(t)
	ctx, owner, other := testContext(t), openSession(t, driverFor(address)), openSession(t, driverFor(address))
	commit(t, owner, create("/a", ""), ephemeral("/a/e"))
	commit(t, other, set("/a/e", "new", 0))
	require.NoError(t, owner.Close(ctx))
	node, err := other.Get(ctx, "/a")
	require.NoError(t, err)
	assert.Zero(t, node.Children)
}

func TestARevokedLeaseEndsTheSession(t *testing.T) {
	address := startServer(t)
	ctx, bare := testContext(t), bareClient(t, address)
	for name, notice := range map[string]func(driver.Session) error{
		"keep-alive": func(s driver.Session) error { return s.KeepAlive(ctx) },
		"commit": func(s driver.Session) error {
			_, err := s.Commit(ctx, []driver.Op{create("/a", ""), ephemeral("/e")})
			return err
		},
	} {
		s := openSession(t, driverFor(address))
		hints, err := s.Watch(ctx, "/a", driver.WatchNode)
		require.NoError(t, err)
		lease, err := strconv.ParseInt(s.ID(), 16, 64)
		require.NoError(t, err)
		_, err = bare.Revoke(ctx, clientv3.LeaseID(lease))
		require.NoError(t, err)

		requireCode(t, driver.SessionEnded, notice(s))
		assert.False(t, receive(t, s.Done()), name)
		assert.False(t, receive(t, hints), name)
		assert.NoError(t, s.Close(ctx), name)
	}
	assert.Empty(t, allKeys(t, bare))
}

func TestFailuresAreClassifiedAndNeverResent(t *testing.T) {
	server := startSpy(t)
	s := openSession(t, driverFor(server.address))
	for failure, want := range map[error]driver.Code{
		rpctypes.ErrGRPCNoLeader:               driver.Unavailable,
		rpctypes.ErrGRPCRequestTooManyRequests: driver.Unavailable,
		rpctypes.ErrGRPCTooManyOps:             driver.TooLarge,
		rpctypes.ErrGRPCDuplicateKey:           driver.Invalid,
		rpctypes.ErrGRPCTimeout:                driver.Unknown,
		rpctypes.ErrGRPCTimeoutDueToLeaderFail: driver.Unknown,
		rpctypes.ErrGRPCLeaderChanged:          driver.Unknown,
		rpctypes.ErrGRPCStopped:                driver.Unknown,
		rpctypes.ErrGRPCDeadlineExceeded:       driver.Unknown,
	} {
		require.NoError(t, retry(testContext(t), s.Sync))
		server.drain()
		server.onNextTxn(func(func()) error { return failure })
		_, err := s.Commit(testContext(t), []driver.Op{create("/a", "")})
		requireCode(t, want, err)
		methods, _ := server.drain()
		assert.Equal(t, []string{"Txn"}, methods, "%v", failure)
	}
}

func TestACancelledCommitIsNotSent(t *testing.T) {
	server := startSpy(t)
	s := openSession(t, driverFor(server.address))
	server.drain()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Commit(ctx, []driver.Op{create("/a", "")})
	requireCode(t, driver.Unavailable, err)
	assert.ErrorIs(t, err, context.Canceled)
	methods, _ := server.drain()
	assert.Empty(t, methods)
}

func TestARequestOverTheServersLimitLeavesTheSessionUsable(t *testing.T) {
	server := startSpy(t, func(config *embed.Config) { config.MaxRequestBytes = 4096 })
	s := openSession(t, driverFor(server.address))
	for _, size := range []int{8 << 10, 1 << 20} { // over etcd's limit, and over gRPC's
		_, err := s.Commit(testContext(t), []driver.Op{create("/a", strings.Repeat("x", size))})
		requireCode(t, driver.TooLarge, err)
	}
	commit(t, s, create("/a", ""))
}

func TestAFullStoreGivesTheTrueOutcome(t *testing.T) {
	server := startSpy(t)
	ctx, s := testContext(t), openCoord(t, "etcd://"+server.address+"/app")
	_, err := s.Commit(ctx, coord.Create("/a", nil))
	require.NoError(t, err)
	alarms := pb.NewMaintenanceClient(bareClient(t, server.address).ActiveConnection())

	// This is how etcd answers the write that takes it over its quota.
	server.onNextTxn(func(apply func()) error {
		apply()
		_, err := alarms.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE})
		assert.NoError(t, err)
		return rpctypes.ErrGRPCNoSpace
	})
	_, err = s.Commit(ctx, coord.Set("/a", []byte("last"), 0))
	require.NoError(t, err)

	_, err = s.Commit(ctx, coord.Set("/a", []byte("refused"), 1))
	require.ErrorIs(t, err, coord.ErrTooLarge)
	assert.NotErrorIs(t, err, coord.ErrOutcomeUnknown)
	node, err := s.Get(ctx, "/a")
	require.NoError(t, err)
	assert.Equal(t, "last", string(node.Data))

	_, err = s.Client().NewSession(ctx)
	assert.ErrorIs(t, err, coord.ErrTooLarge)
	assert.ErrorContains(t, err, "space exceeded")
	assert.ErrorContains(t, err, "--quota-backend-bytes")
	assert.ErrorContains(t, err, "etcdctl alarm disarm")
}

// Package coord repeats the creation of a directory until it gets an answer.
func TestAFullStoreTellsThatANodeExists(t *testing.T) {
	server := startSpy(t)
	ctx, s := testContext(t), openSession(t, driverFor(server.address))
	commit(t, openSession(t, driverFor(server.address)), create("/a", ""))
	alarms := pb.NewMaintenanceClient(bareClient(t, server.address).ActiveConnection())
	require.NoError(t, errorOf(alarms.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE})))
	requireCode(t, driver.Exists, retry(ctx, func(ctx context.Context) error {
		return errorOf(s.Commit(ctx, []driver.Op{create("/a", "")}))
	}))
}

func TestARunOfCommitsThatLandGoesWithoutEvidence(t *testing.T) {
	server := startSpy(t)
	s := openSession(t, driverFor(server.address))
	commit(t, s, create("/a", ""))
	send := func(ops ...driver.Op) (result string, transactions, reads int) {
		server.drain()
		_, err := s.Commit(testContext(t), ops)
		methods, txn := server.drain()
		return outcome(err), len(methods), len(txn.Failure)
	}
	for range 40 {
		commit(t, s, set("/a", "", driver.AnyVersion))
	}
	_, _, reads := send(set("/a", "", 40))
	assert.Zero(t, reads)
	_, _, reads = send(check("/a", 41))
	assert.Positive(t, reads, "without a read or a write, a member would answer from its own state")

	for _, want := range []int{2, 1} {
		result, transactions, _ := send(set("/a", "", 41), create("/absent/b", ""))
		assert.Equal(t, "op 1: not found", result)
		assert.Equal(t, want, transactions)
	}
}
