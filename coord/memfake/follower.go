package memfake

import (
	"sync"
	"time"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
)

// A follower is a copy of the tree that repeats each change after a delay.
type follower struct {
	mu      *sync.Mutex // the fake's
	tree    *tree.Tree
	delay   time.Duration
	pending []delayedChange
	timer   *time.Timer
}

type delayedChange struct {
	due   time.Time
	apply func(*tree.Tree)
}

func (f *follower) enqueue(change func(*tree.Tree)) {
	f.pending = append(f.pending, delayedChange{due: time.Now().Add(f.delay), apply: change})
	if len(f.pending) == 1 {
		f.timer = time.AfterFunc(f.delay, f.applyDue)
	}
}

func (f *follower) applyDue() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.pending) > 0 {
		if wait := time.Until(f.pending[0].due); wait > 0 {
			f.timer.Reset(wait)
			return
		}
		f.pending[0].apply(f.tree)
		f.pending = f.pending[1:]
	}
}

func (f *follower) catchUp() {
	for _, change := range f.pending {
		change.apply(f.tree)
	}
	f.drop()
}

func (f *follower) drop() {
	f.pending = nil
	if f.timer != nil {
		f.timer.Stop()
	}
}

// view returns the tree that the session reads and watches.
func (s *session) view() *tree.Tree {
	if s.follower != nil {
		return s.follower.tree
	}
	return s.fake.tree
}

func (s *session) catchUp() {
	if s.follower != nil {
		s.follower.catchUp()
	}
}

// follow moves the session's reads and watches to a follower, or with nil back
// to the fake's own tree.
func (s *session) follow(next *follower) {
	previous := s.view()
	if s.follower != nil {
		s.follower.drop()
	}
	s.follower = next
	if next != nil {
		s.fake.lagging[s] = struct{}{}
	} else {
		delete(s.fake.lagging, s)
	}
	for w := range s.watches {
		previous.RemoveWatcher(w)
		w.register()
	}
}
