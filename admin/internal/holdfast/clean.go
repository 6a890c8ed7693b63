package holdfast

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/admin/internal/scan"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/internal/cluster/nodetree"
	"github.com/holdfast/holdfast/layout"
)

// toDelete returns the nodes that a clean of job deletes, children first.
func (s *snapshot) toDelete(jobID string) ([]*nodetree.Node, error) {
	if n := s.ephemeral(); n != nil {
		return nil, scan.HeldError(n.Path)
	}
	if jobID == "" {
		if len(s.unknown) > 0 { // The cluster's node stays, and so its list of members.
			return slices.DeleteFunc(slices.Clone(s.nodes), func(n *nodetree.Node) bool { return n == s.top || n.Path == s.cluster.Members() }), nil
		}
		return s.nodes, nil
	}
	job, err := s.cluster.Job(jobID)
	if err != nil {
		return nil, err
	}
	if s.removing {
		return nil, scan.Refuse("a clean of the whole cluster has begun; finish that")
	}
	var nodes []*nodetree.Node
	for _, top := range []string{job.Graph(), job.Path(), job.Result()} {
		nodes = slices.AppendSeq(nodes, s.at(top).All())
	}
	return nodes, nil
}

// holdsState leaves out the nodes that a clean itself writes, and the empty ones.
func (s *snapshot) holdsState(nodes []*nodetree.Node, job string) (records []scan.Record) {
	for _, n := range nodes {
		if len(n.Data) > 0 && n != s.top && (job == "" || scan.ParentOf(n.Path) != s.cluster.Results()) {
			records = append(records, scan.Record{Path: n.Path, Modified: n.Modified})
		}
	}
	return records
}

func (s *snapshot) PlanClean(ctx context.Context, job string) (scan.Plan, error) {
	nodes, err := s.toDelete(job)
	if err != nil {
		return scan.Plan{}, err
	}
	stores, err := s.readStores(ctx)
	if err != nil {
		return scan.Plan{}, err
	}
	if later := s.laterRecords(stores); later != nil {
		return scan.Plan{}, later[0].refusal()
	}
	plan := scan.Plan{}
	for _, n := range nodes {
		plan.Nodes, plan.Revision = append(plan.Nodes, n.Path), max(plan.Revision, n.Modified)
	}
	named, present := s.readPointersToDelete(&plan, stores, job)
	if len(named) > 0 && present == 0 {
		plan.Note(scan.NoFilesNote)
	}
	files := slices.DeleteFunc(slices.Clone(s.Files), func(f scan.File) bool { return job != "" && f.Job != job && !named[f.Path] })
	switch {
	case len(files) == 0:
	case job != "" && len(nodes) == 0:
		plan.NoteFilesOnly(s.OnlyFilesOfJobRemain())
	case len(stores) == 0 && job == "":
		plan.NoteFilesOnly(s.OnlyFilesRemain(s.LastActivity()))
	default:
		files = s.noteForeign(&plan, files)
	}
	if plan.Files = files; job == "" {
		s.NoteKept(&plan, s.unknown)
	}
	return plan, nil
}

// readPointersToDelete adds the newest checkpoints to the plan. It returns the files
// that the pointers of job name, and how many of those exist.
func (s *snapshot) readPointersToDelete(plan *scan.Plan, stores []store, job string) (named map[string]bool, present int) {
	named = map[string]bool{}
	for _, at := range stores {
		newest := scan.Checkpoint{}
		for _, e := range at.entries {
			if job != "" && at.pointer(e).Job != job || e.Key == "" && e.Err != nil {
				continue
			}
			if e.Key != "" {
				named[e.Key] = true
			}
			if _, exists := s.Find(e.Key); exists {
				present++
			}
			if id, ok := layout.ParseCheckpointName(e.Name); ok && at.kind == layout.KindCheckpoint && !e.Marked && id >= newest.ID {
				newest = scan.Checkpoint{JobID: at.job, ID: id}
			}
		}
		if newest.JobID != "" {
			plan.Checkpoints = append(plan.Checkpoints, newest)
		}
	}
	return named, present
}

// ApplyClean needs no fence of its own for the files: they were listed before the
// removal, and no key is ever written twice.
func (s *snapshot) ApplyClean(ctx context.Context, plan scan.Plan, result *scan.Result) error {
	nodes, err := s.toDelete(plan.Job)
	if err != nil {
		return err
	}
	if err := plan.CheckUnchanged(s.Listing, s.holdsState(nodes, plan.Job)); err != nil {
		return err
	}
	files := plan.Among(s.Files)
	if plan.Job != "" {
		if files, err = s.withoutOtherJobs(ctx, plan.Job, files); err != nil {
			return err
		}
	}
	if len(nodes) > 0 {
		s.Step("deleting nodes", 0)(0)
		if err := s.remove(ctx, plan.Job); errors.Is(err, cluster.ErrInUse) {
			return fmt.Errorf("%w: %w", scan.ErrAlive, err)
		} else if err != nil {
			return err
		}
		result.NodeCount = len(nodes)
	}
	return s.DeleteFiles(ctx, files, result, nil)
}

// withoutOtherJobs returns files without those that anything but job may need.
func (s *snapshot) withoutOtherJobs(ctx context.Context, job string, files []scan.File) ([]scan.File, error) {
	stores, err := s.readStores(ctx)
	others := map[string]bool{}
	for _, at := range stores {
		for _, e := range at.entries {
			others[e.Key] = others[e.Key] || at.pointer(e).Job != job
		}
	}
	return slices.DeleteFunc(files, func(f scan.File) bool { return others[f.Path] }), err
}

func (s *snapshot) remove(ctx context.Context, jobID string) error {
	if jobID == "" {
		return cluster.RemoveCluster(ctx, s.Session, s.Bucket, s.cluster)
	}
	job, err := s.cluster.Job(jobID)
	if err != nil {
		return err
	}
	return cluster.RemoveJob(ctx, s.Session, s.Bucket, job)
}
