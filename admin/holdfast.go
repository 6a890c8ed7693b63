package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/fanout"
	"github.com/holdfast/holdfast/internal/flinktree"
	"github.com/holdfast/holdfast/internal/javaser"
	"github.com/holdfast/holdfast/internal/nodetree"
	"github.com/holdfast/holdfast/internal/record"
	"github.com/holdfast/holdfast/layout"
)

// storeIdentity is the node that holds a handle store's id.
const storeIdentity = ".store"

// anyCluster gives the names that all Holdfast clusters have in common.
var anyCluster, _ = layout.New("any")

func isHoldfastDirName(name string) bool {
	return slices.Contains(anyCluster.Children(), anyCluster.Path()+"/"+name)
}

// isHoldfastCluster also accepts the unmarked node that a handle store makes on
// its way to one of a cluster's paths.
func isHoldfastCluster(n *nodetree.Node) bool {
	if n == nil {
		return false
	}
	if len(n.Data) > 0 {
		_, err := record.DecodeCluster(n.Data)
		return !errors.Is(err, record.ErrNotHoldfast)
	}
	stores := 0
	for _, at := range anyCluster.Stores() {
		if n.Find(path.Base(at.Path)+"/"+storeIdentity) != nil {
			stores++
		}
	}
	isJob := path.Base(path.Dir(n.Path)) == path.Base(anyCluster.Jobs()) // It can have only its blobs.
	return stores > 0 && stores == len(n.Children()) && !isJob
}

// holdfastSurvey is one look at a Holdfast cluster.
type holdfastSurvey struct {
	*call
	listing
	cluster layout.Cluster
	// top is the cluster's node, or nil.
	top *nodetree.Node
	// nodes are the cluster's own, children before their parent.
	nodes     []*nodetree.Node
	strangers []*nodetree.Node
	// removing is set if a clean of the whole cluster has begun.
	removing bool
}

// newHoldfastSurvey fails if it is in doubt about whose the nodes are.
func newHoldfastSurvey(c *call, id string, top *nodetree.Node, found listing) (*holdfastSurvey, error) {
	if above := parentOf("/" + id); above != "" {
		return nil, fmt.Errorf("it is a Holdfast cluster whose root is %q", c.client.Root()+above)
	}
	cluster, err := layout.New(id)
	if err != nil {
		return nil, err
	}
	s := &holdfastSurvey{call: c, listing: found.keepOnly(LayoutHoldfast), cluster: cluster, top: top}
	if top == nil {
		return s, nil
	}
	if len(top.Data) > 0 {
		mark, err := record.DecodeCluster(top.Data)
		if err != nil {
			return nil, err
		}
		s.removing = mark.Removal != ""
	}
	for _, child := range top.Children() {
		if isHoldfastDirName(child.Name()) {
			s.nodes = slices.AppendSeq(s.nodes, child.All())
		} else {
			s.strangers = append(s.strangers, child)
		}
	}
	s.nodes = append(s.nodes, top)
	for _, n := range s.nodes {
		isFlinks := javaser.IsStream(n.Data) || n.Name() == "execution-plans" && len(n.Data) == 0 && flinktree.IsCluster(s.at(parentOf(n.Path)))
		switch {
		case n.Err != nil:
			return nil, n.Err
		case isFlinks:
			return nil, fmt.Errorf("it is marked as Holdfast's, and %q is Flink's", n.Path)
		}
	}
	return s, nil
}

// at returns the node at one of the cluster's paths, or nil.
func (s *holdfastSurvey) at(node string) *nodetree.Node {
	if node == s.cluster.Path() {
		return s.top
	}
	return s.top.Find(strings.TrimPrefix(node, s.cluster.Path()+"/"))
}

func (s *holdfastSurvey) ephemeral() *nodetree.Node {
	if i := slices.IndexFunc(s.nodes, func(n *nodetree.Node) bool { return n.Ephemeral }); i >= 0 {
		return s.nodes[i]
	}
	return nil
}

// jobs returns those that have a node, in order of id.
func (s *holdfastSurvey) jobs() []layout.Job {
	byID := map[string]layout.Job{}
	for _, parent := range []string{s.cluster.Graphs().Path, s.cluster.Jobs(), s.cluster.Results()} {
		for _, n := range s.at(parent).Children() {
			if job, err := s.cluster.Job(n.Name()); err == nil {
				byID[job.ID()] = job
			}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b layout.Job) int { return strings.Compare(a.ID(), b.ID()) })
}

// result gives the value of [Job.Result].
func (s *holdfastSurvey) result(job layout.Job) (string, error) {
	n := s.at(job.Result())
	if n == nil {
		return "", nil
	}
	result, err := record.DecodeResult(n.Data)
	switch {
	case err != nil:
		return "", err
	case result.Dirty():
		return resultDirty, nil
	}
	return resultClean, nil
}

func (s *holdfastSurvey) summary() Cluster {
	jobs := map[string]bool{}
	for _, job := range s.jobs() {
		jobs[job.ID()] = true
	}
	return s.summarise(Cluster{ID: s.cluster.ID(), Layout: LayoutHoldfast, Alive: s.ephemeral() != nil, Nodes: len(s.nodes)}, jobs)
}

// store is one of the cluster's handle stores.
type store struct {
	layout.Store
	kind layout.Kind
	// job is set for a job's checkpoints and blobs.
	job string
	// entries is filled by readStores.
	entries []handlestore.Entry[[]byte]
}

// stores returns those that have a node.
func (s *holdfastSurvey) stores() []store {
	stores := []store{
		{Store: s.cluster.Graphs(), kind: layout.KindGraph},
		{Store: s.cluster.Blobs(), kind: layout.KindBlob},
		{Store: s.cluster.State(), kind: layout.KindState},
	}
	for _, job := range s.jobs() {
		stores = append(stores,
			store{Store: job.Checkpoints(), kind: layout.KindCheckpoint, job: job.ID()},
			store{Store: job.Blobs(), kind: layout.KindBlob, job: job.ID()})
	}
	return slices.DeleteFunc(stores, func(at store) bool { return s.at(at.Path) == nil })
}

// eachStore opens the stores and calls do for each, concurrently.
func (s *holdfastSurvey) eachStore(step string, stores []store, do func(i int, opened *handlestore.Store[[]byte]) error) error {
	advance := s.step(step, len(stores))
	return fanout.First(fanout.Each(len(stores), func(i int) error {
		opened, err := handlestore.New(s.session, handlestore.Bytes(), handlestore.Config{Path: stores[i].Path, Bucket: s.bucket, Prefix: stores[i].Prefix})
		if err != nil {
			return err
		}
		defer advance(1)
		return errors.Join(do(i, opened), opened.Close())
	}))
}

func (s *holdfastSurvey) readStores(ctx context.Context) ([]store, error) {
	stores := s.stores()
	return stores, s.eachStore("reading pointers", stores, func(i int, opened *handlestore.Store[[]byte]) (err error) {
		stores[i].entries, err = opened.List(ctx)
		return err
	})
}

func (at store) pointer(e handlestore.Entry[[]byte]) pointer {
	p := pointer{job: at.job, Entry: Entry{Name: e.Name, Node: at.Path + "/" + e.Name, File: e.Key, Size: e.Size, Marked: e.Marked}}
	if at.kind == layout.KindGraph {
		p.job = e.Name
	}
	if e.Err != nil {
		p.Problem = e.Err.Error()
	}
	return p
}

// hasLostItsTag tells a damaged entry from a marked one, which also has one child.
func (s *holdfastSurvey) hasLostItsTag(entry string) bool {
	return len(s.at(entry).Children()) == 1 && s.at(entry+"/locks") != nil
}

// isForeign returns a test for the files that no store in this tree has written.
// A store's files have names that start with its id.
func (s *holdfastSurvey) isForeign() func(file) bool {
	prefixes := map[string]bool{}
	for _, at := range s.stores() {
		var identity struct{ ID string }
		if n := s.at(at.Path + "/" + storeIdentity); n != nil && json.Unmarshal(n.Data, &identity) == nil {
			prefixes[at.Prefix+"/"+identity.ID] = true
		}
	}
	return func(f file) bool {
		name := strings.LastIndexByte(f.path, '/') + 1
		id, _, _ := strings.Cut(f.path[name:], "-")
		return !prefixes[f.path[:name]+id]
	}
}
