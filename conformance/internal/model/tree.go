// Package model says, as plainly as it can, what the coordinator and the handle
// store should answer. It shares no code with any backend.
package model

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/holdfast/holdfast/coord"
)

// Tree maps each path but the root to its node. A Tree is never changed.
type Tree map[string]Node

// Node is one node. A revision of 0 stands for one that no client learnt.
type Node struct {
	Data              string
	Version           coord.Version
	Created, Modified coord.Revision
	Owner             string // an ephemeral node's session
}

// Verb is what an [Op] does.
type Verb string

// The verbs, as a [coord.OpError] names them.
const (
	Create          Verb = "create"
	CreateEphemeral Verb = "create ephemeral"
	Set             Verb = "set"
	Delete          Verb = "delete"
	Check           Verb = "check"
	Guard           Verb = "guard"
)

// Op is one step of a commit.
type Op struct {
	Verb    Verb
	Path    string
	Data    string
	Version coord.Version
}

func (op Op) String() string {
	switch op.Verb {
	case Create, CreateEphemeral:
		return fmt.Sprintf("%s %s=%q", op.Verb, op.Path, op.Data)
	case Set:
		return fmt.Sprintf("set %s=%q at %d", op.Path, op.Data, op.Version)
	case Guard:
		return "guard " + op.Path
	}
	return fmt.Sprintf("%s %s at %d", op.Verb, op.Path, op.Version)
}

func (op Op) writes() bool { return op.Verb != Check && op.Verb != Guard }

// Refusal is why a commit failed. The zero value means that it did not.
type Refusal struct {
	Index int
	Err   error
}

// Malformed refuses a commit that is never sent, because it writes a path twice.
func Malformed(ops []Op) Refusal {
	for i, op := range ops {
		if op.writes() && slices.ContainsFunc(ops[:i], func(o Op) bool { return o.writes() && o.Path == op.Path }) {
			return Refusal{i, coord.ErrInvalid}
		}
	}
	return Refusal{}
}

// Commit returns the tree after all of ops, or this tree and the first refusal.
func (t Tree) Commit(session string, revision coord.Revision, ops []Op) (Tree, Refusal) {
	if refusal := Malformed(ops); refusal.Err != nil {
		return t, refusal
	}
	next := Tree{}
	maps.Copy(next, t)
	for i, op := range ops {
		if err := next.refuses(op); err != nil {
			return t, Refusal{i, err}
		}
		switch old := next[op.Path]; op.Verb {
		case Create:
			next[op.Path] = Node{Data: op.Data, Created: revision, Modified: revision}
		case CreateEphemeral:
			next[op.Path] = Node{Data: op.Data, Created: revision, Modified: revision, Owner: session}
		case Set:
			next[op.Path] = Node{Data: op.Data, Version: old.Version + 1, Created: old.Created, Modified: revision, Owner: old.Owner}
		case Delete:
			delete(next, op.Path)
		}
	}
	return next, Refusal{}
}

func (t Tree) refuses(op Op) error {
	node, exists := t[op.Path]
	if op.Verb == Create || op.Verb == CreateEphemeral {
		switch {
		case !t.Has(path.Dir(op.Path)):
			return coord.ErrNotFound
		case exists:
			return coord.ErrExists
		case t[path.Dir(op.Path)].Owner != "":
			return coord.ErrInvalid
		}
		return nil
	}
	switch {
	case op.Verb == Guard && exists:
		return nil
	case op.Verb == Guard:
		return coord.ErrFenced
	case !exists:
		return coord.ErrNotFound
	case op.Version != coord.AnyVersion && op.Version != node.Version:
		return coord.ErrBadVersion
	case op.Verb == Delete && len(t.Children(op.Path)) > 0:
		return coord.ErrNotEmpty
	}
	return nil
}

// Without returns the tree after a session has ended.
func (t Tree) Without(session string) Tree {
	next := maps.Clone(t)
	maps.DeleteFunc(next, func(_ string, node Node) bool { return node.Owner == session })
	return next
}

// Has tells whether a node exists. The root always does.
func (t Tree) Has(p string) bool {
	_, exists := t[p]
	return exists || p == "/"
}

// Children returns the sorted names below parent.
func (t Tree) Children(parent string) (names []string) {
	for p := range t {
		if path.Dir(p) == parent {
			names = append(names, path.Base(p))
		}
	}
	slices.Sort(names)
	return names
}

// Shows tells whether a read of p may give got. An absent node is the zero Node.
func (t Tree) Shows(p string, got coord.Node) bool {
	want := t[p]
	sameRevision := func(want, got coord.Revision) bool { return want == 0 || want == got }
	return got.Exists == t.Has(p) && string(got.Data) == want.Data && got.Version == want.Version &&
		sameRevision(want.Created, got.Created) && sameRevision(want.Modified, got.Modified) &&
		got.Ephemeral == (want.Owner != "") && got.Children == len(t.Children(p))
}
