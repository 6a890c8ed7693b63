package ha

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/recipe"
)

// handovers follows what a cluster's leaders do at the end of their terms. When many
// end at once they queue for one session, so a wait is bounded by the progress of all.
type handovers struct {
	latest atomic.Pointer[time.Time] // when a piece of that work last ended
}

func (h *handovers) noteProgress() { h.latest.Store(new(time.Now())) }

// await is [recipe.Cleanup], whose grace starts again at each progress.
func (h *handovers) await(ctx context.Context, work func()) {
	done := make(chan struct{})
	recipe.Cleanup(ctx, func() { defer close(done); work() })
	for latest := h.latest.Load(); latest != nil && time.Since(*latest) < recipe.CleanupGrace; latest = h.latest.Load() {
		select {
		case <-done:
			return
		case <-time.After(recipe.CleanupGrace - time.Since(*latest)):
		}
	}
}
