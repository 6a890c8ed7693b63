package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/async"
)

// Node is the state of one node at one moment.
type Node struct {
	// Exists is false only in a watch or from [Session.GetMany], for a node that is absent.
	Exists bool
	// Data is the content. It is nil when empty.
	Data    []byte
	Version Version
	// Created and Modified are the revisions of the commits that created the
	// node and that last wrote its data.
	Created, Modified Revision
	// Ephemeral tells whether the node goes with a session.
	Ephemeral bool
	// Children is the number of children. It may count hidden ones: the receipts of
	// a client whose root this is, and one for each [Session.Update] in progress.
	Children int
}

// Get reads a node, or fails with [ErrNotFound]. The root always exists, and has
// no data, version or revisions.
func (s *Session) Get(ctx context.Context, path string) (Node, error) {
	if path == "/" {
		names, err := s.Children(ctx, path)
		if err != nil {
			return Node{}, err
		}
		return Node{Exists: true, Children: len(names)}, nil
	}
	var n driver.Node
	err := s.read(ctx, "get", path, func(ctx context.Context, full string) (err error) {
		n, err = s.conn.Get(ctx, full)
		return err
	})
	if err != nil {
		return Node{}, err
	}
	return s.shownNode(path, n), nil
}

// GetMany reads any number of nodes with few requests, though not at one moment. It
// returns them in the order of paths, with the zero Node for an absent one.
func (s *Session) GetMany(ctx context.Context, paths []string) ([]Node, error) {
	nodes := make([]Node, len(paths))
	reader, ok := s.conn.(driver.BatchReader)
	if !ok || len(paths) == 1 || slices.Contains(paths, "/") {
		return nodes, s.getEach(ctx, paths, nodes)
	}
	return nodes, async.ForEach((len(paths)+driver.MaxReads-1)/driver.MaxReads, func(i int) error {
		start := i * driver.MaxReads
		batch := paths[start:min(start+driver.MaxReads, len(paths))]
		// A single read names the node that was refused.
		if err := s.getBatch(ctx, reader, batch, nodes[start:]); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, ErrDenied) {
			return err
		}
		return s.getEach(ctx, batch, nodes[start:])
	})
}

func (s *Session) getEach(ctx context.Context, paths []string, into []Node) error {
	return async.ForEach(len(paths), func(i int) (err error) {
		into[i], err = s.Get(ctx, paths[i])
		return unlessAbsent(err)
	})
}

// getBatch makes one attempt. After a lost one it declines, since a link that drops may
// never carry a whole batch of large nodes.
func (s *Session) getBatch(ctx context.Context, reader driver.BatchReader, paths []string, into []Node) (err error) {
	full := make([]string, len(paths))
	for i, path := range paths {
		if full[i], err = s.resolve(path); err != nil {
			return &OpError{Op: "get", Path: path, Err: err}
		}
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(full)))
	var found map[string]driver.Node
	var declined error
	err = s.read(ctx, "get", paths[0], func(ctx context.Context, _ string) (err error) {
		if found, err = reader.GetMany(ctx, distinct); err != nil && !isRefusal(err) || errors.Is(err, errors.ErrUnsupported) {
			declined, err = errors.ErrUnsupported, nil
		}
		return err
	})
	if err != nil || declined != nil {
		return cmp.Or(err, declined)
	}
	for i, path := range paths {
		if n, ok := found[full[i]]; ok {
			into[i] = s.shownNode(path, n)
		}
	}
	return nil
}

func (s *Session) shownNode(path string, n driver.Node) Node {
	if len(n.Data) == 0 {
		n.Data = nil
	}
	return Node{
		Exists:    true,
		Data:      n.Data,
		Version:   Version(n.Version),
		Created:   s.shown(s.client.root+path, n.Created),
		Modified:  s.shown(s.client.root+path, n.Modified),
		Ephemeral: n.Ephemeral,
		Children:  n.Children,
	}
}

// Children returns the sorted names of a node's children as of one moment, or
// fails with [ErrNotFound].
func (s *Session) Children(ctx context.Context, path string) ([]string, error) {
	var names []string
	err := s.read(ctx, "list", path, func(ctx context.Context, full string) (err error) {
		names, err = s.conn.Children(ctx, full)
		return err
	})
	if path == "/" && errors.Is(err, ErrNotFound) {
		return nil, nil // The first commit will make the root.
	}
	if err != nil {
		return nil, err
	}
	if s.operator && path != "/" {
		slices.Sort(names)
		return names, nil
	}
	atTop := s.client.root == "" && path == "/"
	names = slices.DeleteFunc(names, func(name string) bool {
		return isHidden(name) || (atTop && name == serverNode[1:])
	})
	if len(names) == 0 {
		return nil, nil
	}
	slices.Sort(names)
	return names, nil
}

// Sync makes later reads see everything that was committed before it was called,
// by any session. So does any commit that the server accepts or refuses.
func (s *Session) Sync(ctx context.Context) error {
	err := s.do(ctx, "sync", "", func(c *call) error { return c.repeat(s.conn.Sync) })
	if err != nil {
		return fmt.Errorf("sync: %w", err)
	}
	return nil
}

// read passes attempt the backend's form of path.
func (s *Session) read(ctx context.Context, kind, path string, attempt func(ctx context.Context, full string) error) error {
	full, err := s.resolve(path)
	if err == nil {
		err = s.do(ctx, kind, path, func(c *call) error {
			return c.readIfOpen(func() error {
				return c.repeat(func(ctx context.Context) error { return attempt(ctx, full) })
			})
		})
	}
	if err != nil {
		return &OpError{Op: kind, Path: path, Err: err}
	}
	return nil
}
