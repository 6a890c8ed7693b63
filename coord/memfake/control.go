package memfake

import (
	"errors"
	"fmt"
	"time"
)

// ErrNoSession means that a session was never opened on this fake, or that it is
// over and its client knows.
var ErrNoSession = errors.New("no such session")

// Expire ends a session now, as if it had timed out. If the session is cut off,
// its client finds out only after [Fake.Reconnect].
func (f *Fake) Expire(sessionID string) error {
	return f.control(sessionID, (*session).expire)
}

// Disconnect cuts a session off, as a network that drops every packet would. Its
// calls wait, its watches are silent, and it expires unless [Fake.Reconnect]
// comes within its timeout.
func (f *Fake) Disconnect(sessionID string) error {
	return f.control(sessionID, func(s *session) {
		if s.reconnected == nil {
			s.reconnected = make(chan struct{})
		}
	})
}

// Reconnect undoes [Fake.Disconnect]. The calls that were waiting go ahead.
func (f *Fake) Reconnect(sessionID string) error {
	return f.control(sessionID, func(s *session) {
		if s.reconnected == nil {
			return
		}
		close(s.reconnected)
		s.reconnected = nil
		if s.expired {
			s.finish()
			return
		}
		s.heard()
		for w := range s.watches {
			w.deliver()
		}
	})
}

// Lag makes a session's reads and watches see each later change only after the
// delay, as on a slow ZooKeeper follower. The session still catches up whenever it
// commits or syncs, and at each call of Lag. A delay of zero ends the lag.
//
// Starting a lag copies the tree's structure, but not its data.
func (f *Fake) Lag(sessionID string, delay time.Duration) error {
	return f.control(sessionID, func(s *session) {
		s.catchUp()
		if delay > 0 && !s.expired {
			s.follow(&follower{mu: &f.mu, tree: f.tree.Clone(), delay: delay})
		} else {
			s.follow(nil)
		}
	})
}

func (f *Fake) control(sessionID string, act func(*session)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.sessions[sessionID]
	if s == nil {
		return fmt.Errorf("memfake: session %q: %w", sessionID, ErrNoSession)
	}
	act(s)
	return nil
}
