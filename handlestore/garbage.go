package handlestore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
)

const (
	// cleanupWait is how long a write waits for the deletion of a spare blob.
	cleanupWait = 3 * time.Second
	// deleteTimeout ends a deletion that the storage never answers, so that it can be repeated.
	deleteTimeout = time.Minute
	// maxDiscarding keeps deletions that hang from using up the storage's connections.
	maxDiscarding     = 2
	longestSweepPause = 10 * time.Second
	// failuresPerWarning take about a second at first.
	failuresPerWarning = 10
	// lastSweep is how long Close tries to delete garbage before it leaves it to Collect.
	lastSweep = 5 * time.Second
	// sweepAfterSession replaces it once the session has ended. A leader that is
	// stopping waits a second for its stores.
	sweepAfterSession = 500 * time.Millisecond
)

var errNoAnswer = fmt.Errorf("the storage did not answer within %v", deleteTimeout)

func (s *core) deleteKeys(ctx context.Context, keys ...string) error {
	attempt, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	err := s.bucket.Delete(attempt, keys...)
	if err != nil && ctx.Err() == nil && attempt.Err() != nil {
		return errNoAnswer
	}
	return err
}

// discard deletes a blob that no unmarked entry names or ever will. It waits only
// briefly, and so reports only a prompt failure. After any failure the store tries
// again until it is closed, and Collect after that.
func (s *core) discard(ctx context.Context, key string) error {
	return s.background.GoAndWait(ctx, cleanupWait, func(ctx context.Context) error { return s.deleteOrQueue(ctx, key) })
}

// discardLater is discard without the wait. If the storage falls behind, the blob is
// left to the sweep, which deletes in batches.
func (s *core) discardLater(key string) {
	if key == "" {
		return
	}
	started := s.discarding.Add(1) <= maxDiscarding && s.background.Go(func() {
		defer s.discarding.Add(-1)
		_ = s.deleteOrQueue(s.background.Context(), key)
	})
	if !started {
		s.discarding.Add(-1)
		s.queueGarbage(key)
	}
}

// displaced is a blob that loses its entry if a commit of unknown outcome lands.
type displaced struct {
	key    string
	commit *coord.UnknownOutcomeError
}

// discardIfLanded leaves to Close a commit that is not settled when that begins.
func (s *core) discardIfLanded(d displaced) {
	keep := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.displaced = append(s.displaced, d)
	}
	started := s.background.Go(func() {
		if _, err := d.commit.Resolve(s.background.Context()); err == nil {
			s.discardLater(d.key)
		} else if errors.Is(err, coord.ErrOutcomeUnknown) {
			keep()
		}
	})
	if !started {
		keep()
	}
}

// queueDisplaced waits for no commit, since the store's context has ended.
func (s *core) queueDisplaced() {
	s.mu.Lock()
	all := s.displaced
	s.displaced = nil
	s.mu.Unlock()
	for _, d := range all {
		if _, err := d.commit.Resolve(s.background.Context()); err == nil {
			s.discardLater(d.key)
		}
	}
}

func (s *core) deleteOrQueue(ctx context.Context, key string) error {
	err := s.deleteValue(ctx, key)
	if err != nil {
		s.queueGarbage(key)
	}
	return err
}

func (s *core) queueGarbage(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.garbage = append(s.garbage, s.prefix+key)
	s.isSweeping = s.isSweeping || s.background.Go(s.sweep)
}

// sweep deletes the garbage, for as long as the store is open and its session lives.
func (s *core) sweep() {
	ctx, pause := s.background.Context(), async.Backoff{Max: longestSweepPause}
	for failures := 0; ; {
		if err := s.deleteGarbage(ctx); err != nil && ctx.Err() == nil {
			if failures++; failures%failuresPerWarning == 0 {
				s.session.Client().Logger().Warn("will try again to delete spare blobs", "store", s.path, "error", err)
			}
			select {
			case <-time.After(pause.Next()):
			case <-ctx.Done():
			case <-s.session.Done():
			}
		}
		s.mu.Lock()
		s.isSweeping = len(s.garbage) > 0 && s.interruption(ctx) == nil
		goOn := s.isSweeping
		s.mu.Unlock()
		if !goOn {
			return
		}
	}
}

func (s *core) deleteGarbage(ctx context.Context) error {
	s.mu.Lock()
	keys := s.garbage
	s.garbage = nil
	s.mu.Unlock()
	if len(keys) == 0 {
		return nil
	}
	err := s.deleteKeys(ctx, keys...)
	if err != nil {
		s.mu.Lock()
		s.garbage = append(s.garbage, keys...)
		s.mu.Unlock()
	}
	return err
}

// sweepOnceMore stops when the session ends, so that a stuck bucket leaves nothing
// running after that is closed.
func (s *core) sweepOnceMore() {
	s.queueDisplaced()
	s.mu.Lock()
	hasGarbage := len(s.garbage) > 0
	s.mu.Unlock()
	if !hasGarbage {
		return
	}
	limit, sessionEnd := lastSweep, s.session.Done()
	if s.session.Err() != nil {
		limit, sessionEnd = sweepAfterSession, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	watcher := async.NewGroup(ctx)
	defer watcher.Close()
	watcher.Go(func() {
		select {
		case <-sessionEnd:
			cancel()
		case <-watcher.Context().Done():
		}
	})
	if err := s.deleteGarbage(ctx); err != nil {
		s.session.Client().Logger().Warn("spare blobs are left for Collect", "store", s.path, "error", err)
	}
}
