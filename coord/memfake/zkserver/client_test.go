package zkserver_test

import (
	"io"
	"log"
	"os"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/coord/memfake/internal/rawclient"
	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

// The flags of a create.
const (
	persistent int32 = iota
	ephemeral
	sequential
	ephemeralSequential
	container
	timed
	timedSequential
)

// The modes of a watch to add.
const (
	lasting int32 = iota
	recursive
)

// tester is what [testing.TB] and rapid's T have in common.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// A client fails its test when the connection does.
type client struct {
	*rawclient.Client
	t tester
}

func dial(t tester, address string) client {
	t.Helper()
	raw, err := rawclient.Dial(address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = raw.Close() })
	return client{raw, t}
}

func greet(t tester, address string, h wire.Handshake) client {
	t.Helper()
	c := dial(t, address)
	require.NoError(t, c.Greet(h))
	return c
}

// connect opens a session that outlasts any test.
func connect(t tester, address string) client {
	t.Helper()
	return greet(t, address, newSession(patience))
}

func connectGoClient(t tester, address string) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{address}, patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func newSession(timeout time.Duration) wire.Handshake {
	return wire.Handshake{TimeoutMillis: int32(timeout.Milliseconds()), Password: make([]byte, wire.PasswordBytes)}
}

func (c client) call(r wire.Request) rawclient.Reply {
	c.t.Helper()
	reply, err := c.Call(r)
	require.NoError(c.t, err, "opcode %d on %q", r.Op, r.Path)
	return reply
}

func (c client) ok(r wire.Request) rawclient.Reply {
	c.t.Helper()
	reply := c.call(r)
	require.Equal(c.t, tree.OK, reply.Code, "opcode %d on %q", r.Op, r.Path)
	return reply
}

// events returns the watch events that the server has sent since the last reply.
func (c client) events() []rawclient.Event {
	c.t.Helper()
	return c.ok(wire.Request{Op: wire.OpPing}).Events
}

// untilClosed returns what the server sends before it closes or resets the connection.
func (c client) untilClosed() []byte {
	c.t.Helper()
	rest, err := c.Drain()
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded, "the connection stays open")
	return rest
}

func create(path string, mode int32) wire.Request {
	r := wire.Request{Op: wire.OpCreate, Path: path, ACL: tree.OpenACL(), Mode: mode}
	switch mode {
	case container:
		r.Op = wire.OpCreateContainer
	case timed, timedSequential:
		r.Op, r.TTLMillis = wire.OpCreateTTL, time.Hour.Milliseconds()
	}
	return r
}

func set(path string, data []byte) wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: path, Data: data, Version: tree.AnyVersion}
}

func remove(path string) wire.Request {
	return wire.Request{Op: wire.OpDelete, Path: path, Version: tree.AnyVersion}
}

func read(op wire.Opcode, path string) wire.Request { return wire.Request{Op: op, Path: path} }

func watch(op wire.Opcode, path string) wire.Request {
	return wire.Request{Op: op, Path: path, Watch: true}
}

func addWatch(path string, mode int32) wire.Request {
	return wire.Request{Op: wire.OpAddWatch, Path: path, Mode: mode}
}

func multi(steps ...wire.Request) wire.Request { return wire.Request{Op: wire.OpMulti, Steps: steps} }

func login(credentials string) wire.Request {
	return wire.Request{Op: wire.OpAuth, Scheme: tree.SchemeDigest, Data: []byte(credentials)}
}

func event(kind tree.EventType, path string) rawclient.Event {
	const connected = 3
	return rawclient.Event{Type: kind, State: connected, Path: path}
}
