// Package backoff paces retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortest = 2 * time.Millisecond
	longest  = 250 * time.Millisecond
)

// Backoff is a pause that doubles with each use. The zero value is ready.
type Backoff struct {
	pause time.Duration
}

// Wait pauses, and returns the context's error if that ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.pause = min(max(2*b.pause, shortest), longest)
	// Jitter keeps clients that failed together from retrying together.
	timer := time.NewTimer(b.pause/2 + rand.N(b.pause/2))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
