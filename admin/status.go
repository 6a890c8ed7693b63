package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/admin/internal/scan"
)

// Layout tells which program a cluster belongs to.
type Layout string

// The layouts. Nothing is deleted from a cluster whose layout is unknown.
const (
	LayoutHoldfast Layout = "holdfast"
	LayoutFlink    Layout = "flink"
	LayoutUnknown  Layout = "unknown"
)

// Cluster sums up one cluster.
type Cluster struct {
	ID     string `json:"id"`
	Layout Layout `json:"layout"`
	// Generation names, for people, the Flink releases that write such a tree.
	Generation string `json:"generation,omitempty"`
	// Alive means that some session holds an ephemeral node in the cluster, or that its lease is fresh. False
	// does not prove it abandoned: a paused process looks dead, and then resumes.
	Alive bool `json:"alive"`
	// NodeCount is 0 if only files remain, or if the coordinator's root is wrong.
	NodeCount int `json:"node_count"`
	// JobIDs are the jobs that have a graph, a checkpoint, a blob or a result.
	JobIDs    []string `json:"job_ids"`
	FileCount int      `json:"file_count"`
	Bytes     int64    `json:"bytes"`
	// LastActivity is when the newest file was written.
	LastActivity time.Time `json:"last_activity,omitzero"`
	// Problem says why the layout is unknown.
	Problem string `json:"problem,omitempty"`
}

// Status describes one cluster in full.
type Status struct {
	Cluster Cluster  `json:"cluster"`
	Leaders []Leader `json:"leaders"`
	Jobs    []Job    `json:"jobs"`
	// Values holds the entries of a Holdfast cluster that belong to no job.
	Values []Entry `json:"values"`
}

// Leader is the state of one election.
type Leader struct {
	// Name is a component, such as "dispatcher", or "job " and a job's id.
	Name string `json:"name"`
	// Address is what the leader has published, if anything.
	Address string `json:"address,omitempty"`
	// Token is the fencing token: a number in Holdfast, and a UUID in Flink.
	Token string `json:"token,omitempty"`
	// CandidateCount includes the leader and those that wait behind it.
	CandidateCount int `json:"candidate_count"`
	// Problem says why the address cannot be read.
	Problem string `json:"problem,omitempty"`
}

// Job is what a cluster remembers of one job.
type Job struct {
	ID    string `json:"id"`
	Graph *Entry `json:"graph,omitempty"`
	// Checkpoints are in order, oldest first.
	Checkpoints []Entry `json:"checkpoints"`
	// NextCheckpointID is 0 if the job has no counter that can be read.
	NextCheckpointID uint64 `json:"next_checkpoint_id,omitempty"`
	BlobCount        int    `json:"blob_count"`
	// Result is empty unless the job has finished.
	Result JobResult `json:"result,omitempty"`
}

// JobResult tells how far the cleanup of a finished job has come.
type JobResult string

// The results of a job.
const (
	// JobResultDirty is a job whose data is still to be removed.
	JobResultDirty JobResult = "dirty"
	// JobResultClean is a job of which only the result is kept.
	JobResultClean JobResult = "clean"
)

// Entry is a pointer from a node to a file.
type Entry struct {
	// Name is the node's name, and Node its path below the coordinator's root.
	Name string `json:"name"`
	Node string `json:"node"`
	// File is a key in the storage, or the URL of a file outside it. It is empty if
	// the node holds the value itself, or cannot be read.
	File string `json:"file,omitempty"`
	// Size is what the pointer says that the value has.
	Size int64 `json:"size"`
	// Marked means that the entry's removal has begun.
	Marked bool `json:"marked,omitempty"`
	// Holders are those that have the entry locked.
	Holders []string `json:"holders"`
	// Problem says why the pointer cannot be read.
	Problem string `json:"problem,omitempty"`
	// Time is when a checkpoint of Flink's completed, and Location is what "flink run -s" takes.
	Time     time.Time `json:"time,omitzero"`
	Location string    `json:"location,omitempty"`
}

// Status describes one cluster. If it is alive, the parts are from slightly
// different moments.
func (a *Admin) Status(ctx context.Context, clusterID string) (Status, error) {
	return withCluster(ctx, a, "describe", clusterID, func(c *call, id string) (Status, error) {
		s, err := c.readExisting(ctx, id)
		var status scan.Status
		if err == nil {
			status, err = s.Status(ctx)
		}
		if err != nil && s.summary.Layout != LayoutUnknown {
			return Status{}, err
		}
		return newStatus(s.summary, status), nil
	})
}

func summarise(id string, layout Layout, s scan.Summary) Cluster {
	c := Cluster{ID: id, Layout: layout, Generation: s.Generation, Alive: s.Alive, NodeCount: s.NodeCount, FileCount: len(s.Files), LastActivity: s.LastActivity()}
	c.JobIDs = append([]string{}, s.Jobs...)
	for _, f := range s.Files {
		if c.Bytes += f.Size; f.Job != "" {
			c.JobIDs = append(c.JobIDs, f.Job)
		}
	}
	slices.Sort(c.JobIDs)
	c.JobIDs = slices.Compact(c.JobIDs)
	return c
}

func newStatus(cluster Cluster, s scan.Status) Status {
	status, jobs := Status{Cluster: cluster, Leaders: []Leader{}, Jobs: []Job{}, Values: []Entry{}}, map[string]*Job{}
	job := func(id string) *Job {
		jobs[id] = cmp.Or(jobs[id], &Job{ID: id, Checkpoints: []Entry{}})
		return jobs[id]
	}
	for _, leader := range s.Leaders {
		status.Leaders = append(status.Leaders, Leader(leader))
	}
	for _, p := range s.Pointers {
		entry := Entry(p.Entry)
		switch entry.Holders = append([]string{}, p.Holders...); {
		case p.Job == "":
			status.Values = append(status.Values, entry)
		case p.IsGraph: // After an upgrade of Flink, the execution plan comes first.
			job(p.Job).Graph = cmp.Or(job(p.Job).Graph, &entry)
		default:
			job(p.Job).Checkpoints = append(job(p.Job).Checkpoints, entry)
		}
	}
	for id, next := range s.NextCheckpointIDs {
		job(id).NextCheckpointID = next
	}
	for id, n := range s.BlobCounts {
		job(id).BlobCount = n
	}
	for id, dirty := range s.Dirty {
		if job(id).Result = JobResultClean; dirty {
			job(id).Result = JobResultDirty
		}
	}
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		status.Jobs = append(status.Jobs, *jobs[id])
	}
	return status
}
