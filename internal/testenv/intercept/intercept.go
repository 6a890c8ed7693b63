// Package intercept lets a test stand between package coord and its driver, and
// see receipts and all.
package intercept

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/coord/driver"
)

// Request is a Get, Children, Sync or Commit on its way to the driver.
type Request struct {
	Kind string // "get", "list", "sync" or "commit"
	Path string
	Ops  []driver.Op
}

// Func handles a request. It may call send at any time, or never. The caller
// gets the driver's result only if Func returns nil.
type Func func(ctx context.Context, r Request, send func(context.Context) error) error

// Wrapper returns the argument for coord.WithWrapper.
func Wrapper(f Func) func(driver.Driver) driver.Driver {
	return func(d driver.Driver) driver.Driver { return interceptor{d, f} }
}

// RoundTrip is what [Delay] adds to each request.
const RoundTrip = time.Millisecond

// Delay makes each request take RoundTrip. Under testing/synctest, the time that
// a call takes then counts its sequential requests.
func Delay(ctx context.Context, _ Request, send func(context.Context) error) error {
	time.Sleep(RoundTrip)
	return send(ctx)
}

type interceptor struct {
	driver.Driver
	f Func
}

func (d interceptor) OpenSession(ctx context.Context, timeout time.Duration) (driver.Session, error) {
	s, err := d.Driver.OpenSession(ctx, timeout)
	if err != nil {
		return nil, err
	}
	return session{s, d.f}, nil
}

type session struct {
	driver.Session
	f Func
}

func through[T any](ctx context.Context, f Func, r Request, send func(context.Context) (T, error)) (none T, _ error) {
	var result T
	err := f(ctx, r, func(ctx context.Context) (err error) {
		result, err = send(ctx)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

func (s session) Get(ctx context.Context, path string) (driver.Node, error) {
	return through(ctx, s.f, Request{Kind: "get", Path: path}, func(ctx context.Context) (driver.Node, error) {
		return s.Session.Get(ctx, path)
	})
}

func (s session) Children(ctx context.Context, path string) ([]string, error) {
	return through(ctx, s.f, Request{Kind: "list", Path: path}, func(ctx context.Context) ([]string, error) {
		return s.Session.Children(ctx, path)
	})
}

func (s session) Commit(ctx context.Context, ops []driver.Op) (int64, error) {
	return through(ctx, s.f, Request{Kind: "commit", Path: ops[len(ops)-1].Path, Ops: ops}, func(ctx context.Context) (int64, error) {
		return s.Session.Commit(ctx, ops)
	})
}

func (s session) Sync(ctx context.Context) error {
	return s.f(ctx, Request{Kind: "sync"}, s.Session.Sync)
}
