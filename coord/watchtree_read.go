package coord

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/coord/driver"
	"github.com/holdfast/holdfast/internal/async"
)

// maxTreeReads bounds the nodes that a watched tree reads at once, since the
// session's other calls may have to wait behind them.
const maxTreeReads = 1000

// reads is a set of things to read about a node.
type reads uint8

const (
	readData  reads = 1 << iota
	readNames       // and the children that are new
	readBelow       // with readNames: every node below
)

// dueReads holds what must be read, by path.
type dueReads map[string]reads

func everything(top string) dueReads { return dueReads{top: readNames | readBelow} }

// paths returns, in order, those for which a kind of read is due.
func (d dueReads) paths(kind reads) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d)), func(path string) bool { return d[path]&kind == 0 })
}

// treeReader brings a copy up to date. It sets each watch before the read that it
// covers, so that no change can fall between them.
type treeReader struct {
	session *Session
	known   *treeCopy
	watches *treeWatches
}

// refresh reads level by level from the top, so that the copy is always a tree.
func (r *treeReader) refresh(ctx context.Context, due dueReads) error {
	levels := map[int]dueReads{}
	add := func(path string, kinds reads) {
		depth := strings.Count(strings.TrimSuffix(path, "/"), "/")
		if levels[depth] == nil {
			levels[depth] = dueReads{}
		}
		levels[depth][path] |= kinds
	}
	for path, kinds := range due {
		if first := r.known.firstUnknown(path); first != path {
			path, kinds = first, readData // If it exists it is new, so all below it is read.
		}
		add(path, kinds)
	}
	for depth := 0; len(levels) > 0; depth++ {
		level := levels[depth]
		delete(levels, depth)
		if err := r.readData(ctx, level); err != nil {
			return err
		}
		if err := r.readNames(ctx, level, add); err != nil {
			return err
		}
	}
	return nil
}

// readData also notes in level which nodes must be listed.
func (r *treeReader) readData(ctx context.Context, level dueReads) error {
	orphan := func(path string) bool { return r.known.nodes[parentPath(path)] == nil }
	for paths := range slices.Chunk(slices.DeleteFunc(level.paths(readData), orphan), maxTreeReads) {
		if err := r.watches.cover(ctx, paths, driver.WatchNode); err != nil {
			return err
		}
		nodes, err := r.session.GetMany(ctx, paths)
		if err != nil {
			return err
		}
		for i, path := range paths {
			node := nodes[i]
			if !node.Exists {
				r.known.remove(path, r.watches.uncover)
				continue
			}
			if r.known.put(path, node) {
				level[path] |= readNames | readBelow
			}
			// Without a watch on the whole tree, only a listing sets one on the children.
			if node.Ephemeral || (node.Children == 0 && r.watches.coversAll) {
				level[path] &^= readNames
				r.keepOnly(path, nil)
			}
		}
	}
	return nil
}

// readNames passes the children that must be read to add.
func (r *treeReader) readNames(ctx context.Context, level dueReads, add func(string, reads)) error {
	gone := func(path string) bool { return r.known.nodes[path] == nil }
	for paths := range slices.Chunk(slices.DeleteFunc(level.paths(readNames), gone), maxTreeReads) {
		if err := r.watches.cover(ctx, paths, driver.WatchChildren); err != nil {
			return err
		}
		listings := make([][]string, len(paths))
		if err := async.ForEach(len(paths), func(i int) (err error) {
			listings[i], err = r.session.Children(ctx, paths[i])
			return unlessAbsent(err)
		}); err != nil {
			return err
		}
		for i, path := range paths {
			r.keepOnly(path, listings[i])
			for _, name := range listings[i] {
				if child := childPath(path, name); level[path]&readBelow != 0 || gone(child) {
					add(child, readData|readNames|readBelow)
				}
			}
		}
	}
	return nil
}

// keepOnly removes the children of path that are not among the sorted names.
func (r *treeReader) keepOnly(path string, names []string) {
	for child := range r.known.nodes[path].children {
		if _, listed := slices.BinarySearch(names, child[strings.LastIndexByte(child, '/')+1:]); !listed {
			r.known.remove(child, r.watches.uncover)
		}
	}
}

func unlessAbsent(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
