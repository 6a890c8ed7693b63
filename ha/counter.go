package ha

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"sync/atomic"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// counter gives out a job's checkpoint ids. The term's guard makes it the only
// writer, so it needs no node version, which has only 32 bits on ZooKeeper.
//
// The stored number is never below an id that was given out. An add can raise it by
// one more, which reserves the next id.
type counter struct {
	leader *leadership
	path   string

	given atomic.Uint64 // the latest id of this term

	mu     async.Mutex
	loaded bool
	last   uint64
	// reserved means that last+1 is stored, and mayBeReserved that it may be.
	reserved, mayBeReserved bool
	closed                  bool // no more ids are reserved
}

// next returns an id that is also above floor.
func (c *counter) next(ctx context.Context, floor uint64) (uint64, error) {
	if err := c.mu.Lock(ctx); err != nil {
		return 0, err
	}
	defer c.mu.Unlock()
	// A write that is still on its way could set the counter back.
	if err := c.leader.session.Settle(ctx); err != nil {
		return 0, err
	}
	if err := c.load(ctx); err != nil {
		return 0, err
	}
	last := max(c.last, floor)
	if last == math.MaxUint64 {
		return 0, fmt.Errorf("%w: no 64-bit id is left", coord.ErrTooLarge)
	}
	// Where the caller or the term is known to have gone, the commit says so.
	isStored := c.reserved && last == c.last && ctx.Err() == nil && c.leader.term.Context().Err() == nil
	if !isStored {
		if err := c.store(ctx, last+1); err != nil {
			return 0, err
		}
	}
	c.last, c.reserved, c.mayBeReserved = last+1, false, false
	c.given.Store(c.last)
	return c.last, nil
}

func (c *counter) load(ctx context.Context) error {
	if c.loaded {
		return nil
	}
	var stored format.Counter
	node, err := c.leader.session.Get(ctx, c.path)
	if err == nil {
		stored, err = format.Decode[format.Counter](node.Data)
	}
	err = failure.IgnoreNotFound(err)
	c.last, c.loaded = stored.Last, err == nil
	return err
}

func (c *counter) set(last uint64) coord.Op {
	return coord.Set(c.path, format.Encode(format.Counter{Last: last}), coord.AnyVersion)
}

func (c *counter) store(ctx context.Context, last uint64) error {
	l := c.leader
	if err := l.commit(ctx, c.set(last)); !errors.Is(err, coord.ErrNotFound) {
		return err
	}
	if err := l.session.EnsurePath(ctx, path.Dir(c.path), l.guards...); err != nil {
		return err
	}
	return l.commit(ctx, coord.Create(c.path, format.Encode(format.Counter{Last: last})))
}

// tryReserve returns an op that reserves the next id, for the commit that adds a
// checkpoint. Unless ok is false, the counter stays locked until end.
func (c *counter) tryReserve(adding uint64) (_ coord.Op, end func(committed bool), ok bool) {
	if !c.mu.TryLock() {
		return coord.Op{}, nil, false
	}
	// A job that makes up its own ids has no use for one.
	if c.closed || c.reserved || adding > c.last || c.last == math.MaxUint64 {
		c.mu.Unlock()
		return coord.Op{}, nil, false
	}
	c.mayBeReserved = true
	return c.set(c.last + 1), func(committed bool) { c.reserved = committed; c.mu.Unlock() }, true
}

// close gives back a reserved id, so that the next leader does not skip it.
func (c *counter) close(ctx context.Context) error {
	if err := c.mu.Lock(ctx); err != nil {
		return err
	}
	defer c.mu.Unlock()
	if c.closed, c.reserved = true, false; !c.mayBeReserved {
		return nil
	}
	if err := c.leader.session.Settle(ctx); err != nil {
		return err
	}
	return c.leader.commit(ctx, c.set(c.last))
}
