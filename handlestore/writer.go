package handlestore

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// writer is a store's registration as a writer of blobs. Collect spares the
// blobs of a registered writer, and each commit that points to a blob checks the
// registration. So a blob whose writer has gone can never gain a pointer.
type writer struct {
	storeID, id string
	path        string
	written     atomic.Uint64
}

// newKey returns a key that was never used, and whose number is no lower than least.
func (w *writer) newKey(least uint64) string {
	for {
		last := w.written.Load()
		if n := max(last+1, least); w.written.CompareAndSwap(last, n) {
			return format.BlobKey(w.storeID, w.id, n)
		}
	}
}

// writerSlot holds the registration, which is made at the first write.
type writerSlot struct {
	mu      async.Mutex // held while the registration is changing
	current atomic.Pointer[writer]
}

func (s *core) currentWriter(ctx context.Context) (*writer, error) {
	if w := s.writer.current.Load(); w != nil {
		return w, nil
	}
	if err := s.writer.mu.Lock(ctx); err != nil {
		return nil, err
	}
	defer s.writer.mu.Unlock()
	if w := s.writer.current.Load(); w != nil {
		return w, nil
	}
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	w, err := s.register(ctx)
	s.writer.current.Store(w)
	return w, err
}

func (s *core) register(ctx context.Context) (*writer, error) {
	w := &writer{id: randid.New()}
	w.path = s.nodes.Identity() + "/" + w.id
	add := coord.CreateEphemeral(w.path, s.owner)
	for {
		err := s.commit(ctx, add)
		if failure.Refused(err, coord.ErrNotFound) {
			if err := s.session.EnsurePath(ctx, s.path, s.guards...); err != nil {
				return nil, err
			}
			err = s.commit(ctx, coord.Create(s.nodes.Identity(), format.Encode(format.Identity{ID: randid.New()})), add)
		}
		if err == nil {
			break
		}
		if !failure.Refused(err, coord.ErrExists) && !failure.Refused(err, coord.ErrNotFound) {
			s.queueDeleteIfUnknown(format.IdentityName, w.path, err)
			return nil, err
		}
	}
	// The id is read only now, when the registration keeps the store from being
	// destroyed and made again.
	var err error
	if w.storeID, err = s.readStoreID(ctx); err == nil && w.storeID == "" {
		err = errStoreDeleted
	}
	if err != nil {
		s.queueDelete(unwantedNode{name: format.IdentityName, path: w.path})
		return nil, err
	}
	return w, nil
}

var errStoreDeleted = fmt.Errorf("%w: the store was deleted during the write", coord.ErrFenced)

// readStoreID returns "" for a store that was never written to.
func (s *core) readStoreID(ctx context.Context) (string, error) {
	node, err := s.session.Get(ctx, s.nodes.Identity())
	if errors.Is(err, coord.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	identity, err := format.Decode[format.Identity](node.Data)
	return identity.ID, err
}

// retireWriter queues the registration for deletion.
func (s *core) retireWriter(ctx context.Context) error {
	if err := s.writer.mu.Lock(ctx); err != nil {
		return err
	}
	defer s.writer.mu.Unlock()
	if w := s.writer.current.Swap(nil); w != nil {
		s.queueDelete(unwantedNode{name: format.IdentityName, path: w.path})
	}
	return nil
}
