package handlestore

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// Version names one value of one entry. It can be compared with ==, and works in
// any store on the same path. It never matches an entry that was removed and
// added again, and the zero Version matches nothing.
type Version struct {
	tag  string
	sets coord.Version
	key  string // lets a replace delete the old blob without reading the entry
}

func versionOf(h format.Handle, sets coord.Version) Version {
	return Version{tag: h.Tag, sets: sets, key: h.Key}
}

// Entry is an entry as it stood when it was read. [Entry.Value] and [Entry.Open]
// fetch its value.
type Entry[T any] struct {
	Name    string
	Version Version
	// Key is the value's key in the bucket, and Size its length in bytes. A value
	// inside its handle has no key: see [Config.InlineBytes].
	Key  string
	Size int64
	// Marked means that the entry's removal has begun, and that its value may be
	// gone. Only [Store.List] returns such entries.
	Marked bool
	// Err matches [ErrCorrupt] if the entry's nodes are damaged. Only listings
	// return such entries, and fetching the value fails with this error.
	Err error

	store  *Store[T]
	crc32c uint32
	inline string // not a slice, so that entries can be compared
}

// record is an entry's node, decoded.
type record struct {
	name    string
	node    coord.Node
	handle  format.Handle // zero if it could not be decoded
	marked  bool
	corrupt error
}

func (r record) version() Version {
	if r.corrupt != nil {
		return Version{}
	}
	return versionOf(r.handle, r.node.Version)
}

// read fails with coord.ErrNotFound only if there is no node.
func (s *core) read(ctx context.Context, name string) (record, error) {
	node, err := s.session.Get(ctx, s.nodes.Entry(name))
	if errors.Is(err, coord.ErrNotFound) {
		return record{}, coord.ErrNotFound
	}
	if err != nil {
		return record{}, err
	}
	return recordOf(name, node), nil
}

func recordOf(name string, node coord.Node) record {
	r := record{name: name, node: node}
	r.handle, r.marked, r.corrupt = format.DecodeEntry(node.Data, node.Children)
	return r
}

// readLive takes a marked entry for absent, and a damaged one for an error.
func (s *core) readLive(ctx context.Context, name string) (record, error) {
	return live(s.read(ctx, name))
}

func live(r record, err error) (record, error) {
	switch {
	case err != nil:
		return record{}, err
	case r.marked:
		return record{}, coord.ErrNotFound
	}
	return r, r.corrupt
}

// recheckMark corrects the record of an entry that seems marked although the store
// has just locked it. Unless Clear took the lock, the entry has lost its tag.
func (s *core) recheckMark(ctx context.Context, r record) (record, error) {
	l, held := s.heldLock(r.name)
	if !r.marked || !held {
		return r, nil
	}
	_, err := s.session.Get(ctx, l.path)
	if err == nil {
		r.marked, r.corrupt = false, format.ErrNodesMissing
	}
	return r, failure.IgnoreNotFound(err)
}

// children takes an absent node for an empty one.
func (s *core) children(ctx context.Context, path string) ([]string, error) {
	names, err := s.session.Children(ctx, path)
	return names, failure.IgnoreNotFound(err)
}

// nodeNames lists the entries' nodes, marked ones included.
func (s *core) nodeNames(ctx context.Context) ([]string, error) {
	names, err := s.children(ctx, s.path)
	return slices.DeleteFunc(names, func(name string) bool { return name == format.IdentityName }), err
}

func (s *Store[T]) entry(r record) Entry[T] {
	e := Entry[T]{
		Name: r.name, Version: r.version(), Size: r.handle.Size, Marked: r.marked, Err: r.corrupt,
		store: s, crc32c: r.handle.CRC32C, inline: string(r.handle.Data),
	}
	if r.handle.Key != "" {
		e.Key = s.prefix + r.handle.Key
	}
	return e
}

func (s *Store[T]) entries(records []record) []Entry[T] {
	var entries []Entry[T]
	for _, r := range records {
		entries = append(entries, s.entry(r))
	}
	return entries
}
