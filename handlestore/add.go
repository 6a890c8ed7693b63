package handlestore

import (
	"context"
	"errors"
	"io"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/internal/recipe/rotation"
)

// AddAndLock stores a value under a new name, and locks the entry. It fails with
// [coord.ErrExists] if the name is taken. After any error the store holds no new
// lock, even if the outcome is unknown and the entry was added.
func (s *Store[T]) AddAndLock(ctx context.Context, name string, value T) (_ Version, err error) {
	defer describe(&err, "add", name)
	return s.write(ctx, name, s.encoded(value), s.add)
}

// AddAndLockFrom is [Store.AddAndLock] for a value of any size. It stores the
// bytes of r as they are, without the codec.
func (s *Store[T]) AddAndLockFrom(ctx context.Context, name string, r io.Reader) (_ Version, err error) {
	defer describe(&err, "add", name)
	return s.write(ctx, name, streamed(r), s.add)
}

func (s *core) add(ctx context.Context, name string, u *upload) (Version, error) {
	u.handle.Tag = randid.New()
	l := s.newLock(name)
	l.known = versionOf(u.handle, 0)
	ops := []coord.Op{
		coord.Create(s.nodes.Entry(name), format.Encode(u.handle)),
		coord.Create(s.nodes.Tag(name, u.handle.Tag), nil),
		coord.Create(s.nodes.Locks(name), nil),
		coord.CreateEphemeral(l.path, s.owner),
	}
	// Only the first attempt rotates.
	for request := rotation.From(ctx, s.nodes.Entry(name)); ; request = nil {
		err := s.publishAndRotate(ctx, request, u, ops...)
		if err == nil {
			s.hold(name, l)
			return l.known, nil
		}
		if !failure.Refused(err, coord.ErrExists) {
			s.queueDeleteIfUnknown(name, l.path, err)
			return Version{}, err
		}
		if err := s.finishIfMarked(ctx, name); err != nil {
			return Version{}, err
		}
	}
}

// finishIfMarked frees a name that is taken only by an entry marked for removal.
func (s *core) finishIfMarked(ctx context.Context, name string) error {
	r, err := s.read(ctx, name)
	switch {
	case errors.Is(err, coord.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !r.marked:
		return coord.ErrExists
	}
	if err := s.confirmMark(ctx, r); err != nil {
		return failure.IgnoreNotFound(err)
	}
	if err := s.discard(ctx, r.handle.Key); err != nil {
		return err
	}
	return s.deleteNodes(ctx, name, r.version())
}
