package conn

import (
	"context"
	"errors"
	"sync"

	gozk "github.com/go-zookeeper/zk"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/internal/zkwire"
)

// watchTarget is ZooKeeper's number for a kind of watch.
type watchTarget int32

const (
	watchChildren watchTarget = 1
	watchData     watchTarget = 2
	watchAny      watchTarget = 3
)

type watchKey struct {
	path   string
	target watchTarget
}

// Watch is one of ZooKeeper's one-shot watches, shared by all who want it.
type Watch struct {
	conn  *Conn
	key   watchKey
	set   exchange
	fired chan struct{}

	// The table's mutex guards these.
	users      int
	isSet      bool // an event before that is an earlier watch's
	hasListing bool // set.result has names that nobody has taken
	hasNode    bool // set.result tells all about the node, and nobody has taken that
}

// watchTable holds a connection's watches that have not fired. Requests to set and
// remove them are queued under its mutex, so the server sees them in the same order.
type watchTable struct {
	mu        sync.Mutex
	pending   map[watchKey]*Watch
	recursive map[string]*recursiveWatch
}

// Watch returns the connection's watch on path, once the server holds it. The caller
// must call Wait, once.
func (c *Conn) Watch(ctx context.Context, path string, kind driver.WatchKind) (*Watch, error) {
	if err := checkSize(len(path)); err != nil {
		return nil, err
	}
	for {
		if kind == driver.WatchChildren {
			w, err := c.shareWatch(ctx, watchKey{path, watchChildren})
			if driver.CodeOf(err) != driver.NotFound {
				return w, err
			}
		}
		// Only this kind can watch an absent node. Should the node have
		// appeared meanwhile, its children can be watched after all.
		w, err := c.shareWatch(ctx, watchKey{path, watchData})
		if err != nil || kind != driver.WatchChildren || w.isOnAbsentNode() {
			return w, err
		}
		w.release()
	}
}

func (c *Conn) shareWatch(ctx context.Context, key watchKey) (*Watch, error) {
	if key.target == watchChildren {
		if err := c.awaitKeepAlives(ctx); err != nil {
			return nil, err
		}
	}
	table := &c.watches
	table.mu.Lock()
	w := table.pending[key]
	if w == nil {
		w = &Watch{conn: c, key: key, fired: make(chan struct{})}
		table.pending[key] = w
		request := zkwire.Request{Op: zkwire.OpExists, Path: key.path, Watch: table.recursive[key.path] == nil}
		if key.target == watchChildren {
			request.Op = zkwire.OpGetChildren
		}
		c.transport.start(w.set.prepare(request, w.answered))
	}
	w.users++
	table.mu.Unlock()

	err := c.await(ctx, w.set.done)
	if err == nil && !w.isOnAbsentNode() {
		err = c.handle(w.set.err)
	}
	if err != nil {
		w.release()
		return nil, err
	}
	return w, nil
}

func (w *Watch) isOnAbsentNode() bool {
	return w.key.target == watchData && errors.Is(w.set.err, gozk.ErrNoNode)
}

func (w *Watch) answered() {
	table := &w.conn.watches
	table.mu.Lock()
	defer table.mu.Unlock()
	w.isSet = w.set.err == nil || w.isOnAbsentNode()
	stat := w.set.result.Stat
	w.hasNode = w.set.err == nil && w.key.target == watchData && stat.EphemeralOwner != 0 && stat.DataLength == 0
	w.hasListing = w.isSet && w.key.target == watchChildren
	if !w.isSet && table.pending[w.key] == w {
		delete(table.pending, w.key)
	}
}

// Wait tells whether the watch fired, or was lost with its connection, before ctx ended.
func (w *Watch) Wait(ctx context.Context) bool {
	defer w.release()
	select {
	case <-w.fired:
	case <-w.conn.Context().Done():
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// release removes the watch from the server when its last user leaves.
func (w *Watch) release() {
	table := &w.conn.watches
	table.mu.Lock()
	defer table.mu.Unlock()
	if w.users--; w.users > 0 || table.pending[w.key] != w {
		return
	}
	delete(table.pending, w.key)
	if table.recursive[w.key.path] == nil {
		w.conn.removeWatch(w.key)
	}
}

// removeWatch does not wait for the answer. A refusal means that the watch has just fired.
func (c *Conn) removeWatch(key watchKey) {
	remove := zkwire.Request{Op: zkwire.OpRemoveWatches, Path: key.path, Mode: int32(key.target)}
	c.transport.start(new(exchange).prepare(remove, nil))
}

// takeListing returns, once, the names that came with a watch on path's children.
// They are current while it has not fired: a server sends the event before any reply
// that could show the change.
func (t *watchTable) takeListing(path string) (names []string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.pending[watchKey{path, watchChildren}]
	if w == nil || !w.hasListing {
		return nil, false
	}
	names, w.set.result.Names, w.hasListing = w.set.result.Names, nil, false
	return names, true
}

// takeNode is takeListing for a watch on a node that has no data, and can have no children.
func (t *watchTable) takeNode(path string) (_ driver.Node, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.pending[watchKey{path, watchData}]
	if w == nil || !w.hasNode {
		return driver.Node{}, false
	}
	w.hasNode = false
	return nodeOf(nil, w.set.result.Stat), true
}

// fire wakes the users of the watches that an event ends. It runs on the reading goroutine.
func (t *watchTable) fire(event gozk.Event) {
	var targets []watchTarget
	switch event.Type {
	case gozk.EventNodeCreated, gozk.EventNodeDataChanged:
		targets = []watchTarget{watchData}
	case gozk.EventNodeChildrenChanged:
		targets = []watchTarget{watchChildren}
	case gozk.EventNodeDeleted:
		targets = []watchTarget{watchData, watchChildren}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, target := range targets {
		t.fireOneShot(watchKey{event.Path, target})
	}
	t.fireRecursive(event)
}

func (t *watchTable) fireOneShot(key watchKey) {
	if w := t.pending[key]; w != nil && w.isSet {
		t.end(w)
	}
}

func (t *watchTable) end(w *Watch) {
	delete(t.pending, w.key)
	close(w.fired)
}
