package admin

import "slices"

// Report is the outcome of [Admin.Check].
type Report struct {
	Cluster Cluster `json:"cluster"`
	// Pointers counts the entries that were compared with the files.
	Pointers int `json:"pointers"`
	// Findings has the fatal ones first.
	Findings []Finding `json:"findings"`
}

// Recoverable tells whether no finding is fatal.
func (r Report) Recoverable() bool {
	return !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Fatal })
}

// Finding is one thing that is wrong, or that could not be judged.
type Finding struct {
	Kind Kind `json:"kind"`
	// Fatal means that recovery would fail.
	Fatal bool   `json:"fatal"`
	Job   string `json:"job,omitempty"`
	Node  string `json:"node,omitempty"`
	File  string `json:"file,omitempty"`
	// Detail says what was seen, and Remedy what to do. Both are for people.
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// Kind sorts findings. Later releases may add kinds.
type Kind string

// The kinds of finding. The first four are fatal.
const (
	// MissingFile is a file that recovery needs and the storage lacks.
	MissingFile Kind = "missing-file"
	// ShortFile is a file with fewer bytes than its pointer says.
	ShortFile Kind = "short-file"
	// CorruptFile is a file that is too long, or whose content is wrong.
	CorruptFile Kind = "corrupt-file"
	// UnreadableHandle is a node that should hold a pointer or a counter and does not.
	UnreadableHandle Kind = "unreadable-handle"
	// Orphan is a file of the cluster that nothing points to.
	Orphan Kind = "orphan"
	// HalfRemoved is an entry, job or cluster whose removal was begun and not finished.
	HalfRemoved Kind = "half-removed"
	// ForeignFile is a file that may be another cluster's, and so is kept.
	ForeignFile Kind = "foreign-file"
	// NoNodes is a cluster of which only files were found.
	NoNodes Kind = "no-nodes"
	// Unverified is something that could not be checked, such as a pointer to a
	// file outside the storage.
	Unverified Kind = "unverified"
)
