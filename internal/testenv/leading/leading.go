// Package leading turns a leader's callback inside out, so that a test can act as
// several leaders from one goroutine.
package leading

import (
	"context"
	"errors"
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
	quit   context.CancelFunc
	done   chan struct{}
	err    error
}

// Start begins a campaign, which ends with ctx at the latest.
func Start[L any](ctx context.Context, role Role[L], address string) *Candidate[L] {
	c := &Candidate[L]{won: make(chan struct{}), done: make(chan struct{})}
	ctx, c.quit = context.WithCancel(ctx)
	go func() {
		defer close(c.done)
		c.err = role.Lead(ctx, address, func(_ context.Context, leader L) error {
			c.leader = leader
			close(c.won)
			<-ctx.Done()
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
