package zk

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	gozk "github.com/go-zookeeper/zk"

	"github.com/holdfast/holdfast/coord/driver"
)

// These keep a merged request, and the reply to it, far from the servers' limits.
const (
	mostMergedReads = 50
	longestReadPath = 2 << 10
)

var errNoMultiRead = errors.New("the server is older than 3.6, so reads will no longer be merged")

// read is one Get on its way.
type read struct {
	path string

	done chan struct{} // closed once the rest is final
	node driver.Node
	code int32
}

// readQueue carries Gets past the go-zookeeper client. That would hand each one
// through three more goroutines, and it cannot send several as one multi-read,
// although a server spends far longer on taking a request than on reading a node.
type readQueue struct {
	// noMultiRead is shared by all of a driver's connections.
	noMultiRead *atomic.Bool

	mu      sync.Mutex
	waiting []*read
	sent    map[int32][]*read // by request id
	lastID  int32
}

func (s *session) Get(ctx context.Context, path string) (driver.Node, error) {
	if len(path) > longestReadPath {
		return call(ctx, s, len(path), func(l *link) (driver.Node, error) {
			data, stat, err := l.client.Get(path)
			if err != nil {
				return driver.Node{}, err
			}
			return nodeOf(data, stat), nil
		})
	}
	l, err := s.enlist(ctx)
	if err != nil {
		return driver.Node{}, err
	}
	defer s.workers.Done()
	r := l.startRead(path)
	select {
	case <-r.done:
		return r.node, s.judge(l, errorOfCode(r.code))
	case <-l.alive.Done():
		return driver.Node{}, l.classify(gozk.ErrConnectionClosed)
	case <-ctx.Done():
		return driver.Node{}, ctx.Err()
	}
}

func nodeOf(data []byte, stat *gozk.Stat) driver.Node {
	return driver.Node{
		Data:      data,
		Version:   int64(uint32(stat.Version)), // It goes on growing past 31 bits.
		Created:   stat.Czxid,
		Modified:  stat.Mzxid,
		Ephemeral: stat.EphemeralOwner != 0,
		Children:  int(stat.NumChildren),
	}
}

// startRead never blocks. It writes to the socket itself only when no other
// request is unanswered, and so the socket has room.
func (t *transport) startRead(path string) *read {
	r := &read{path: path, done: make(chan struct{})}
	isAlone := t.calls.Add(1) == 1
	t.reads.mu.Lock()
	t.reads.waiting = append(t.reads.waiting, r)
	t.reads.mu.Unlock()
	if isAlone && t.writeMu.TryLock() {
		defer t.writeMu.Unlock()
		t.buffer(t.reads.next(t.clientID, 1))
		t.flush()
	} else {
		nudge(t.flushLater)
	}
	return r
}

// next returns a request for up to most waiting reads, or nil if there is none.
func (q *readQueue) next(clientID int32, most int) []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.noMultiRead.Load() {
		most = 1
	}
	n := min(len(q.waiting), most)
	if n == 0 {
		return nil
	}
	reads := q.waiting[:n:n]
	if q.waiting = q.waiting[n:]; len(q.waiting) == 0 {
		q.waiting = nil
	}
	id := q.newID(clientID)
	if q.sent == nil {
		q.sent = map[int32][]*read{}
	}
	q.sent[id] = reads
	return encodeReads(id, reads)
}

// newID counts up, and jumps to the far side of the range whenever it nears the
// client's own ids. Those reach the socket out of order, so it cannot follow them.
func (q *readQueue) newID(clientID int32) int32 {
	const margin = 1 << 28
	q.lastID = (q.lastID + 1) & math.MaxInt32
	if ahead := (q.lastID - clientID) & math.MaxInt32; ahead < margin || ahead > math.MaxInt32-margin {
		q.lastID = (clientID + 1<<30) & math.MaxInt32
	}
	return q.lastID
}

// claim returns the reads that the reply with this id answers, if any.
func (q *readQueue) claim(id int32) []*read {
	q.mu.Lock()
	defer q.mu.Unlock()
	reads := q.sent[id]
	delete(q.sent, id)
	return reads
}

// answer hands each read its part of a reply.
func (q *readQueue) answer(reads []*read, reply []byte) error {
	code, body := int32At(reply, 16), reply[replyHeaderSize:]
	isMerged := len(reads) > 1
	if isMerged && code == codeUnimplemented {
		q.noMultiRead.Store(true)
		return errNoMultiRead // Such a server hangs up too. The reads are tried again.
	}
	for _, r := range reads {
		ok := true
		switch {
		case code != 0:
			r.code = code
		case isMerged:
			r.node, r.code, body, ok = cutStep(body)
		default:
			r.node, body, ok = cutNode(body)
		}
		if !ok {
			return errNotZooKeeper
		}
		close(r.done)
	}
	return nil
}
