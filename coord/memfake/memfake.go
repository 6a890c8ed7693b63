// Package memfake is a coordination backend in memory, for tests. It is as harsh
// as ZooKeeper: versions restart, sessions time out and limits hold. A test can
// also expire a session, cut it off, or make its reads lag.
//
// It uses no socket, so it runs under [testing/synctest] with no real waiting.
// To test code that has its own ZooKeeper client, use package zkserver.
//
// Importing the package registers the URL scheme "mem". All clients of
// mem://name/root in a process share the tree that [Named] returns, and each
// client of mem:///root has a tree of its own.
package memfake

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
)

// Fake is one tree and its sessions. Any number of clients can share it as their
// [driver.Driver]. It is safe for concurrent use.
type Fake struct {
	mu       sync.Mutex // guards the fake, its sessions and their trees
	tree     *tree.Tree
	lastID   int64
	sessions map[string]*session // those that the server has not ended, or whose client has yet to hear
	lagging  map[*session]struct{}
}

var _ driver.Driver = (*Fake)(nil)

// New returns an empty fake that shares nothing with any other.
func New() *Fake {
	return &Fake{tree: tree.New(), sessions: map[string]*session{}, lagging: map[*session]struct{}{}}
}

// OpenSession implements [driver.Driver]. It grants any positive timeout.
func (f *Fake) OpenSession(ctx context.Context, timeout time.Duration) (driver.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if timeout <= 0 {
		return nil, &driver.Error{Code: driver.Invalid, Err: fmt.Errorf("session timeout %v is not positive", timeout)}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastID++
	s := &session{
		fake:     f,
		caller:   tree.Caller{Session: f.lastID},
		id:       strconv.FormatInt(f.lastID, 10),
		timeout:  timeout,
		deadline: time.Now().Add(timeout),
		done:     make(chan struct{}),
		watches:  map[*watch]struct{}{},
	}
	s.timer = time.AfterFunc(timeout, s.checkDeadline)
	f.sessions[s.id] = s
	return s, nil
}

// Close implements [driver.Driver]. It does nothing, so that the tree outlives
// each of its clients as a server would.
func (f *Fake) Close() error { return nil }

// replicate queues a change that was made to the tree for each lagging session.
func (f *Fake) replicate(change func(*tree.Tree)) {
	for s := range f.lagging {
		s.follower.enqueue(change)
	}
}
