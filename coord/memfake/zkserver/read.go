package zkserver

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

// A multi-read can ask for one large node many times over. Past this size its
// reply, which no client would accept, is refused.
const maxMultiReadBytes = 64 << 20

// A body writes what follows the header of a successful reply.
type body func(*wire.Encoder)

func (c *conn) readOne(r wire.Request) *wire.Encoder {
	write, code := c.read(r)
	reply := c.reply(r, code)
	if code == tree.OK {
		write(reply)
	}
	return reply
}

func (c *conn) readAll(r wire.Request) *wire.Encoder {
	reply := c.reply(r, tree.OK)
	for _, step := range r.Steps {
		step.Watch = false // ZooKeeper ignores the flag here
		if write, code := c.read(step); code == tree.OK {
			write(reply.Step(step.Op, code))
		} else {
			reply.FailedStep(code)
		}
		if len(reply.Frame()) > maxMultiReadBytes {
			return c.reply(r, tree.MarshallingError)
		}
	}
	return reply.EndSteps()
}

// read answers a request about one node, and leaves a watch if it asks for one.
func (c *conn) read(r wire.Request) (body, tree.Code) {
	t := c.server.tree
	switch r.Op {
	case wire.OpExists:
		stat, code := t.Exists(r.Path)
		if r.Watch && (code == tree.OK || code == tree.NoNode) {
			t.AddWatch(c, r.Path, tree.WatchData, tree.OneShot)
		}
		return func(e *wire.Encoder) { e.Stat(stat) }, code
	case wire.OpGetData:
		data, stat, code := t.Get(c.Caller(), r.Path)
		if r.Watch && code == tree.OK {
			t.AddWatch(c, r.Path, tree.WatchData, tree.OneShot)
		}
		return func(e *wire.Encoder) { e.Bytes(data).Stat(stat) }, code
	case wire.OpGetChildren, wire.OpGetChildren2:
		names, stat, code := t.Children(c.Caller(), r.Path)
		if r.Watch && code == tree.OK {
			t.AddWatch(c, r.Path, tree.WatchChildren, tree.OneShot)
		}
		sortByHash(names)
		if r.Op == wire.OpGetChildren {
			return func(e *wire.Encoder) { e.Texts(names) }, code
		}
		return func(e *wire.Encoder) { e.Texts(names).Stat(stat) }, code
	case wire.OpGetACL:
		acl, stat, code := t.ACL(c.Caller(), r.Path)
		return func(e *wire.Encoder) { e.ACL(acl).Stat(stat) }, code
	case wire.OpCountChildren:
		count, code := t.Descendants(c.Caller(), r.Path)
		return func(e *wire.Encoder) { e.Int32(int32(count)) }, code
	}
	return nil, tree.Unimplemented
}

// sortByHash gives names an order that repeats but means nothing, as ZooKeeper's
// does, so that a client which forgets to sort a listing fails here too.
func sortByHash(names []string) {
	type hashed struct {
		hash uint32
		name string
	}
	keys := make([]hashed, len(names))
	for i, name := range names {
		keys[i] = hashed{crc32.ChecksumIEEE([]byte(name)), name}
	}
	slices.SortFunc(keys, func(a, b hashed) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Compare(a.name, b.name)
	})
	for i, key := range keys {
		names[i] = key.name
	}
}

// ephemerals matches prefix as text: "/a" finds "/ab" too.
func (c *conn) ephemerals(prefix string) []string {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	return slices.DeleteFunc(c.server.tree.Ephemerals(c.session.id), func(path string) bool {
		return !strings.HasPrefix(path, prefix)
	})
}

func (c *conn) addWatch(r wire.Request) *wire.Encoder {
	const persistent, persistentRecursive = 0, 1
	switch r.Mode {
	case persistent:
		c.server.tree.AddWatch(c, r.Path, tree.WatchBoth, tree.Lasting)
	case persistentRecursive:
		c.server.tree.AddWatch(c, r.Path, tree.WatchBoth, tree.Recursive)
	default:
		return c.reply(r, tree.MarshallingError)
	}
	return c.reply(r, tree.OK).Int32(int32(tree.OK))
}

// findWatches checks for the connection's watches on a path, or removes them.
func (c *conn) findWatches(r wire.Request) tree.Code {
	t, target := c.server.tree, tree.WatchTarget(r.Mode)
	switch {
	case target < tree.WatchChildren || target > tree.WatchBoth:
		return tree.MarshallingError
	case !t.HasWatch(c, r.Path, target):
		return tree.NoWatcher
	case r.Op == wire.OpRemoveWatches:
		t.RemoveWatch(c, r.Path, target)
	}
	return tree.OK
}
