// Package leading turns a leader's callback inside out, so that a test can act as
// several leaders from one goroutine.
package leading

import (
	"context"
	"errors"
	"sync"
)

// Role is what package ha's roles have in common.
type Role[L any] interface {
	Lead(ctx context.Context, address string, lead func(context.Context, L) error) error
}

// Candidate campaigns for one term. Like a paused process, it does not return from
// that term until it is told to, even if the term is lost.
type Candidate[L any] struct {
	leader L
	won    chan struct{}
	quit   func()
	done   chan struct{}
	err    error
}

// Start begins a campaign, which ends with ctx at the latest.
func Start[L any](ctx context.Context, role Role[L], address string) *Candidate[L] {
	c := &Candidate[L]{won: make(chan struct{}), done: make(chan struct{})}
	campaign, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// A context is done before its children are, and Lead must see its own as done
	// when the term returns, or it would campaign again.
	cancelled := make(chan struct{})
	c.quit = sync.OnceFunc(func() { cancel(); close(cancelled) })
	stop := context.AfterFunc(ctx, c.quit)
	go func() {
		defer close(c.done)
		defer stop()
		c.err = role.Lead(campaign, address, func(_ context.Context, leader L) error {
			c.leader = leader
			close(c.won)
			<-cancelled
			return nil
		})
	}()
	return c
}

// Wait returns the leader once it has won, or the error that ended the campaign.
func (c *Candidate[L]) Wait() (leader L, _ error) {
	select {
	case <-c.won:
	case <-c.done:
	}
	select {
	case <-c.won:
		return c.leader, nil
	default:
		return leader, c.err
	}
}

// Quit withdraws or resigns, and waits for Lead to return.
func (c *Candidate[L]) Quit() error {
	c.quit()
	<-c.done
	if errors.Is(c.err, context.Canceled) {
		return nil
	}
	return c.err
}
