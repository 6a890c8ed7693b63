package conformance

import (
	"path"
	"strconv"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/conformance/internal/model"
	"github.com/holdfast/holdfast/coord"
)

const treeSessions = 3

// treePaths has names that are prefixes of each other, or sort between a node
// and its children, to trip a backend that keeps paths as flat keys.
var treePaths = []string{"/a", "/a/x", "/a-", "/a/x/z", "/a/y", "/ab"}

// treeStep is one step of a script for the coordinator.
type treeStep struct {
	action  string
	session int
	path    string
	ops     []opChoice
	fault   commitFault
}

// opChoice becomes an op once the tree is known.
type opChoice struct {
	path    string
	verb    model.Verb
	version string
	// blind keeps the verb and path even if the tree will refuse them.
	blind bool
}

// anyOf draws evenly, where rapid would favour the first. Repeats add weight.
func anyOf[T any](choices ...T) *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) T {
		mixed := (rapid.Uint64().Draw(t, "")*0x9e3779b97f4a7c15 + rapid.Uint64().Draw(t, "")) * 0xbf58476d1ce4e5b9
		return choices[mixed>>32%uint64(len(choices))]
	})
}

func opChoices() *rapid.Generator[opChoice] {
	paths, blind := anyOf(treePaths...), anyOf(false, false, false, false, true)
	verbs := anyOf(model.Create, model.CreateEphemeral, model.Set, model.Set, model.Delete, model.Delete, model.Check, model.Guard)
	versions := anyOf("current", "current", "current", "current", "any", "any", "wrong")
	return rapid.Custom(func(t *rapid.T) opChoice {
		return opChoice{paths.Draw(t, "path"), verbs.Draw(t, "verb"), versions.Draw(t, "version"), blind.Draw(t, "blind")}
	})
}

func treeSteps() *rapid.Generator[treeStep] {
	var weighted []string
	for _, a := range treeActions {
		for range a.weight {
			weighted = append(weighted, a.name)
		}
	}
	actions, sessions, paths := anyOf(weighted...), rapid.IntRange(0, treeSessions-1), anyOf(append(treePaths, "/")...)
	ops, faults := rapid.SliceOfN(opChoices(), 1, 3), anyOf(commitFaults...)
	return rapid.Custom(func(t *rapid.T) treeStep {
		step := treeStep{action: actions.Draw(t, "action"), session: sessions.Draw(t, "session")}
		if step.action == "commit" {
			step.ops, step.fault = ops.Draw(t, "ops"), faults.Draw(t, "fault")
		} else {
			step.path = paths.Draw(t, "path")
		}
		return step
	})
}

// fit turns choices into ops, most of which the tree will accept. Their data is
// unique, given a unique serial.
func fit(tree model.Tree, choices []opChoice, serial int) (ops []model.Op) {
	for i, choice := range choices {
		now, _ := tree.Commit("fit", 0, ops)
		op := choice.fit(now)
		op.Data = strconv.Itoa(serial) + "." + strconv.Itoa(i)
		if ops = append(ops, op); !choice.blind && model.Malformed(ops).Err != nil {
			ops = ops[:len(ops)-1]
		}
	}
	return ops
}

func (c opChoice) fit(tree model.Tree) model.Op {
	op := model.Op{Verb: c.verb, Path: c.path}
	if !c.blind {
		for !tree.Has(path.Dir(op.Path)) {
			op.Path = path.Dir(op.Path)
		}
		creates := op.Verb == model.Create || op.Verb == model.CreateEphemeral
		if exists := tree.Has(op.Path); exists && creates {
			op.Verb = model.Set
		} else if !exists && !creates {
			op.Verb = model.Create
		}
	}
	switch op.Version = tree[op.Path].Version; c.version {
	case "any":
		op.Version = coord.AnyVersion
	case "wrong":
		op.Version ^= 1
	}
	return op
}

func toCoord(ops []model.Op) []coord.Op {
	converted := make([]coord.Op, len(ops))
	for i, op := range ops {
		switch data := []byte(op.Data); op.Verb {
		case model.Create:
			converted[i] = coord.Create(op.Path, data)
		case model.CreateEphemeral:
			converted[i] = coord.CreateEphemeral(op.Path, data)
		case model.Set:
			converted[i] = coord.Set(op.Path, data, op.Version)
		case model.Delete:
			converted[i] = coord.Delete(op.Path, op.Version)
		case model.Check:
			converted[i] = coord.Check(op.Path, op.Version)
		case model.Guard:
			converted[i] = coord.Guard(op.Path)
		}
	}
	return converted
}
