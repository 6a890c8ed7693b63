package conn

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/internal/zkwire"
)

// These keep a merged request, and the reply to it, far from the servers' limits.
const (
	maxMergedReads = 50
	maxMergedPath  = 2 << 10
)

var errNoMultiRead = errors.New("the server is older than 3.6, so reads will no longer be merged")

// read is one Get in flight.
type read struct {
	path      string
	cancelled <-chan struct{}

	done chan struct{} // closed once the rest is final
	node driver.Node
	err  error
}

// Get reads a node. Concurrent calls share requests.
func (c *Conn) Get(ctx context.Context, path string) (driver.Node, error) {
	if node, ok := c.watches.takeNode(path); ok {
		return node, nil
	}
	r := newRead(ctx, path)
	if err := c.startReads(ctx, r); err != nil {
		return driver.Node{}, err
	}
	return c.awaitRead(ctx, r)
}

// GetMany leaves out the nodes that are absent. Its reads wait for room in the flow
// as those of Get do, so it takes as many requests as the link needs.
func (c *Conn) GetMany(ctx context.Context, paths []string) (map[string]driver.Node, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reads := make([]*read, len(paths))
	for i, path := range paths {
		reads[i] = newRead(ctx, path)
	}
	if err := c.startReads(ctx, reads...); err != nil {
		return nil, err
	}
	nodes := make(map[string]driver.Node, len(paths))
	for _, r := range reads {
		if node, err := c.awaitRead(ctx, r); err == nil {
			nodes[r.path] = node
		} else if driver.CodeOf(err) != driver.NotFound {
			return nil, err
		}
	}
	return nodes, nil
}

func newRead(ctx context.Context, path string) *read {
	return &read{path: path, cancelled: ctx.Done(), done: make(chan struct{})}
}

func (c *Conn) awaitRead(ctx context.Context, r *read) (driver.Node, error) {
	if err := c.await(ctx, r.done); err != nil {
		return driver.Node{}, err
	}
	return r.node, c.handle(r.err)
}

func (c *Conn) startReads(ctx context.Context, reads ...*read) error {
	for _, r := range reads {
		if err := checkSize(len(r.path)); err != nil {
			return err
		}
	}
	if err := c.awaitKeepAlives(ctx); err != nil {
		return err
	}
	c.transport.startReads(reads)
	return nil
}

// startReads leaves reads to be merged with others, but for one on an idle connection.
// A server spends far longer on taking a request than on reading a node.
func (t *transport) startReads(reads []*read) {
	if len(reads) == 1 && (t.queue.calls.Load() == 0 || len(reads[0].path) > maxMergedPath) {
		t.start(t.queue.requestFor(reads))
		return
	}
	t.queue.calls.Add(int32(len(reads)))
	t.queue.mu.Lock()
	t.queue.gets = append(t.queue.gets, reads...)
	t.queue.mu.Unlock()
	t.flushSoon()
}

// takeGets merges as many waiting gets as the flow has room for.
func (q *directQueue) takeGets(taken []directRequest, now time.Time) []directRequest {
	most := int64(maxMergedReads)
	if q.noMultiRead.Load() {
		most = 1
	}
	for {
		var batch []*read
		for size := min(most, q.flow.room(classGet, now)); int64(len(batch)) < size && len(q.gets) > 0; {
			r := q.gets[0]
			q.gets[0], q.gets = nil, q.gets[1:]
			if isClosed(r.cancelled) {
				q.calls.Add(-1)
			} else {
				batch = append(batch, r)
			}
		}
		if len(batch) == 0 {
			return taken
		}
		request := q.requestFor(batch)
		q.flow.send(&request, now)
		taken = append(taken, request)
	}
}

// requestFor returns a getData for one read, and a multi-read for more.
func (q *directQueue) requestFor(reads []*read) directRequest {
	request := zkwire.Request{Op: zkwire.OpGetData, Path: reads[0].path}
	if len(reads) > 1 {
		request = zkwire.Request{Op: zkwire.OpMultiRead, Steps: make([]zkwire.Request, len(reads))}
		for i, r := range reads {
			request.Steps[i] = zkwire.Request{Op: zkwire.OpGetData, Path: r.path}
		}
	}
	refuse := func(err error) {
		reads[0].err = err
		close(reads[0].done)
	}
	share := ticket{class: classGet, calls: int32(len(reads))}
	return directRequest{frame: request.Encode(), ticket: share, refuse: refuse, answer: func(code zkwire.Code, body *zkwire.Decoder) error {
		if len(reads) > 1 && code == zkwire.Unimplemented {
			q.noMultiRead.Store(true)
			return errNoMultiRead // Such a server hangs up too. The reads are tried again.
		}
		return answerReads(reads, code, body)
	}}
}

// answerReads hands each read its part of a reply.
func answerReads(reads []*read, code zkwire.Code, body *zkwire.Decoder) error {
	for _, r := range reads {
		result := zkwire.Result{Op: zkwire.OpError, Number: int32(code)}
		if code == zkwire.OK && len(reads) == 1 {
			result = body.Result(zkwire.OpGetData)
		} else if code == zkwire.OK {
			result, _ = body.Step()
		}
		switch {
		case !body.Failed() && result.Op == zkwire.OpGetData:
			r.node = nodeOf(result.Data, result.Stat)
		case !body.Failed() && result.Op == zkwire.OpError && result.Number != 0:
			r.err = errorOfCode(zkwire.Code(result.Number))
		default:
			return errNotZooKeeper
		}
		close(r.done)
	}
	return nil
}

func nodeOf(data []byte, stat zkwire.Stat) driver.Node {
	if len(data) == 0 {
		data = nil
	}
	return driver.Node{
		Data: data, Created: stat.Czxid, Modified: stat.Mzxid,
		Version:   int64(uint32(stat.Version)), // It goes on growing past 31 bits.
		Ephemeral: stat.EphemeralOwner != 0, Children: int(stat.NumChildren),
	}
}
