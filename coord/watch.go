package coord

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/recipe/oneshot"
)

// Watch yields a node's state now, and again when it is created, set or deleted.
// An absent node is the zero [Node]. A change to its children alone yields nothing.
//
// The watch may skip states but always reaches the last one, across reconnects.
// It goes on until the loop is left, or ends with one error when ctx or the
// session does.
func (s *Session) Watch(ctx context.Context, path string) iter.Seq2[Node, error] {
	return watcher[Node]{
		session: s, path: path, kind: driver.WatchNode, read: s.Get,
		same: func(a, b Node) bool { return a.Exists == b.Exists && a.Modified == b.Modified },
		keep: func(n Node) Node { return n },
	}.states(ctx)
}

// WatchChildren yields the sorted names of a node's children now, and again when
// they change. An absent node has none. It behaves as [Session.Watch] does.
func (s *Session) WatchChildren(ctx context.Context, path string) iter.Seq2[[]string, error] {
	return watcher[[]string]{
		session: s, path: path, kind: driver.WatchChildren, read: s.Children,
		same: slices.Equal[[]string],
		keep: slices.Clone[[]string],
	}.states(ctx)
}

// watcher turns a driver's hints into states.
type watcher[T any] struct {
	session *Session
	path    string
	kind    driver.WatchKind
	read    func(context.Context, string) (T, error)
	same    func(a, b T) bool
	keep    func(T) T // copies what same compares, since the user may change it
}

func (w watcher[T]) states(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last, none T
		first := true
		emit := func(state T) bool {
			if !first && w.same(last, state) {
				return true
			}
			first, last = false, w.keep(state)
			return yield(state, nil)
		}
		var pause async.Backoff
		for {
			lost, err := w.follow(ctx, emit)
			if err != nil {
				yield(none, err)
			}
			if !lost {
				return
			}
			_ = pause.Wait(ctx) // The next follow reports an ended context.
		}
	}
}

// follow serves one of the driver's watches, and says whether the driver lost it.
func (w watcher[T]) follow(ctx context.Context, emit func(T) bool) (lost bool, _ error) {
	s := w.session
	watching, stop := s.background.Bind(ctx)
	defer stop()
	var hints <-chan struct{}
	err := s.read(ctx, "watch", w.path, func(_ context.Context, full string) (err error) {
		hints, err = s.conn.Watch(watching, full, w.kind)
		return err
	})
	if err != nil {
		return false, err
	}
	for {
		// The watch is set before the read, so no change can fall between them.
		state, err := w.read(ctx, w.path)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return false, err
		}
		if !emit(state) {
			return false, nil
		}
		select {
		case _, open := <-hints:
			if oneshot.IsAsked(ctx) {
				return false, nil
			}
			if !open {
				return true, nil
			}
		case <-watching.Done(): // The next read fails with the reason.
		}
	}
}
