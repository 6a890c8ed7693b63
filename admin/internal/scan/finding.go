package scan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// The values of admin.Kind that a side reports.
const (
	KindMissingFile      = "missing-file"
	KindShortFile        = "short-file"
	KindCorruptFile      = "corrupt-file"
	KindUnreadableHandle = "unreadable-handle"
	KindOrphan           = "orphan"
	KindHalfRemoved      = "half-removed"
	KindForeignFile      = "foreign-file"
	KindUnverified       = "unverified"
)

// Report is a side's part of admin.Report.
type Report struct {
	PointerCount int
	// InlineCount is how many of the pointers hold their value.
	InlineCount int
	Findings    []Finding
	Notes       []string
	// Unseen has the jobs whose state was looked for, and not seen to be whole.
	Unseen []string
}

// Finding becomes an admin.Finding.
type Finding struct {
	Kind, JobID, Node, File, Detail, Remedy string
	Fatal                                   bool
}

// Entry converts to admin.Entry.
type Entry struct {
	Name, Node, File string
	Size             int64
	Marked           bool
	Holders          []string
	Problem          string
	Time             time.Time
	Location         string
}

// Pointer is an entry of either layout, and the job that it belongs to, if any.
type Pointer struct {
	Entry
	Job     string
	IsGraph bool
	// IsInline means that the node holds the value, and there is no file.
	IsInline bool
}

// Fatal describes damage to a pointer or to its file.
func (p Pointer) Fatal(kind, detail string) Finding {
	remedy := "restore it from a backup, or remove the entry and store its value again"
	if p.Job != "" {
		remedy = "restore it from a backup, or stop the cluster, clean this job and submit it again"
	}
	return Finding{Kind: kind, Fatal: true, JobID: p.Job, Node: p.Node, File: p.File, Detail: detail, Remedy: remedy}
}

// Compare returns what is wrong between p and the files, if anything.
func (p Pointer) Compare(files Listing) (_ Finding, wrong bool) {
	f, exists := files.Find(p.File)
	switch {
	case p.Marked:
		return Finding{
			Kind: KindHalfRemoved, JobID: p.Job, Node: p.Node, File: p.File,
			Detail: "the entry is marked for removal", Remedy: "gc finishes the removal",
		}, true
	case p.Problem != "":
		return p.Fatal(KindUnreadableHandle, p.Problem), true
	case p.IsInline: // Reading the node has verified its value.
	case !exists:
		return p.Fatal(KindMissingFile, "the entry's file is missing"), true
	case f.Size < p.Size:
		return p.Fatal(KindShortFile, fmt.Sprintf("the file has %d of its %d bytes", f.Size, p.Size)), true
	case f.Size > p.Size:
		return p.Fatal(KindCorruptFile, fmt.Sprintf("the file has %d bytes, and should have %d", f.Size, p.Size)), true
	}
	return Finding{}, false
}

// OrphanFinding reports a file that nothing points to.
func OrphanFinding(path, job string) Finding {
	return Finding{Kind: KindOrphan, JobID: job, File: path, Detail: "nothing points to the file", Remedy: "gc deletes it"}
}

// Inspection reads one file, and returns what is wrong with it.
type Inspection func(ctx context.Context) ([]Finding, error)

// Inspect runs the inspections, and passes over files that have gone.
func (c *Call) Inspect(ctx context.Context, inspections []Inspection) ([]Finding, error) {
	findings := make([][]Finding, len(inspections))
	err := c.EachFile(ctx, "reading files", len(inspections), func(ctx context.Context, i int) (err error) {
		findings[i], err = inspections[i](ctx)
		return failure.Ignore(err, ErrGone)
	})
	return slices.Concat(findings...), err
}
