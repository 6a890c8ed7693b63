package layout

import (
	"strconv"
	"strings"
)

const (
	checkpointPrefix = "checkpoint-"
	jobBlobsPrefix   = "job_"
)

// Job is the layout of one job. Make it with [Cluster.Job].
type Job struct {
	cluster Cluster
	id      string
}

// Job returns the layout of a job, whose id must pass [CheckID].
func (c Cluster) Job(id string) (Job, error) {
	if err := checkID("job id", id); err != nil {
		return Job{}, err
	}
	return Job{cluster: c, id: id}, nil
}

// ID returns the job's id.
func (j Job) ID() string { return j.id }

// Cluster returns the layout of the job's cluster.
func (j Job) Cluster() Cluster { return j.cluster }

// Path returns the node that holds all of the job's nodes but its graph and its result.
func (j Job) Path() string { return j.cluster.Jobs() + "/" + j.id }

// Graph returns the job's entry in [Cluster.Graphs].
func (j Job) Graph() string { return j.cluster.Graphs().Path + "/" + j.id }

// Result returns the node that records that the job has finished.
func (j Job) Result() string { return j.cluster.Results() + "/" + j.id }

// Election returns the node of the job's election.
func (j Job) Election() string { return j.Path() + "/leader" }

// Counter returns the node that holds the last checkpoint id given out.
func (j Job) Counter() string { return j.Path() + "/checkpoint_id_counter/counter" }

// Checkpoints returns the store of the job's checkpoints. See [CheckpointName].
func (j Job) Checkpoints() Store {
	return Store{Path: j.Path() + "/checkpoints", Prefix: j.cluster.Dir() + "/completedCheckpoint/" + dirName(j.id)}
}

// Blobs returns the store of the job's blobs, whose entries are named by the
// SHA-256 of their content, in hexadecimal.
func (j Job) Blobs() Store {
	return Store{Path: j.Path() + "/blobs", Prefix: j.cluster.Dir() + "/blob/" + jobBlobsPrefix + dirName(j.id)}
}

// Stores returns the handle stores below [Job.Path].
func (j Job) Stores() []Store { return []Store{j.Checkpoints(), j.Blobs()} }

// CheckpointName returns the name of a checkpoint's entry. The names do not sort
// as the ids do.
func CheckpointName(id uint64) string { return checkpointPrefix + strconv.FormatUint(id, 10) }

// ParseCheckpointName is the inverse of [CheckpointName].
func ParseCheckpointName(name string) (id uint64, ok bool) {
	id, err := strconv.ParseUint(strings.TrimPrefix(name, checkpointPrefix), 10, 64)
	if err != nil || CheckpointName(id) != name {
		return 0, false
	}
	return id, true
}
