package handlestore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// finish removes a marked entry: the blob first, so that a failure leaves a
// pointer for the next remover to follow. The tag keeps the commit from touching
// an entry that was added since.
func (s *core) finish(ctx context.Context, name string, marked Version) error {
	if err := s.deleteValue(ctx, marked.key); err != nil {
		return err
	}
	return s.deleteNodes(ctx, name, marked)
}

func (s *core) deleteNodes(ctx context.Context, name string, marked Version) error {
	err := s.commit(ctx,
		coord.Delete(s.nodes.Tag(name, marked.tag), coord.AnyVersion),
		coord.Delete(s.nodes.Entry(name), coord.AnyVersion))
	if failure.Refused(err, coord.ErrNotFound) || failure.Refused(err, coord.ErrNotEmpty) {
		return s.removeIfDamaged(ctx, name) // Most likely another remover was first.
	}
	return err
}

// confirmMark is for a removal that this store did not ask for. An entry that has
// lost its tag also has one child, and must be kept: that is [format.ErrNodesMissing].
// An entry that has gone since it was read is [coord.ErrNotFound].
func (s *core) confirmMark(ctx context.Context, r record) error {
	_, err := s.session.Get(ctx, s.nodes.Tag(r.name, r.handle.Tag))
	if !errors.Is(err, coord.ErrNotFound) {
		return err
	}
	now, err := s.read(ctx, r.name)
	switch {
	case err != nil:
		return err
	case now.node.Created == r.node.Created:
		return format.ErrNodesMissing
	}
	return coord.ErrNotFound
}

// removeIfDamaged removes an entry that has no "locks" node, whatever else is
// wrong with it. If its handle is unreadable, its blob is left to Collect.
func (s *core) removeIfDamaged(ctx context.Context, name string) error {
	r, children, err := s.readUnlockable(ctx, name)
	if err != nil {
		return failure.IgnoreNotFound(err)
	}
	if err := s.deleteValue(ctx, r.handle.Key); err != nil {
		return err
	}
	// The tag goes together with the entry, which would otherwise look damaged.
	var ops []coord.Op
	for _, child := range children {
		path := s.nodes.Entry(name) + "/" + child
		if child == r.handle.Tag {
			ops = append(ops, coord.Delete(path, coord.AnyVersion))
		} else if err := s.session.DeleteTree(ctx, path, s.guards...); err != nil {
			return err
		}
	}
	err = s.commit(ctx, append(ops, coord.Delete(s.nodes.Entry(name), coord.AnyVersion))...)
	if failure.Refused(err, coord.ErrNotFound) {
		return nil
	}
	return err
}

// readUnlockable returns an entry that has no "locks" node, with its children.
// It fails with coord.ErrNotFound if there is no such entry.
func (s *core) readUnlockable(ctx context.Context, name string) (record, []string, error) {
	before, err := s.read(ctx, name)
	if err != nil {
		return record{}, nil, err
	}
	children, err := s.children(ctx, s.nodes.Entry(name))
	if err != nil {
		return record{}, nil, err
	}
	if slices.Contains(children, format.LocksName) {
		return record{}, nil, coord.ErrNotFound
	}
	// Reading on both sides shows that the children are this node's.
	r, err := s.read(ctx, name)
	if err == nil && r.node.Created != before.node.Created {
		err = coord.ErrNotFound
	}
	return r, children, err
}

// deleteValue does nothing for a handle that names no blob.
func (s *core) deleteValue(ctx context.Context, key string) error {
	if key == "" {
		return nil
	}
	if err := s.deleteKeys(ctx, s.prefix+key); err != nil {
		return fmt.Errorf("delete the value: %w", err)
	}
	return nil
}
