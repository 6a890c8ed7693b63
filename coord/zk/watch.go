package zk

import (
	"context"
	"errors"
	"sync"

	gozk "github.com/go-zookeeper/zk"

	"github.com/holdfast/holdfast/coord/driver"
)

// maxIdleWatches is how many watches that nobody waits for a link may hold,
// beyond one for each that is in use. The client cannot remove a watch, so past
// this the link is replaced, which frees them on both sides.
const maxIdleWatches = 10_000

var errIdleWatches = errors.New("reconnecting to free unused watches")

type watchKey struct {
	path string
	kind driver.WatchKind
}

// watch is one of ZooKeeper's one-shot watches, shared by all who want it.
type watch struct {
	link  *link
	once  sync.Once
	fired <-chan gozk.Event // closed when it fires or the link ends
	err   error
}

// watchTable holds a link's watches that have not fired.
type watchTable struct {
	mu      sync.Mutex
	pending map[watchKey]*watch
	waiters int
}

func (s *session) Watch(ctx context.Context, path string, kind driver.WatchKind) (<-chan struct{}, error) {
	arm := func() (*watch, error) {
		return call(ctx, s, len(path), func(l *link) (*watch, error) { return l.arm(watchKey{path, kind}) })
	}
	w, err := arm()
	if err != nil {
		return nil, err
	}
	if _, err := s.enlist(ctx); err != nil {
		return nil, err
	}
	hints := make(chan struct{}, 1)
	go func() {
		defer s.workers.Done()
		defer close(hints)
		// Hinting only once the next watch is set leaves no gap between the two.
		for w.wait(ctx, s.ensemble.maxIdleWatches) {
			var err error
			if w, err = arm(); err != nil {
				return
			}
			nudge(hints)
		}
	}()
	return hints, nil
}

// arm returns the link's watch for key, once the server holds it.
func (l *link) arm(key watchKey) (*watch, error) {
	table := &l.watches
	table.mu.Lock()
	w := table.pending[key]
	if w == nil {
		if table.pending == nil {
			table.pending = map[watchKey]*watch{}
		}
		w = &watch{link: l}
		table.pending[key] = w
	}
	table.mu.Unlock()

	w.once.Do(func() {
		if w.fired, w.err = l.setWatch(key); w.err != nil {
			table.mu.Lock()
			defer table.mu.Unlock()
			delete(table.pending, key)
		}
	})
	return w, w.err
}

func (l *link) setWatch(key watchKey) (<-chan gozk.Event, error) {
	for {
		if key.kind == driver.WatchChildren {
			_, _, fired, err := l.client.ChildrenW(key.path)
			if !errors.Is(err, gozk.ErrNoNode) {
				return fired, err
			}
		}
		// Only this request can watch an absent node. Should the node have
		// appeared meanwhile, its children can be watched after all.
		exists, _, fired, err := l.client.ExistsW(key.path)
		if key.kind != driver.WatchChildren || !exists {
			return fired, err
		}
	}
}

// wait tells whether the watch fired, or was lost with its link, before ctx ended.
func (w *watch) wait(ctx context.Context, maxIdle int) bool {
	table := &w.link.watches
	table.mu.Lock()
	table.waiters++
	table.mu.Unlock()
	select {
	case <-w.fired:
	case <-ctx.Done():
	}
	table.mu.Lock()
	table.waiters--
	idle := len(table.pending) - table.waiters - int(w.link.calls.Load())
	crowded := idle > maxIdle+table.waiters
	table.mu.Unlock()
	if crowded {
		w.link.fail(errIdleWatches)
	}
	return ctx.Err() == nil
}

// forget drops the watches that event fires. The client calls it before it wakes their waiters.
func (t *watchTable) forget(event gozk.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if event.Type != gozk.EventNodeChildrenChanged {
		delete(t.pending, watchKey{event.Path, driver.WatchNode})
	}
	if event.Type != gozk.EventNodeDataChanged {
		delete(t.pending, watchKey{event.Path, driver.WatchChildren})
	}
}
