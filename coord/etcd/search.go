package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/coord/driver"
)

const (
	// headStart is how long each member is tried before the next joins the race.
	headStart = 100 * time.Millisecond
	// redialPause spaces the tries at a member that fails at once.
	redialPause = 100 * time.Millisecond
	// The dial timeout doubles while it proves too short.
	minDialTimeout = time.Second
	maxDialTimeout = 8 * time.Second
)

var errSilent = errors.New("no answer")

// search is a race for the first member that answers and has a leader. It fails
// once every member has failed.
type search struct {
	cluster     *cluster
	incumbent   *link // may be nil
	first       int
	dialTimeout time.Duration

	done   chan struct{}
	winner *link

	mu       sync.Mutex
	failures []error // the latest of each member
}

// newSearch needs c.mu.
func newSearch(c *cluster) *search {
	return &search{
		cluster: c, incumbent: c.current.Load(), first: c.next, dialTimeout: c.dialTimeout,
		done: make(chan struct{}), failures: make([]error, len(c.addresses)),
	}
}

// run returns the winner, or nil.
func (s *search) run() *link {
	ctx, stop := context.WithCancel(s.cluster.life)
	defer stop()
	var (
		racers sync.WaitGroup
		once   sync.Once
		winner *link
	)
	// enter starts a racer, and waits for its head start or its first failure.
	enter := func(race func(stumble func()) *link) {
		lead, stumble := context.WithTimeout(ctx, headStart)
		defer stumble()
		racers.Go(func() {
			if l := race(stumble); l != nil {
				once.Do(func() { winner = l })
				stop()
				if l != winner && l != s.incumbent {
					l.close()
				}
			}
		})
		<-lead.Done()
	}

	if s.incumbent.usable() {
		// It may only be slow, and leaving it would cut off requests in flight.
		enter(func(stumble func()) *link {
			if s.incumbent.ping(ctx) != nil {
				stumble()
				return nil
			}
			return s.incumbent
		})
	}
	for i := 0; i < len(s.failures) && ctx.Err() == nil; i++ {
		enter(func(stumble func()) *link {
			return s.try(ctx, (s.first+i)%len(s.failures), stumble, stop)
		})
	}
	racers.Wait()
	return winner
}

// try dials one member until it answers, refuses our certificate or the race ends.
func (s *search) try(ctx context.Context, member int, stumble, giveUp func()) *link {
	for {
		attempt, cancel := context.WithTimeout(ctx, s.dialTimeout)
		l, err := dialLink(attempt, member, s.cluster.addresses[member], s.cluster.config)
		cancel()
		if err == nil || ctx.Err() != nil {
			return l
		}
		if s.record(member, err) {
			giveUp()
		}
		stumble()
		if driver.CodeOf(err) == driver.Denied {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(redialPause):
		}
	}
}

// record notes a failure, and reports whether every member has now failed.
func (s *search) record(member int, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[member] = err
	return !slices.Contains(s.failures, nil)
}

func (s *search) metSilence() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Is(errors.Join(s.failures...), errSilent)
}

func (s *search) finish(winner *link) {
	s.winner = winner
	close(s.done)
}

func (s *search) wait(ctx context.Context) (*link, error) {
	select {
	case <-s.done:
		if s.winner != nil {
			return s.winner, nil
		}
		return nil, s.failure()
	case <-ctx.Done():
		return nil, &driver.Error{Code: driver.Unavailable, Err: fmt.Errorf("%w: %w", s.failure(), ctx.Err())}
	}
}

// failure names each member and what went wrong with it. One member's bad
// certificate is no denial while another may yet serve.
func (s *search) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	code := driver.Denied
	reasons := make([]string, len(s.failures))
	for i, err := range s.failures {
		if err == nil {
			err = errSilent
		}
		if driver.CodeOf(err) != driver.Denied {
			code = driver.Unavailable
		}
		reasons[i] = fmt.Sprintf("%s (%v)", s.cluster.addresses[i], err)
	}
	return &driver.Error{Code: code, Err: fmt.Errorf("cannot connect to etcd at %s", strings.Join(reasons, ", "))}
}
