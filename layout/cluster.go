// Package layout names every node and file of a cluster. Its functions are pure.
//
// Paths are relative to the root of a coord.Client, and keys to a blob.Bucket:
//
//	/<cluster>/members/<id>
//	           leader/<component>/{latch,connection_info}
//	           jobgraphs/<job>
//	           jobs/<job>/{checkpoints,checkpoint_id_counter,blobs,leader}
//	           job-results/<job>
//	           blobs/<sha-256>
//	           state/<name>
//	           {tasks,process,apps,nodes,streams}/...
//
//	<cluster>/submittedJobGraph/<file>
//	          completedCheckpoint/<job>/<file>
//	          blob/{no_job,job_<job>}/<file>
//	          state/<file>
//
// No id can reach another's data: see [CheckID]. A refused id or name gives an
// error that matches [coord.ErrInvalid].
package layout

import (
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/coord"
)

// The components that most clusters have. Any other id names one too.
const (
	Dispatcher      = "dispatcher"
	ResourceManager = "resource_manager"
)

// flinkResultsDir is what Flink keeps beside the directories of its clusters.
const flinkResultsDir = "job-result-store"

// Cluster is the layout of one cluster. Make it with [New].
type Cluster struct {
	id string
}

// Store is the place of a handle store, as handlestore.Config takes it.
type Store struct {
	// Path is the store's node, and Prefix the directory of its files.
	Path, Prefix string
}

// New returns the layout of a cluster. Slashes around the id are dropped, and
// the rest must pass [CheckID].
func New(clusterID string) (Cluster, error) {
	id := strings.Trim(clusterID, "/")
	if id == flinkResultsDir {
		return Cluster{}, fmt.Errorf("%w cluster id %q: Flink keeps job results in a directory of that name", coord.ErrInvalid, id)
	}
	if err := checkID("cluster id", id); err != nil {
		return Cluster{}, err
	}
	return Cluster{id: id}, nil
}

// ID returns the cluster's id.
func (c Cluster) ID() string { return c.id }

// Path returns the node that holds all of the cluster's nodes.
func (c Cluster) Path() string { return "/" + c.id }

// Dir returns the directory that holds all of the cluster's files.
func (c Cluster) Dir() string { return dirName(c.id) }

// Members returns the parent of an ephemeral node for each session that writes
// to the cluster.
func (c Cluster) Members() string { return c.Path() + "/members" }

// Removal returns the parent of the node that guards a removal of the cluster.
// It exists only while one is under way.
func (c Cluster) Removal() string { return c.Path() + "/removal" }

// Components returns the parent of the components' elections.
func (c Cluster) Components() string { return c.Path() + "/leader" }

// Component returns the node of a component's election. The name must pass [CheckID].
func (c Cluster) Component(name string) (string, error) {
	if err := checkID("component name", name); err != nil {
		return "", err
	}
	return c.Components() + "/" + name, nil
}

// Jobs returns the parent of the jobs' nodes, which are named by their ids.
func (c Cluster) Jobs() string { return c.Path() + "/jobs" }

// Results returns the parent of the jobs' results, which are named by their ids.
func (c Cluster) Results() string { return c.Path() + "/job-results" }

// Graphs returns the store of job graphs, whose entries are named by job id.
func (c Cluster) Graphs() Store {
	return Store{Path: c.Path() + "/jobgraphs", Prefix: c.Dir() + "/submittedJobGraph"}
}

// Blobs returns the store of the blobs that belong to no job.
func (c Cluster) Blobs() Store {
	return Store{Path: c.Path() + "/blobs", Prefix: c.Dir() + "/blob/no_job"}
}

// State returns the store that the holdfast command's put and get use.
func (c Cluster) State() Store {
	return Store{Path: c.Path() + "/state", Prefix: c.Dir() + "/state"}
}

// Stores returns the cluster's handle stores, apart from those of its jobs.
func (c Cluster) Stores() []Store { return []Store{c.Graphs(), c.Blobs(), c.State()} }

// Children returns every node that Holdfast makes directly below [Cluster.Path].
// Any other node there is someone else's.
func (c Cluster) Children() []string {
	return []string{
		c.Members(), c.Removal(), c.Components(), c.Jobs(), c.Results(),
		c.Graphs().Path, c.Blobs().Path, c.State().Path,
		c.Tasks(), c.Claims(), c.Apps(), c.Nodes(), c.Streams(),
	}
}

// Latch returns the parent of the candidates in the election at a path.
func Latch(election string) string { return election + "/latch" }

// ConnectionInfo returns the node in which the winner of the election at a path
// publishes its address.
func ConnectionInfo(election string) string { return election + "/connection_info" }
