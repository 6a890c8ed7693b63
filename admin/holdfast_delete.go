package admin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/lifecycle"
	"github.com/holdfast/holdfast/internal/nodetree"
	"github.com/holdfast/holdfast/layout"
)

// collectable returns the stores that a gc may work on, and what each would lose.
func (s *holdfastSurvey) collectable(ctx context.Context) ([]store, []handlestore.Collection, error) {
	switch {
	case s.top == nil:
		return nil, nil, s.noNodesError()
	case s.removing:
		return nil, nil, refuse("a clean of it has begun; run clean to finish that")
	}
	if later := s.laterRecords(s.stores()); later != nil {
		return nil, nil, later[0].refusal()
	}
	_, finished := s.checkJobs()
	stores := slices.DeleteFunc(s.stores(), func(at store) bool { return finished[at.job] })
	collections := make([]handlestore.Collection, len(stores))
	err := s.eachStore("finding orphans", stores, func(i int, opened *handlestore.Store[[]byte]) (err error) {
		if collections[i], err = opened.PlanCollect(ctx); len(collections[i].Marked) > 0 {
			stores[i].entries, err = opened.List(ctx) // They name the files that go with them.
		}
		return err
	})
	if errors.Is(err, handlestore.ErrCorrupt) {
		err = refuse("%w", err)
	}
	for i, at := range stores {
		for _, name := range collections[i].Marked {
			if entry := at.Path + "/" + name; s.hasLostItsTag(entry) {
				return nil, nil, refuse("some of the nodes of the entry %q are missing", entry)
			}
		}
	}
	return stores, collections, err
}

// losses returns the nodes and files that go with a collection.
func (s *holdfastSurvey) losses(at store, c handlestore.Collection) (nodes []string, files []file) {
	for _, info := range c.Orphans {
		files = append(files, file{path: info.Key, size: info.Size})
	}
	for _, name := range c.Marked {
		nodes = append(nodes, at.Path+"/"+name)
	}
	for _, e := range at.entries {
		if _, marked := slices.BinarySearch(c.Marked, e.Name); marked {
			if f, exists := s.find(e.Key); exists {
				files = append(files, f)
			}
		}
	}
	return nodes, files
}

func (s *holdfastSurvey) planGC(ctx context.Context, _ time.Duration) (Plan, error) {
	stores, collections, err := s.collectable(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan := newPlan(ActionGC, s.summary())
	for i, at := range stores {
		nodes, files := s.losses(at, collections[i])
		plan.Nodes = append(plan.Nodes, nodes...)
		plan.addFiles(files)
	}
	s.noteForeign(&plan, s.files)
	if _, finished := s.checkJobs(); len(finished) > 0 {
		plan.note("left to the next dispatcher: the cleanup of %s", count(len(finished), "finished job"))
	}
	return plan, nil
}

// noteForeign returns files without those that another root may have written.
func (s *holdfastSurvey) noteForeign(plan *Plan, files []file) []file {
	own := slices.DeleteFunc(slices.Clone(files), s.isForeign())
	if kept := len(files) - len(own); kept > 0 {
		plan.note("kept: %s that no store below the root %q wrote. Another coordinator or root may share the directory; if none does, a clean removes them once the nodes are gone",
			count(kept, "file"), s.root())
	}
	return own
}

// applyGC collects each store that the plan takes something from.
func (s *holdfastSurvey) applyGC(ctx context.Context, plan Plan, result *Result) error {
	stores, _, err := s.collectable(ctx)
	if err != nil {
		return err
	}
	planned := map[string]bool{}
	for _, node := range plan.Nodes {
		planned[path.Dir(node)] = true
	}
	for _, f := range plan.Files {
		planned[path.Dir(f.Path)] = true
	}
	stores = slices.DeleteFunc(stores, func(at store) bool { return !planned[at.Path] && !planned[at.Prefix] })
	collections := make([]handlestore.Collection, len(stores))
	err = s.eachStore("collecting", stores, func(i int, opened *handlestore.Store[[]byte]) error {
		collected, err := opened.Collect(ctx)
		if err == nil {
			collections[i] = collected
		}
		return err
	})
	for i, at := range stores {
		nodes, files := s.losses(at, collections[i])
		result.Nodes += len(nodes)
		result.addFiles(files)
	}
	return err
}

// doomed returns the nodes that a clean of job deletes, children first.
func (s *holdfastSurvey) doomed(jobID string) ([]*nodetree.Node, error) {
	if n := s.ephemeral(); n != nil {
		return nil, aliveError(n)
	}
	if jobID == "" {
		if len(s.strangers) > 0 { // The cluster's node stays, and so its list of members.
			return slices.DeleteFunc(slices.Clone(s.nodes), func(n *nodetree.Node) bool { return n == s.top || n.Path == s.cluster.Members() }), nil
		}
		return s.nodes, nil
	}
	job, err := s.cluster.Job(jobID)
	if err != nil {
		return nil, err
	}
	if s.removing {
		return nil, refuse("a clean of the whole cluster has begun; finish that")
	}
	var nodes []*nodetree.Node
	for _, top := range []string{job.Graph(), job.Path(), job.Result()} {
		nodes = slices.AppendSeq(nodes, s.at(top).All())
	}
	return nodes, nil
}

// holdsState leaves out the nodes that a clean itself writes, and the empty ones.
func (s *holdfastSurvey) holdsState(nodes []*nodetree.Node, job string) []*nodetree.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *nodetree.Node) bool {
		return len(n.Data) == 0 || n == s.top || job != "" && parentOf(n.Path) == s.cluster.Results()
	})
}

func (s *holdfastSurvey) planClean(ctx context.Context, job string) (Plan, error) {
	nodes, err := s.doomed(job)
	if err != nil {
		return Plan{}, err
	}
	stores, err := s.readStores(ctx)
	if err != nil {
		return Plan{}, err
	}
	if later := s.laterRecords(stores); later != nil {
		return Plan{}, later[0].refusal()
	}
	plan := newPlan(ActionClean, s.summary())
	for _, n := range nodes {
		plan.Nodes, plan.Revision = append(plan.Nodes, n.Path), max(plan.Revision, n.Modified)
	}
	named, present := s.readDoomedPointers(&plan, stores, job)
	if len(named) > 0 && present == 0 {
		plan.note(noFilesNote)
	}
	files := slices.DeleteFunc(slices.Clone(s.files), func(f file) bool { return job != "" && f.job != job && !named[f.path] })
	switch {
	case len(files) == 0:
	case job != "" && len(nodes) == 0:
		plan.note("only files remain of this job. If the root %q is the wrong one, the job may be running", s.root())
	case len(stores) == 0 && job == "":
		plan.note("%s", s.onlyFilesRemain(s.summary()))
	default:
		files = s.noteForeign(&plan, files)
	}
	if plan.addFiles(files); job == "" {
		s.noteKept(&plan, s.strangers)
	}
	return plan, nil
}

// readDoomedPointers adds the newest checkpoints to the plan. It returns the files
// that the pointers of job name, and how many of those exist.
func (s *holdfastSurvey) readDoomedPointers(plan *Plan, stores []store, job string) (named map[string]bool, present int) {
	named = map[string]bool{}
	for _, at := range stores {
		newest := Checkpoint{}
		for _, e := range at.entries {
			if job != "" && at.pointer(e).job != job || e.Key == "" {
				continue
			}
			named[e.Key] = true
			if _, exists := s.find(e.Key); exists {
				present++
			}
			if id, ok := layout.ParseCheckpointName(e.Name); ok && at.kind == layout.KindCheckpoint && !e.Marked && id >= newest.ID {
				newest = Checkpoint{Job: at.job, ID: id}
			}
		}
		if newest.Job != "" {
			plan.Checkpoints = append(plan.Checkpoints, newest)
		}
	}
	return named, present
}

// applyClean needs no fence of its own for the files: they were listed before the
// removal, and no key is ever written twice.
func (s *holdfastSurvey) applyClean(ctx context.Context, plan Plan, result *Result) error {
	nodes, err := s.doomed(plan.Job)
	if err != nil {
		return err
	}
	if err := plan.checkUnchanged(s.summary(), s.holdsState(nodes, plan.Job)); err != nil {
		return err
	}
	files := plan.among(s.files)
	if plan.Job != "" {
		if files, err = s.spareOtherJobs(ctx, plan.Job, files); err != nil {
			return err
		}
	}
	if len(nodes) > 0 {
		s.step("deleting nodes", 0)(0)
		if err := s.remove(ctx, plan.Job); errors.Is(err, lifecycle.ErrInUse) {
			return fmt.Errorf("%w: %w", ErrAlive, err)
		} else if err != nil {
			return err
		}
		result.Nodes = len(nodes)
	}
	return s.deleteFiles(ctx, files, result, nil)
}

// spareOtherJobs returns files without those that anything but job may need.
func (s *holdfastSurvey) spareOtherJobs(ctx context.Context, job string, files []file) ([]file, error) {
	stores, err := s.readStores(ctx)
	others := map[string]bool{}
	for _, at := range stores {
		for _, e := range at.entries {
			others[e.Key] = others[e.Key] || at.pointer(e).job != job
		}
	}
	return slices.DeleteFunc(files, func(f file) bool { return others[f.path] }), err
}

func (s *holdfastSurvey) remove(ctx context.Context, jobID string) error {
	if jobID == "" {
		return lifecycle.RemoveCluster(ctx, s.session, s.bucket, s.cluster)
	}
	job, err := s.cluster.Job(jobID)
	if err != nil {
		return err
	}
	return lifecycle.RemoveJob(ctx, s.session, s.bucket, job)
}
