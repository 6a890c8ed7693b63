package admin

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/cluster/stale"
	"github.com/holdfast/holdfast/internal/flink/flinkfmt"
)

// CheckOptions configures [Admin.Check].
type CheckOptions struct {
	// Verify also reads every file that recovery needs. Holdfast's files and
	// Flink's blobs have a checksum. Flink's other files have none, and must only
	// start as such a file of that job does.
	Verify bool
	// State also reads the _metadata of each of Flink's checkpoints, wherever it lies, and looks for
	// the state files that it names. See [Options.OpenStorage].
	State bool
}

// Check compares a cluster's pointers with its files, in both directions. It can
// run on a live cluster: it looks again, and reports what was wrong twice.
//
// It fails with [ErrRefused] if it can check nothing: the layout is unknown, or
// every pointer leads outside the storage.
func (a *Admin) Check(ctx context.Context, clusterID string, options CheckOptions) (Report, error) {
	return a.check(ctx, clusterID, options, nil)
}

func (a *Admin) check(ctx context.Context, clusterID string, options CheckOptions, shared *sharedNamespace) (Report, error) {
	return withCluster(ctx, a, "check", clusterID, func(c *call, id string) (Report, error) {
		c.CheckState, c.shared = options.State, shared
		first, unseen, err := c.checkOnce(ctx, id, func(string) bool { return options.Verify })
		if err != nil || len(first.Findings)+len(unseen) == 0 {
			return first, err
		}
		seen, suspect := make(map[identity]bool, len(first.Findings)), map[string]bool{}
		for _, f := range first.Findings {
			seen[identityOf(f)] = true
			if f.Kind == KindCorruptFile {
				suspect[f.File] = options.Verify
			}
		}
		// State is most of the work, and only what was wrong the first time can be reported.
		c.CheckState = len(unseen) > 0 || options.State && slices.ContainsFunc(first.Findings, func(f Finding) bool { return f.Node != "" && f.Kind != KindHalfRemoved })
		notes := first.Notes // The first findings, which can be many, are not kept.
		for look := 2; ; look++ {
			report, still, err := c.checkOnce(ctx, id, func(path string) bool { return suspect[path] })
			if err != nil {
				return report, err
			}
			report.Notes = notes
			var seenOnce []identity
			explained := map[string]bool{}
			report.Findings = slices.DeleteFunc(report.Findings, func(f Finding) bool {
				isNew := !seen[identityOf(f)]
				if isNew {
					seenOnce = append(seenOnce, identityOf(f))
				}
				return isNew
			})
			for _, f := range report.Findings {
				explained[f.JobID] = explained[f.JobID] || f.Fatal || f.Kind == KindUnverified
			}
			unseen = slices.DeleteFunc(unseen, func(job string) bool { return !slices.Contains(still, job) })
			open := slices.DeleteFunc(slices.Clone(unseen), func(job string) bool { return explained[job] })
			if len(open) == 0 || look == mostLooks {
				for _, job := range open {
					report.Findings = append(report.Findings, Finding{
						Kind: KindUnverified, JobID: job, Detail: "the job replaced its checkpoints before their state could be checked",
						Remedy: `check from nearer by, or run "holdfast checkpoints --verify"`,
					})
				}
				slices.SortFunc(report.Findings, compareFindings)
				return report, nil
			}
			for _, f := range seenOnce {
				seen[f] = true
			}
		}
	})
}

// mostLooks bounds the chase after the state of a running job.
const mostLooks = 4

// identity tells whether two looks found the same.
type identity struct {
	kind        Kind
	owner, file string
}

// identityOf goes by the job for its state, which passes from each checkpoint to the next.
func identityOf(f Finding) identity {
	switch {
	case f.JobID != "" && f.Kind == KindUnverified:
		return identity{f.Kind, f.JobID, ""}
	case f.JobID != "" && f.Fatal && strings.Contains(f.File, "://"):
		return identity{f.Kind, f.JobID, f.File}
	}
	return identity{f.Kind, f.Node, f.File}
}

// checkOnce also returns the jobs whose state it did not see whole.
func (c *call) checkOnce(ctx context.Context, id string, verify func(string) bool) (_ Report, unseen []string, _ error) {
	s, err := c.readExisting(ctx, id)
	if err != nil {
		return Report{}, nil, err
	}
	if cluster := s.summary; cluster.NodeCount == 0 {
		return Report{Cluster: cluster, Findings: []Finding{{
			Kind: KindFilesOnly, Detail: c.OnlyFilesRemain(cluster.LastActivity),
			Remedy: "check the coordinator and its root; if they are right, clean removes the files",
		}}}, nil, nil
	}
	found, err := s.Check(ctx, verify)
	if err != nil {
		return Report{}, nil, err
	}
	report := Report{Cluster: s.summary, PointerCount: found.PointerCount, Findings: make([]Finding, len(found.Findings)), Notes: found.Notes}
	for i, f := range found.Findings {
		report.Findings[i] = Finding{Kind(f.Kind), f.Fatal, f.JobID, f.Node, f.File, f.Detail, f.Remedy}
	}
	warnOfEmptyStorage(report, found.PointerCount-found.InlineCount)
	if !c.AllowStale {
		err = warnOfStaleTree(ctx, s, &report)
	}
	return report, found.Unseen, err
}

// warnOfEmptyStorage keeps a wrong storage from leading to the removal of a sound job.
func warnOfEmptyStorage(report Report, pointersToFiles int) {
	lacksFile := map[string]bool{}
	for _, f := range report.Findings {
		// A missing blob or state file is reported at the node of its graph or checkpoint, which is there.
		if _, name := path.Split(f.File); f.Kind == KindMissingFile && flinkfmt.BlobSHA1(name) == "" && !strings.Contains(f.File, "://") {
			lacksFile[f.Node] = true
		}
	}
	for i, f := range report.Findings {
		if f.Kind == KindMissingFile && (report.Cluster.FileCount == 0 || len(lacksFile) == pointersToFiles) {
			report.Findings[i].Remedy = "no pointer finds its file, so first make sure that the storage is the right one, and mounted. Only then " + f.Remedy
		}
	}
}

func compareFindings(a, b Finding) int {
	if a.Fatal != b.Fatal {
		if a.Fatal {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Node, b.Node), strings.Compare(a.File, b.File))
}

// warnOfStaleTree takes back all advice to delete if the nodes seem to be an old copy.
func warnOfStaleTree(ctx context.Context, s snapshot, report *Report) error {
	if len(report.Findings) == 0 {
		return nil
	}
	err := s.CheckCurrent(ctx)
	evidence, ok := errors.AsType[*stale.Error](err)
	if !ok {
		return err
	}
	const remedy = "find out whether another coordinator holds a newer tree of this cluster, and use that one. Only if none does, --allow-stale overrides the protection of these files"
	for i := range report.Findings {
		f := &report.Findings[i]
		if f.Kind == KindOrphan {
			f.Kind, f.Detail = KindForeignFile, "nothing here points to the file, but a newer tree may"
		}
		if f.Kind != KindUnverified {
			f.Remedy = remedy
		}
	}
	if !evidence.Inconclusive {
		report.Findings = append(report.Findings, Finding{Kind: KindStaleTree, Detail: stale.Err.Error() + ": " + evidence.Seen, Remedy: remedy})
	}
	return nil
}
