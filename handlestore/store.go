package handlestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

const (
	// MaxNameBytes is the longest name of an entry.
	MaxNameBytes = 200
	// MaxInlineBytes is the highest [Config.InlineBytes].
	MaxInlineBytes = 16 << 10

	maxGuards     = 16
	maxOwnerBytes = 1024
	// closeTimeout bounds Close when another call is stuck.
	closeTimeout = 30 * time.Second
)

// Config says where a store keeps its entries. Stores that share a Path share
// their entries, and must agree on Bucket and Prefix.
type Config struct {
	// Path is the store's node, such as "/checkpoints". It is made at the first
	// write, and its children are the store's alone.
	Path string
	// Bucket holds the values. Closing the store leaves it open.
	Bucket blob.Bucket
	// Prefix is the bucket's directory for the values. Empty means the top.
	Prefix string
	// Guards, at most 16, are part of every commit but a release. A leader
	// passes its term's guard, so that it changes nothing once deposed.
	Guards []coord.Op
	// Owner is up to 1,024 bytes of text that [Store.Holders] shows for this
	// store's locks. The default is the session's id.
	Owner string
	// AllowStale lets calls go on that would fail with [ErrStale]. Set it only if
	// no other coordinator holds a newer copy of the store's nodes.
	AllowStale bool
	// InlineBytes, if not 0, makes the store write values of up to this size inside
	// their handles, with no request to the bucket. Any store reads them. The first
	// release cannot, so leave it 0 while that is in use.
	InlineBytes int
}

// Store is one holder's view of the entries under a path. It is safe for
// concurrent use. Its goroutines share its locks: one Release undoes any number
// of gets.
type Store[T any] struct {
	*core
	codec Codec[T]
}

// core is all of a store that does not depend on the type of its values.
type core struct {
	session *coord.Session
	bucket  blob.Bucket
	path    string
	nodes   format.Store // below path
	prefix  string       // empty, or ends in a slash
	guards  []coord.Op
	owner   []byte

	allowStale  bool
	inlineBytes int

	// names keeps the store's goroutines from changing one entry's lock at the same time.
	names  async.KeyedMutex[string]
	writer writerSlot

	background *async.Group // stopped at Close
	discarding atomic.Int32 // calls of discardLater that are under way

	mu               sync.Mutex
	held             map[string]lock           // by entry name
	toDelete         map[string][]unwantedNode // by entry name
	garbage          []string                  // bucket keys that no entry will name
	displaced        []displaced
	cleanupScheduled bool
	isSweeping       bool
}

// New returns a store that works through session. It sends no request.
func New[T any](session *coord.Session, codec Codec[T], config Config) (*Store[T], error) {
	if session == nil || codec == nil || config.Bucket == nil {
		return nil, fmt.Errorf("%w store: it needs a session, a codec and a bucket", coord.ErrInvalid)
	}
	if err := failure.CheckStorage(config.Bucket); err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("store %q: %w", config.Path, err)
	}
	s := &core{
		session:     session,
		bucket:      config.Bucket,
		path:        config.Path,
		nodes:       format.Store(config.Path),
		guards:      slices.Clone(config.Guards),
		owner:       []byte(config.Owner),
		allowStale:  config.AllowStale,
		inlineBytes: config.InlineBytes,
		background:  async.NewGroup(context.Background()),
		held:        map[string]lock{},
		toDelete:    map[string][]unwantedNode{},
	}
	if prefix := strings.Trim(config.Prefix, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	if config.Owner == "" {
		s.owner = []byte(session.ID())
	}
	return &Store[T]{core: s, codec: codec}, nil
}

func (c Config) check() error {
	names, absolute := strings.CutPrefix(c.Path, "/")
	if !absolute || names == "" {
		return fmt.Errorf("%w path: it must start with a slash, and lie below the root", coord.ErrInvalid)
	}
	for name := range strings.SplitSeq(names, "/") {
		if err := coord.CheckName(name); err != nil {
			return err
		}
	}
	if prefix := strings.Trim(c.Prefix, "/"); prefix != "" {
		if err := blob.CheckKey(prefix); err != nil {
			return fmt.Errorf("%w prefix: %w", coord.ErrInvalid, err)
		}
	}
	for _, op := range c.Guards {
		// Any other op's "not found" would be taken for an entry's.
		if !op.IsGuard() {
			return fmt.Errorf("%w guard: %v was not made by coord.Guard", coord.ErrInvalid, op)
		}
	}
	if c.InlineBytes < 0 || c.InlineBytes > MaxInlineBytes {
		return fmt.Errorf("%w InlineBytes: %d is not from 0 to %d", coord.ErrInvalid, c.InlineBytes, MaxInlineBytes)
	}
	if len(c.Guards) > maxGuards || len(c.Owner) > maxOwnerBytes {
		return fmt.Errorf("%w: the limits are %d guards and an owner of %d bytes", coord.ErrTooLarge, maxGuards, maxOwnerBytes)
	}
	return nil
}

// CheckName returns an error that matches [coord.ErrInvalid] unless name can
// name an entry: it passes [coord.CheckName], does not start with a dot, and has
// at most [MaxNameBytes].
func CheckName(name string) error {
	switch {
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%w name: it has %d bytes, and the limit is %d", coord.ErrInvalid, len(name), MaxNameBytes)
	case strings.HasPrefix(name, "."):
		return fmt.Errorf("%w name: it starts with a dot", coord.ErrInvalid)
	}
	return coord.CheckName(name)
}

// Close releases the store's locks and keeps its entries. It leaves the session
// open. It takes no context, so that it also works once the caller's has ended;
// it returns when the session ends, and after 35 seconds at the latest. If it
// fails, call it again or close the session.
func (s *Store[T]) Close() error {
	s.background.Close()
	defer s.sweepOnceMore() // last, so that a stuck bucket keeps no lock

	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	unlock, err := s.names.LockAll(ctx)
	if err == nil {
		defer unlock()
		s.queueReleaseAll()
		if err = s.retireWriter(ctx); err == nil {
			err = s.deleteAllQueued(ctx)
		}
	}
	if errors.Is(err, coord.ErrSessionEnded) {
		return nil // The session takes the locks with it.
	}
	describe(&err, "close store", s.path)
	return err
}

func (s *core) checkOpen() error {
	if s.background.Err() != nil {
		return ErrClosed
	}
	return nil
}

func (s *core) checkCall(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	return s.checkOpen()
}

// lockName locks a name in this process, and then deletes the lock nodes that
// failed calls left on it.
func (s *core) lockName(ctx context.Context, name string) (unlock func(), err error) {
	if unlock, err = s.names.Lock(ctx, name); err != nil {
		return nil, err
	}
	return s.keepIfReady(unlock, func() error { return s.deleteQueued(ctx, name) })
}

// lockAllNames is lockName for every name at once.
func (s *core) lockAllNames(ctx context.Context) (unlock func(), err error) {
	if unlock, err = s.names.LockAll(ctx); err != nil {
		return nil, err
	}
	return s.keepIfReady(unlock, func() error { return s.deleteAllQueued(ctx) })
}

// keepIfReady returns unlock, or calls it if the store is closed or cleanup fails.
func (s *core) keepIfReady(unlock func(), cleanup func() error) (func(), error) {
	err := s.checkOpen()
	if err == nil {
		err = cleanup()
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// commit sends ops behind the store's guards.
func (s *core) commit(ctx context.Context, ops ...coord.Op) error {
	_, err := s.session.Commit(ctx, slices.Concat(s.guards, ops)...)
	return err
}

// interruption is nil until the context or the session has ended.
func (s *core) interruption(ctx context.Context) error {
	if ctx.Err() != nil && s.session.Err() != nil {
		return fmt.Errorf("%w, and %w", s.session.Err(), ctx.Err())
	}
	return cmp.Or(s.session.Err(), ctx.Err())
}

func (s *core) join(ctx context.Context, errs []error) error {
	return joinDistinct(errs, ctx.Err(), coord.ErrSessionEnded, coord.ErrFenced)
}
