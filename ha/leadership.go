package ha

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/election"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/layout"
)

// leadership owns what a leader holds during one term: its locks and its background work.
type leadership struct {
	cluster *Cluster
	term    *election.Term
	session *coord.Session
	address string
	guards  []coord.Op

	background *async.Group // stopped with the term, or when the leader returns
}

func newLeadership(c *Cluster, term *election.Term, address string, guards []coord.Op) *leadership {
	return &leadership{
		cluster: c, term: term, session: term.Session(), address: address,
		guards:     slices.Clip(append([]coord.Op{term.Guard()}, guards...)),
		background: async.NewGroup(term.Context()),
	}
}

// finish waits for the locks to go, so that the successor meets none.
func (l *leadership) finish(ctx context.Context) {
	l.background.Stop(nil)
	l.cluster.handovers.await(ctx, l.background.Close)
}

// open returns a guarded store, which the caller must release.
func (l *leadership) open(at layout.Store) (*store, error) {
	return l.cluster.openStore(l.session, at, l.address, l.guards...)
}

// hold opens a guarded store. Its locks go as soon as the term is lost, however
// long the leader takes to notice.
func (l *leadership) hold(at layout.Store) (*store, error) {
	s, err := l.open(at)
	if err != nil {
		return nil, err
	}
	return s, l.atEnd(func() { l.release(s) })
}

// atEnd runs work once the term is lost, the leader has returned or the cluster is
// being closed. Closing keeps the session for it, but only briefly.
func (l *leadership) atEnd(work func()) error {
	open := l.cluster.open
	if !open.Add() {
		return errTermOver
	}
	started := l.background.Go(func() {
		defer open.Done()
		select {
		case <-l.background.Context().Done():
		case <-open.Context().Done():
		}
		work()
		l.cluster.handovers.noteProgress()
	})
	if !started {
		open.Done()
		return errTermOver
	}
	return nil
}

// release ends the session if nothing else will drop the store's locks.
func (l *leadership) release(s *store) {
	if err := s.Close(); err != nil {
		l.warn("closing the session, as its locks could not be released", err)
		_ = l.session.Close() // If the server is not told, the session expires.
	}
}

// commit sends ops behind the guards. With none, it checks that the term holds.
func (l *leadership) commit(ctx context.Context, ops ...coord.Op) error {
	_, err := l.session.Commit(ctx, append(l.guards, ops...)...)
	return err
}

func (l *leadership) warn(message string, err error) {
	l.cluster.client.Logger().Warn(message, "cluster", l.cluster.layout.ID(), "error", err)
}
