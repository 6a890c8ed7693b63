package topology

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// View is a cluster's topology. Its parts are read one by one, so during a
// change they may briefly disagree. Tasks are in order of partition, and the rest
// in order of name.
type View struct {
	Tasks   []TaskView   `json:"tasks"`
	Nodes   []NodeView   `json:"nodes"`
	Apps    []App        `json:"apps"`
	Streams []StreamView `json:"streams"`
	// Unreadable lists the paths of records that are damaged or from a later
	// release. Such a task or claim is still shown; any other is left out.
	Unreadable []string `json:"unreadable,omitempty"`
}

// TaskView is a task and its owner.
type TaskView struct {
	Task
	// Token is the claim's, or 0 if the task has no owner.
	Token int64    `json:"token,omitzero"`
	Owner Identity `json:"owner,omitzero"`
}

// NodeView is a live node.
type NodeView struct {
	Identity
	State State `json:"state"`
}

// StreamView is a stream and the applications that use it.
type StreamView struct {
	Stream
	Apps []string `json:"apps"`
}

func (t *Topology) dirs() []string {
	return []string{t.layout.Tasks(), t.layout.Claims(), t.layout.Nodes(), t.layout.Apps(), t.layout.Streams()}
}

// View reads the topology, with every change made before the call. It writes nothing.
func (t *Topology) View(ctx context.Context) (_ View, err error) {
	defer failure.Describe(&err, fmt.Sprintf("read the topology of %q", t.layout.ID()))
	if err := t.session.Sync(ctx); err != nil {
		return View{}, err
	}
	read := newTree()
	if err := t.listInto(ctx, read, t.dirs()); err != nil {
		return View{}, err
	}
	if err := t.listInto(ctx, read, read.paths(t.layout.Streams())); err != nil {
		return View{}, err
	}
	paths := read.paths(t.dirs()...)
	nodes, err := t.session.GetMany(ctx, paths)
	if err != nil {
		return View{}, err
	}
	for i, path := range paths {
		read.nodes[path] = nodes[i]
	}
	return t.view(read), nil
}

func (t *Topology) listInto(ctx context.Context, read tree, dirs []string) error {
	listings := make([][]string, len(dirs))
	errs := async.Each(len(dirs), func(i int) (err error) {
		listings[i], err = t.children(ctx, dirs[i])
		return err
	})
	for i, dir := range dirs {
		read.names[dir] = listings[i]
	}
	return cmp.Or(errs...)
}

func (t tree) paths(dirs ...string) (paths []string) {
	for _, dir := range dirs {
		for _, name := range t.names[dir] {
			paths = append(paths, dir+"/"+name)
		}
	}
	return paths
}

// Watch yields the topology now, and again when it changes. It may skip states
// but always reaches the last one. It writes nothing, and ends with one error when
// ctx or the session does.
func (t *Topology) Watch(ctx context.Context) iter.Seq2[View, error] {
	return func(yield func(View, error) bool) {
		var last *View
		for read, err := range mirror(ctx, t.session.WatchTree, tree.applyChanges, t.dirs()...) {
			if err != nil {
				failure.Describe(&err, fmt.Sprintf("watch the topology of %q", t.layout.ID()))
				yield(View{}, err)
				return
			}
			view := t.view(read)
			if last != nil && reflect.DeepEqual(*last, view) {
				continue
			}
			last = new(view.clone()) // The caller may change its own.
			if !yield(view, nil) {
				return
			}
		}
	}
}

func (v View) clone() View {
	streams := slices.Clone(v.Streams)
	for i := range streams {
		streams[i].Apps = slices.Clone(streams[i].Apps)
	}
	return View{
		Tasks: slices.Clone(v.Tasks), Nodes: slices.Clone(v.Nodes), Apps: slices.Clone(v.Apps),
		Streams: streams, Unreadable: slices.Clone(v.Unreadable),
	}
}

func (t *Topology) view(read tree) View {
	// Empty lists, so that JSON has [] and not null.
	v := View{Tasks: []TaskView{}, Nodes: []NodeView{}, Apps: []App{}, Streams: []StreamView{}}
	record := func(kind format.Versions, dir, name string) (fields, bool) {
		node := read.nodes[dir+"/"+name]
		f, ok := decode(kind, node.Data)
		if node.Exists && !ok {
			v.Unreadable = append(v.Unreadable, dir+"/"+name)
		}
		return f, ok
	}
	for _, n := range partitions(read.names[t.layout.Tasks()]) {
		record(format.TaskVersions, t.layout.Tasks(), layout.TaskName(n))
		task := TaskView{Task: newTask(n), Token: int64(read.nodes[t.layout.Claim(n)].Created)}
		if f, ok := record(format.ClaimVersions, t.layout.Claims(), task.ID); ok {
			task.Owner = Identity{ID: f[fieldNodeID], Host: f[fieldHost]}
		}
		v.Tasks = append(v.Tasks, task)
	}
	for _, id := range read.names[t.layout.Nodes()] {
		if f, ok := record(format.NodeVersions, t.layout.Nodes(), id); ok {
			v.Nodes = append(v.Nodes, NodeView{Identity: Identity{ID: id, Host: f[fieldHost]}, State: State(f[fieldState])})
		}
	}
	for _, name := range read.names[t.layout.Apps()] {
		if f, ok := record(format.AppVersions, t.layout.Apps(), name); ok {
			v.Apps = append(v.Apps, App{Name: name, URI: f[fieldURI]})
		}
	}
	for _, name := range read.names[t.layout.Streams()] {
		if f, ok := record(format.StreamVersions, t.layout.Streams(), name); ok {
			apps := append([]string{}, read.names[t.layout.Streams()+"/"+name]...)
			v.Streams = append(v.Streams, StreamView{Stream: streamFrom(name, f), Apps: apps})
		}
	}
	return v
}
