//go:build real

package zkserver_test

import (
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/coord/memfake/internal/tree"
	"github.com/holdfast/holdfast/coord/memfake/internal/wire"
)

// A generator draws requests below one root. It uses few names, so that requests
// meet each other's nodes, and mostly sound arguments, so that many succeed.
type generator struct {
	t    *rapid.T
	root string
}

var credentials = []string{"ann:secret", "ann:other", "bob:secret", "nocolon"}

func pick[T any](g generator, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(g.t, label)
}

// rarely is true about one time in ten. Rapid favours the ends of a range.
func (g generator) rarely(label string) bool {
	return rapid.IntRange(0, 7).Draw(g.t, label) == 5
}

func (g generator) path() string {
	if g.rarely("odd path") {
		return g.root + pick(g, "path", "/", "/a/", "//a", "/a//b", "/.", "/a/..", "/.a", "/...", "/a\x00", "/\x01", "/\u0085",
			"/é 字", "/\ue000", "/\uf900", "/\ufff0", "/😀", "/\xff", "/a0000000000", "/a0000000001", "/a/b/c/d")
	}
	return g.soundPath()
}

func (g generator) soundPath() string {
	return g.root + pick(g, "path", "/a", "/b", "/a/b", "/a", "/a/c", "/a/b/c", "")
}

func (g generator) data() []byte {
	return pick(g, "data", nil, []byte{}, []byte("x"), []byte("longer\x00"))
}

func (g generator) version() int32 { return pick[int32](g, "version", -1, -1, 0, -1, 1, 2, -2) }

func (g generator) acl() []tree.ACL {
	acl := make([]tree.ACL, pick(g, "entries", 1, 2, 1, 3, 0, 2))
	for i := range acl {
		acl[i].Perms = pick(g, "perms", tree.PermAll, tree.PermRead, tree.PermAll&^tree.PermRead, tree.PermAll&^tree.PermAdmin,
			tree.PermAll&^tree.PermWrite, tree.PermAll&^tree.PermCreate, tree.PermAll&^tree.PermDelete, 0)
		id := pick(g, "id", [2]string{"world", "anyone"}, [2]string{"auth", ""}, [2]string{"ip", "127.0.0.1"},
			[2]string{"digest", tree.DigestID(credentials[0]).Name}, [2]string{"digest", tree.DigestID(credentials[2]).Name},
			[2]string{"ip", "127.9.0.0/8"}, [2]string{"ip", "127.0.0.2/31"}, [2]string{"ip", "0.0.0.0/0"})
		if g.rarely("odd id") {
			id = pick(g, "id", [2]string{"world", "someone"}, [2]string{"unknown", "x"}, [2]string{"", ""},
				[2]string{"digest", "ann"}, [2]string{"digest", "ann:"}, [2]string{"digest", ":x"}, [2]string{"digest", "a:b:c"},
				[2]string{"digest", "a:b:"}, [2]string{"ip", "127.0.0"}, [2]string{"ip", "127.0.0.1/33"}, [2]string{"ip", "::1"},
				[2]string{"ip", "127.0.0.256"}, [2]string{"ip", "127.000.0.01"}, [2]string{"sasl", "ann"},
				[2]string{"x509", "CN=ann"})
		}
		acl[i].ID = tree.ID{Scheme: id[0], Name: id[1]}
	}
	return acl
}

func (g generator) create() wire.Request {
	r := create(g.path(), pick(g, "mode", persistent, persistent, ephemeral, persistent, sequential, container,
		ephemeralSequential, timed, timedSequential))
	r.Data = g.data()
	if r.Op == wire.OpCreate {
		r.Op = pick(g, "opcode", wire.OpCreate, wire.OpCreate2)
	}
	if g.rarely("own acl") {
		r.ACL = g.acl()
	}
	if g.rarely("odd arguments") {
		if r.Op == wire.OpCreateTTL {
			r.TTLMillis = pick(g, "ttl", 0, -1, 1<<40, 1<<40-1, time.Hour.Milliseconds())
		} else {
			r.Mode = pick(g, "mode", -1, 7, container, persistent, ephemeral)
		}
	}
	return r
}

func (g generator) step() wire.Request {
	op := pick(g, "opcode", wire.OpCreate, wire.OpSetData, wire.OpCreate, wire.OpDelete, wire.OpCheck)
	if op == wire.OpCreate {
		return g.create()
	}
	return wire.Request{Op: op, Path: g.path(), Data: g.data(), Version: g.version()}
}

func (g generator) request() wire.Request {
	op := pick(g, "opcode",
		wire.OpCreate, wire.OpSetData, wire.OpDelete, wire.OpMulti, wire.OpCreate, wire.OpGetData, wire.OpExists,
		wire.OpGetChildren, wire.OpGetChildren2, wire.OpAddWatch, wire.OpCreate, wire.OpSetACL, wire.OpGetACL, wire.OpAuth,
		wire.OpRemoveWatches, wire.OpMultiRead, wire.OpGetEphemerals, wire.OpCountChildren, wire.OpSync, wire.OpWhoAmI,
		wire.OpDelete, wire.OpMulti)
	switch op {
	case wire.OpCreate:
		return g.create()
	case wire.OpSetData, wire.OpDelete:
		return wire.Request{Op: op, Path: g.path(), Data: g.data(), Version: g.version()}
	case wire.OpSetACL:
		return wire.Request{Op: op, Path: g.path(), ACL: g.acl(), Version: g.version()}
	case wire.OpAuth:
		return login(pick(g, "credentials", credentials...))
	case wire.OpAddWatch:
		return addWatch(g.soundPath(), pick(g, "mode", lasting, recursive, lasting, 2, recursive))
	case wire.OpRemoveWatches:
		return wire.Request{Op: op, Path: g.soundPath(), Mode: pick[int32](g, "target", 1, 2, 3, 0, 3)}
	case wire.OpSync:
		return read(op, g.soundPath())
	case wire.OpMulti, wire.OpMultiRead:
		steps := make([]wire.Request, pick(g, "steps", 2, 1, 3, 0, 4))
		for i := range steps {
			if op == wire.OpMulti {
				steps[i] = g.step()
			} else {
				steps[i] = read(pick(g, "opcode", wire.OpGetData, wire.OpGetChildren), g.path())
				steps[i].Watch = pick(g, "watch", true, false)
			}
		}
		return wire.Request{Op: op, Steps: steps}
	}
	return wire.Request{Op: op, Path: g.path(), Watch: pick(g, "watch", true, false)}
}

// watches draws what a client might send after a reconnect. Since counts from the
// creation of the root.
func (g generator) watches() wire.Request {
	paths := func() []string {
		list := make([]string, pick(g, "watches", 0, 1, 2))
		for i := range list {
			list[i] = g.soundPath()
		}
		return list
	}
	return wire.Request{Op: pick(g, "opcode", wire.OpSetWatches, wire.OpSetWatches2), Watches: &tree.Watches{
		Since: rapid.Int64Range(0, 20).Draw(g.t, "since"),
		Data:  paths(), Absent: paths(), Children: paths(), Lasting: paths(), Recursive: paths(),
	}}
}
