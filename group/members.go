package group

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// Member is what one call of [Join] has published.
type Member struct {
	// ID is new for each Join, even by the same process.
	ID      string
	Address string
	Data    []byte
}

// Members returns the members of the group at path, oldest first and without lag. A
// path that is absent has none, and one in use for an election, a lock or a semaphore
// is refused with [coord.ErrInvalid]. It needs no right to write.
func Members(ctx context.Context, session *coord.Session, path string) (_ []Member, err error) {
	defer failure.Describe(&err, fmt.Sprintf("list the group at %q", path))
	if err := beginRead(ctx, session, path); err != nil {
		return nil, err
	}
	dir := paths(path).members()
	names, err := session.Children(ctx, dir)
	if failure.IgnoreNotFound(err) != nil {
		return nil, err
	}
	nodes, err := readEach(ctx, session, dir, names)
	if err != nil {
		return nil, err
	}
	known := roster{}
	for i, node := range nodes {
		if err := known.apply(names[i], node); err != nil {
			return nil, err
		}
	}
	return known.list(), nil
}

// Watch yields what [Members] returns, now and whenever that changes. It may skip
// states, but always reaches the last one. It outlasts sessions and outages, and ends,
// as [coord.Client.Watch] does.
func Watch(ctx context.Context, client *coord.Client, path string) iter.Seq2[[]Member, error] {
	return func(yield func([]Member, error) bool) {
		if err := watch(ctx, client, paths(path), func(members []Member) bool { return yield(members, nil) }); err != nil {
			yield(nil, fmt.Errorf("watch the group at %q: %w", path, err))
		}
	}
}

func watch(ctx context.Context, client *coord.Client, group paths, emit func([]Member) bool) error {
	if client == nil {
		return fmt.Errorf("%w client: it is nil", coord.ErrInvalid)
	}
	if err := group.check(); err != nil {
		return err
	}
	known, first := roster{}, true
	for changes, err := range client.WatchTree(ctx, group.members()) {
		if err == nil && first && len(changes) == 0 {
			err = client.Run(ctx, func(ctx context.Context, s *coord.Session) error { return refuseOtherKind(ctx, s, string(group)) })
		}
		if err != nil {
			return err
		}
		first = false
		for _, change := range changes {
			if path.Dir(change.Path) != group.members() {
				continue
			}
			if err := known.apply(path.Base(change.Path), change.Node); err != nil {
				return err
			}
		}
		if !emit(known.list()) {
			break
		}
	}
	return nil
}

// Owners returns the [Member.ID] of each partition's owner, by index, and "" for one
// that is between owners. It returns none unless some member shares partitions. It
// reads each partition, without lag but not all at one moment, and fails as [Members] does.
func Owners(ctx context.Context, session *coord.Session, path string) (_ []string, err error) {
	defer failure.Describe(&err, fmt.Sprintf("list the owners of the group at %q", path))
	if err := beginRead(ctx, session, path); err != nil {
		return nil, err
	}
	kind, err := kindInUse(ctx, session, paths(path).partitions())
	if err != nil || kind.Recipe != format.Group || kind.Size > MaxPartitions {
		return nil, err
	}
	owners := make([]string, kind.Size)
	err = async.ForEach(kind.Size, func(i int) error {
		claims, err := session.Children(ctx, paths(path).partitionSlot(kind.Size, i))
		if len(claims) > 0 {
			owners[i] = memberOf(claims[0])
		}
		return failure.IgnoreNotFound(err)
	})
	if err != nil {
		return nil, err
	}
	return owners, nil
}

func beginRead(ctx context.Context, session *coord.Session, path string) error {
	if session == nil {
		return errNilSession
	}
	if err := paths(path).check(); err != nil {
		return err
	}
	if err := session.Sync(ctx); err != nil {
		return err
	}
	return refuseOtherKind(ctx, session, path)
}

func refuseOtherKind(ctx context.Context, session *coord.Session, path string) error {
	kind, err := kindInUse(ctx, session, path)
	if err == nil && kind != memberKind && kind != (format.Kind{}) {
		return fmt.Errorf("%w: it is in use as %v, not as a group", recipe.ErrPathInUse, kind)
	}
	return err
}

// kindInUse is what [recipe.Site.Check] goes by, for a reader: the kind of the oldest
// directory that has a user or is an election's.
func kindInUse(ctx context.Context, session *coord.Session, path string) (inUse format.Kind, _ error) {
	names, err := session.Children(ctx, path)
	if err != nil {
		return inUse, failure.IgnoreNotFound(err)
	}
	var since coord.Revision
	for _, name := range names {
		kind, err := format.ParseKind(name)
		if err != nil {
			return inUse, err
		}
		if kind == (format.Kind{}) {
			continue
		}
		dir, err := session.Get(ctx, kind.Dir(path))
		if failure.IgnoreNotFound(err) != nil {
			return inUse, err
		}
		if isUsed := dir.Children > 0 || dir.Exists && kind.Recipe == format.Election; isUsed && (since == 0 || dir.Created < since) {
			inUse, since = kind, dir.Created
		}
	}
	return inUse, nil
}

// readEach gives the zero Node for a child that has gone.
func readEach(ctx context.Context, session *coord.Session, dir string, names []string) ([]coord.Node, error) {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = dir + "/" + name
	}
	return session.GetMany(ctx, paths)
}

// roster holds members by id.
type roster map[string]joinedMember

type joinedMember struct {
	Member
	joined coord.Revision
}

func (r roster) apply(id string, node coord.Node) error {
	// A lasting node is no member, and would never leave.
	if !node.Ephemeral {
		delete(r, id)
		return nil
	}
	record, err := format.Decode[format.Member](node.Data)
	if err != nil {
		return fmt.Errorf("member %q: %w", id, err)
	}
	r[id] = joinedMember{Member{ID: id, Address: record.Address, Data: record.Data}, node.Created}
	return nil
}

func (r roster) list() (members []Member) {
	for _, m := range slices.SortedFunc(maps.Values(r), func(a, b joinedMember) int { return cmp.Compare(a.joined, b.joined) }) {
		m.Data = bytes.Clone(m.Data)
		members = append(members, m.Member)
	}
	return members
}
