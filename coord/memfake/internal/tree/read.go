package tree

import (
	"slices"
	"strings"
)

// Exists returns a node's Stat. It needs no permission.
func (t *Tree) Exists(path string) (Stat, Code) {
	if strings.ContainsRune(path, 0) {
		return Stat{}, BadArguments
	}
	n := t.find(path)
	if n == nil {
		return Stat{}, NoNode
	}
	return n.stat(), OK
}

// Get returns a node's data, which is nil if it was written as nil.
func (t *Tree) Get(caller Caller, path string) ([]byte, Stat, Code) {
	n, code := t.open(caller, path, PermRead)
	if code != OK {
		return nil, Stat{}, code
	}
	return n.data, n.stat(), OK
}

// Children returns the names of a node's children in no fixed order.
func (t *Tree) Children(caller Caller, path string) ([]string, Stat, Code) {
	n, code := t.open(caller, path, PermRead)
	if code != OK {
		return nil, Stat{}, code
	}
	return n.children.names(), n.stat(), OK
}

// Descendants counts the nodes below a node.
func (t *Tree) Descendants(caller Caller, path string) (int, Code) {
	n, code := t.open(caller, path, PermRead)
	if code != OK {
		return 0, code
	}
	return n.descendants(), OK
}

// ACL returns a node's ACL. Only its administrators see password digests.
func (t *Tree) ACL(caller Caller, path string) ([]ACL, Stat, Code) {
	n, code := t.open(caller, path, PermRead|PermAdmin)
	if code != OK {
		return nil, Stat{}, code
	}
	if !caller.may(*n.acl, PermAdmin) {
		return withoutDigests(*n.acl), n.stat(), OK
	}
	return *n.acl, n.stat(), OK
}

// Peek returns a node whatever its ACL.
func (t *Tree) Peek(path string) ([]byte, Stat, bool) {
	n := t.find(path)
	if n == nil {
		return nil, Stat{}, false
	}
	return n.data, n.stat(), true
}

// Walk visits a node and all below it whatever their ACLs, parents first and
// siblings by name.
func (t *Tree) Walk(path string, visit func(path string, data []byte, stat Stat)) {
	var walk func(path string, n *node)
	walk = func(path string, n *node) {
		visit(path, n.data, n.stat())
		prefix := strings.TrimSuffix(path, "/")
		names := n.children.names()
		slices.Sort(names)
		for _, name := range names {
			walk(prefix+"/"+name, n.children.get(name))
		}
	}
	if n := t.find(path); n != nil {
		walk(path, n)
	}
}

// open returns a node on which the caller has one of perms.
func (t *Tree) open(caller Caller, path string, perms Perms) (*node, Code) {
	n := t.find(path)
	if n == nil {
		return nil, NoNode
	}
	if !caller.may(*n.acl, perms) {
		return nil, NoAuth
	}
	return n, OK
}
