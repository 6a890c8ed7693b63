package zkserver

import (
	"errors"
	"fmt"
)

// ErrNoSession means that the server has no live session with the given id.
var ErrNoSession = errors.New("no such session")

// Expire ends a session now, as if it had timed out. Its ephemeral nodes are gone
// on return, and its client finds out when it reconnects.
func (s *Server) Expire(sessionID int64) error {
	return s.control(sessionID, s.expire)
}

// DropConnection closes a session's connection, if it has one. The session lives
// on if its client reconnects within the timeout.
func (s *Server) DropConnection(sessionID int64) error {
	return s.control(sessionID, func(session *session) {
		if session.conn != nil {
			session.conn.drop()
		}
	})
}

// LoseNextReply makes the server carry out the next write from any client, then
// close that client's connection instead of replying. A write is a create, delete,
// setData, setACL or multi, whether or not it succeeds. Each call loses one reply.
func (s *Server) LoseNextReply() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loseReplies++
}

// Stall freezes the server, as a long garbage collection would. It accepts
// connections but answers nothing, and no session times out, until [Server.Resume].
func (s *Server) Stall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled = true
}

// Resume ends a stall. It expires the sessions whose timeout has passed, then
// serves the requests that waited, even those whose client has given up.
func (s *Server) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled = false
	for _, session := range s.sessions {
		s.checkDeadline(session)
	}
	s.resumed.Broadcast()
}

// Restart acts as a crash and an instant recovery on the same address. Nodes and
// sessions stay, and each session's timeout starts again. Every connection drops
// with its watches and unanswered requests, and any stall ends.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		c.drop()
	}
	for _, session := range s.sessions {
		s.restartTimeout(session)
	}
	s.stalled, s.traffic = false, traffic{}
}

func (s *Server) control(sessionID int64, act func(*session)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.sessions[sessionID]
	if session == nil {
		return fmt.Errorf("zkserver: session %#x: %w", sessionID, ErrNoSession)
	}
	act(session)
	return nil
}
