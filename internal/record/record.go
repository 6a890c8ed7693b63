// Package record holds the stored formats of packages election and ha. Each is a
// JSON object whose "v" is its version. A reader ignores fields that it does not
// know, and reports damage as handlestore.ErrCorrupt. A later version also
// matches [errors.ErrUnsupported].
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
)

const (
	version    = 1
	layoutName = "holdfast"
)

// ErrNotHoldfast means that a node's data does not mark a Holdfast cluster.
var ErrNotHoldfast = errors.New("not a Holdfast cluster")

// stamp is written as the current version, whatever its value.
type stamp struct{}

func (stamp) MarshalJSON() ([]byte, error) { return json.Marshal(version) }
func (*stamp) UnmarshalJSON([]byte) error  { return nil }

// Cluster is the data of a cluster's node.
type Cluster struct {
	Format stamp  `json:"v"`
	Layout string `json:"layout"`
	// Removal names the guard node of a removal that is under way.
	Removal string `json:"removal,omitempty"`
}

// NewCluster returns the record that marks a cluster as Holdfast's.
func NewCluster() Cluster { return Cluster{Layout: layoutName} }

// Candidate is the data of a node under an election's latch.
type Candidate struct {
	Format  stamp  `json:"v"`
	Address string `json:"address"`
}

// Leader is the data of an election's connection_info.
type Leader struct {
	Format  stamp  `json:"v"`
	Address string `json:"address"`
	Token   int64  `json:"token"`
}

// Counter is the data of a job's checkpoint id counter.
type Counter struct {
	Format stamp `json:"v"`
	// Last is the last id given out.
	Last uint64 `json:"last"`
}

// Result is the data of a finished job's node under job-results.
type Result struct {
	Format   stamp     `json:"v"`
	Finished time.Time `json:"finished"`
	Data     []byte    `json:"data,omitempty"`
	// Keep says that the result outlives the job's cleanup.
	Keep bool `json:"keep,omitempty"`
	// Cleanup names the child that guards the cleanup, until that is done.
	Cleanup string `json:"cleanup,omitempty"`
}

// Dirty tells whether the job's cleanup is still to be finished.
func (r Result) Dirty() bool { return r.Cleanup != "" }

type anyRecord interface {
	Cluster | Candidate | Leader | Counter | Result
}

// Encode returns a record's stored form.
func Encode[R anyRecord](r R) []byte {
	data, _ := json.Marshal(r) // Only a year past 9999 could fail.
	return data
}

// DecodeCluster fails with [ErrNotHoldfast] for data that Holdfast did not write.
func DecodeCluster(data []byte) (Cluster, error) {
	var mark struct{ Layout string }
	if json.Unmarshal(data, &mark) != nil || mark.Layout != layoutName {
		return Cluster{}, ErrNotHoldfast
	}
	return decode("the cluster's record", data, func(c Cluster) bool { return isNameOrEmpty(c.Removal) })
}

// DecodeCandidate reads a [Candidate].
func DecodeCandidate(data []byte) (Candidate, error) {
	return decode("the candidate's record", data, func(Candidate) bool { return true })
}

// DecodeLeader reads a [Leader].
func DecodeLeader(data []byte) (Leader, error) {
	return decode("the leader's record", data, func(l Leader) bool { return l.Token > 0 })
}

// DecodeCounter reads a [Counter].
func DecodeCounter(data []byte) (Counter, error) {
	return decode("the checkpoint id counter", data, func(c Counter) bool { return c.Last > 0 })
}

// DecodeResult reads a [Result].
func DecodeResult(data []byte) (Result, error) {
	return decode("the job's result", data, func(r Result) bool { return !r.Finished.IsZero() && isNameOrEmpty(r.Cleanup) })
}

func isNameOrEmpty(name string) bool { return name == "" || coord.CheckName(name) == nil }

func decode[R anyRecord](what string, data []byte, valid func(R) bool) (R, error) {
	var r, none R
	var header struct{ V int }
	err := json.Unmarshal(data, &header)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err := format.Check(what, header.V, version, err); err != nil {
		return none, err
	}
	if !valid(r) {
		return none, fmt.Errorf("%w: %s has a missing or impossible field", format.ErrCorrupt, what)
	}
	return r, nil
}
