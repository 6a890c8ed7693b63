// Package format is the one reader and writer of what Holdfast stores in a
// coordinator: its records, and the nodes and keys of a handle store. It also has
// the versions of every stored format, those of topologies, plans and savepoints too.
package format

import (
	"errors"
	"fmt"
)

// ErrCorrupt is known to users as handlestore.ErrCorrupt.
var ErrCorrupt = errors.New("corrupt")

// Versions is what this release knows of one format. To change a format, raise
// Newest and add a fixture. Raise Written only once the last release reads that
// version, so that old and new processes can run side by side.
type Versions struct {
	// Name starts a sentence about a record, as in "the handle".
	Name string
	// Oldest and Newest bound the versions that are read.
	Oldest, Newest int
	// Written is the version of a record that does not ask for another.
	Written int
}

// The formats that are read and written here. Version 2 of a cluster's record and of a store's id is [Sealed].
var (
	clusterVersions   = Versions{Name: "the cluster's record", Oldest: 1, Newest: 1, Written: 1}
	candidateVersions = Versions{Name: "the candidate's record", Oldest: 1, Newest: 1, Written: 1}
	leaderVersions    = Versions{Name: "the leader's record", Oldest: 1, Newest: 1, Written: 1}
	counterVersions   = Versions{Name: "the checkpoint id counter", Oldest: 1, Newest: 1, Written: 1}
	resultVersions    = Versions{Name: "the job's result", Oldest: 1, Newest: 1, Written: 1}
	handleVersions    = Versions{Name: "the handle", Oldest: 1, Newest: inlineVersion, Written: 1}
	identityVersions  = Versions{Name: "the " + IdentityName + " node", Oldest: 1, Newest: 1, Written: 1}
)

// The formats whose packages have a codec of their own.
var (
	TaskVersions              = Versions{Name: "the task", Oldest: 1, Newest: 1, Written: 1}
	ClaimVersions             = Versions{Name: "the claim", Oldest: 1, Newest: 1, Written: 1}
	NodeVersions              = Versions{Name: "the node", Oldest: 1, Newest: 1, Written: 1}
	AppVersions               = Versions{Name: "the application", Oldest: 1, Newest: 1, Written: 1}
	StreamVersions            = Versions{Name: "the stream", Oldest: 1, Newest: 1, Written: 1}
	StreamUseVersions         = Versions{Name: "the use of a stream", Oldest: 1, Newest: 1, Written: 1}
	BackupVersions            = Versions{Name: "the backup", Oldest: 1, Newest: 1, Written: 1}
	PlanVersions              = Versions{Name: "the plan", Oldest: 1, Newest: 1, Written: 1}
	SavepointMetadataVersions = Versions{Name: "the savepoint", Oldest: 1, Newest: 1, Written: 1}
	SavepointOwnerVersions    = Versions{Name: "the savepoint", Oldest: 1, Newest: 1, Written: 1}
)

// Check judges a record by the version that it states, and by the error from
// decoding it. A later version is as unreadable as damage is, but its data is
// good, so that error also matches errors.ErrUnsupported.
func (v Versions) Check(stated int, decodeErr error) error {
	switch {
	case stated > v.Newest:
		return laterVersionError{v, stated}
	case decodeErr != nil:
		return fmt.Errorf("%w: %s cannot be read: %w", ErrCorrupt, v.Name, decodeErr)
	case stated < v.Oldest:
		return fmt.Errorf("%w: %s has no format version that a release wrote", ErrCorrupt, v.Name)
	}
	return nil
}

type laterVersionError struct {
	known  Versions
	stated int
}

func (e laterVersionError) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads format %d: upgrade Holdfast", e.known.Name, e.stated, e.known.Newest)
}

func (laterVersionError) Unwrap() []error { return []error{ErrCorrupt, errors.ErrUnsupported} }
