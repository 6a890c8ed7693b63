package zk

import (
	"context"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/coord/zk/internal/conn"
	"github.com/holdfast/holdfast/internal/recipe/oneshot"
)

func (s *session) Watch(ctx context.Context, path string, kind driver.WatchKind) (<-chan struct{}, error) {
	set := func(ctx context.Context) (*conn.Watch, error) {
		return do(ctx, s, func(c *conn.Conn) (*conn.Watch, error) { return c.Watch(ctx, path, kind) })
	}
	w, err := set(ctx)
	if err != nil {
		return nil, err
	}
	hints := make(chan struct{}, 1)
	started := s.group.Go(func() {
		defer close(hints)
		ctx, cancel := s.group.Bind(ctx)
		defer cancel()
		// Hinting only once the next watch is set leaves no gap between the two.
		for w.Wait(ctx) && !oneshot.IsAsked(ctx) {
			var err error
			if w, err = set(ctx); err != nil {
				return
			}
			select {
			case hints <- struct{}{}:
			default:
			}
		}
	})
	if !started {
		return nil, failure(driver.SessionEnded, s.group.Err())
	}
	return hints, nil
}
