package holdfast

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/holdfast/holdfast/admin/internal/scan"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

func (s *snapshot) Check(ctx context.Context, verify func(string) bool) (scan.Report, error) {
	var report scan.Report
	if s.removing {
		report.Findings = []scan.Finding{{
			Kind: scan.KindHalfRemoved, Node: s.cluster.Path(), Detail: "a clean of the cluster has begun and not finished",
			Remedy: "clean finishes it, and so does the next process that joins the cluster",
		}}
		return report, nil
	}
	stores, err := s.readStores(ctx)
	if err != nil {
		return scan.Report{}, err
	}
	findings, finished := s.checkJobs()
	for _, r := range s.laterRecords(stores) {
		findings = append(findings, scan.Finding{Kind: scan.KindUnverified, JobID: r.job, Node: r.node, Detail: r.err.Error(), Remedy: "upgrade Holdfast, and check again"})
	}
	named := map[string]bool{}
	var inspections []scan.Inspection
	for _, at := range stores {
		for _, e := range at.entries {
			p := at.pointer(e)
			named[p.File] = true
			report.PointerCount++
			if p.Marked && s.hasLostItsTag(p.Node) {
				p.Marked, p.Problem = false, "some of the entry's nodes are missing"
			}
			switch finding, wrong := p.Compare(s.Listing); {
			case finished[p.Job], errors.Is(e.Err, errors.ErrUnsupported):
			case wrong:
				findings = append(findings, finding)
			case p.IsInline:
				report.InlineCount++
			case verify(p.File):
				inspections = append(inspections, inspectValue(p, e))
			}
		}
	}
	damage, err := s.Inspect(ctx, inspections)
	if err != nil {
		return scan.Report{}, err
	}
	unnamed, err := s.checkUnnamed(ctx, stores, named, finished)
	report.Findings = slices.Concat(findings, damage, unnamed, s.StrayFindings())
	return report, err
}

// checkJobs also returns the jobs that are being removed, and so need no file.
func (s *snapshot) checkJobs() (findings []scan.Finding, finished map[string]bool) {
	finished = map[string]bool{}
	for _, job := range s.jobs() {
		unreadable := func(node string, err error) {
			findings = append(findings, scan.Pointer{Job: job.ID(), Entry: scan.Entry{Node: node}}.Fatal(scan.KindUnreadableHandle, err.Error()))
		}
		result, err := s.result(job)
		if errors.Is(err, errors.ErrUnsupported) {
			finished[job.ID()] = true // Whatever else a result says, it says that.
			continue
		}
		if err != nil {
			unreadable(job.Result(), err)
		}
		if result != nil && result.Dirty() {
			finished[job.ID()] = true
			findings = append(findings, scan.Finding{
				Kind: scan.KindHalfRemoved, JobID: job.ID(), Node: job.Result(), Detail: "the job has finished, and its cleanup has not",
				Remedy: "the next dispatcher finishes it, and so does a clean of this job",
			})
		} else if _, err := s.counter(job); failure.Ignore(err, errors.ErrUnsupported) != nil {
			unreadable(job.Counter(), err)
		}
	}
	return findings, finished
}

func inspectValue(p scan.Pointer, e handlestore.Entry[[]byte]) scan.Inspection {
	return func(ctx context.Context) ([]scan.Finding, error) {
		r, err := e.Open(ctx)
		if err == nil {
			defer r.Close()
			_, err = io.Copy(io.Discard, r)
		}
		switch {
		case errors.Is(err, handlestore.ErrCorrupt):
			return []scan.Finding{p.Fatal(scan.KindCorruptFile, err.Error())}, nil
		case errors.Is(err, handlestore.ErrReplaced), errors.Is(err, coord.ErrNotFound):
			return nil, scan.ErrGone
		}
		return nil, err
	}
}

// checkUnnamed leaves it to the stores to say which of their files are orphans,
// and which belong to a write in progress.
func (s *snapshot) checkUnnamed(ctx context.Context, stores []store, named, finished map[string]bool) ([]scan.Finding, error) {
	var findings []scan.Finding
	isForeign, hasUnnamed := s.isForeign(), map[string]bool{}
	for _, f := range s.Files {
		switch {
		case named[f.Path] || finished[f.Job]:
		case isForeign(f):
			findings = append(findings, scan.Finding{
				Kind: scan.KindForeignFile, JobID: f.Job, File: f.Path, Detail: "no store below this root wrote the file",
				Remedy: "check the coordinator and its root; another may share this directory",
			})
		default:
			hasUnnamed[scan.ParentOf(f.Path)] = true
		}
	}
	stores = slices.DeleteFunc(slices.Clone(stores), func(at store) bool { return !hasUnnamed[at.Prefix] })
	orphans := make([][]scan.Finding, len(stores))
	const allowStale = true // Nothing is deleted, and the check judges the tree as a whole.
	err := s.eachStore("finding orphans", stores, allowStale, func(i int, opened *handlestore.Store[[]byte]) error {
		collection, err := opened.PlanCollect(ctx)
		for _, info := range collection.Orphans {
			orphans[i] = append(orphans[i], scan.OrphanFinding(info.Key, stores[i].job))
		}
		return failure.Ignore(err, handlestore.ErrCorrupt) // A damaged entry is a finding, and may name any of these files.
	})
	return append(findings, slices.Concat(orphans...)...), err
}
