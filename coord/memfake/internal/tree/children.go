package tree

import (
	"iter"
	"maps"
	"slices"
)

// maxFew is the most children that are kept in a slice.
const maxFew = 8

// children holds a node's children by name. Most parents have few, and even the
// smallest map is twice the size of a node. A nil *children is empty.
type children struct {
	few  []child
	many map[string]*node
}

type child struct {
	name string
	node *node
}

func (c *children) len() int {
	if c == nil {
		return 0
	}
	return len(c.few) + len(c.many)
}

func (c *children) get(name string) *node {
	if c == nil {
		return nil
	}
	for _, child := range c.few {
		if child.name == name {
			return child.node
		}
	}
	return c.many[name]
}

func (c *children) all() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		if c == nil {
			return
		}
		for _, child := range c.few {
			if !yield(child.name, child.node) {
				return
			}
		}
		maps.All(c.many)(yield)
	}
}

func (c *children) names() []string {
	names := make([]string, 0, c.len())
	for name := range c.all() {
		names = append(names, name)
	}
	return names
}

// with adds a name that is not there yet. Like append, it returns the result.
func (c *children) with(name string, n *node) *children {
	if c == nil {
		c = &children{}
	}
	if len(c.few) == maxFew {
		c.many, c.few = maps.Collect(c.all()), nil
	}
	if c.many != nil {
		c.many[name] = n
	} else {
		c.few = append(c.few, child{name, n})
	}
	return c
}

// without removes a name. It lets an emptied map go, since maps never shrink.
func (c *children) without(name string) *children {
	delete(c.many, name)
	c.few = slices.DeleteFunc(c.few, func(child child) bool { return child.name == name })
	if c.len() == 0 {
		return nil
	}
	return c
}
