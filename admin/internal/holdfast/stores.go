package holdfast

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/holdfast/holdfast/admin/internal/scan"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/layout"
)

// store is one of the cluster's handle stores.
type store struct {
	layout.Store
	kind layout.Kind
	// job is set for a job's checkpoints and blobs.
	job string
	// entries is filled by readStores.
	entries []handlestore.Entry[[]byte]
}

func (at store) nodes() format.Store { return format.Store(at.Path) }

// stores returns those that have a node.
func (s *snapshot) stores() []store {
	stores := []store{
		{Store: s.cluster.Graphs(), kind: layout.KindGraph},
		{Store: s.cluster.Blobs(), kind: layout.KindBlob},
		{Store: s.cluster.State(), kind: layout.KindState},
	}
	for _, job := range s.jobs() {
		stores = append(stores,
			store{Store: job.Checkpoints(), kind: layout.KindCheckpoint, job: job.ID()},
			store{Store: job.Blobs(), kind: layout.KindBlob, job: job.ID()})
	}
	return slices.DeleteFunc(stores, func(at store) bool { return s.at(at.Path) == nil })
}

// eachStore opens the stores and calls do for each, concurrently.
func (s *snapshot) eachStore(step string, stores []store, allowStale bool, do func(i int, opened *handlestore.Store[[]byte]) error) error {
	advance := s.Step(step, len(stores))
	return async.ForEach(len(stores), func(i int) error {
		opened, err := handlestore.New(s.Session, handlestore.Bytes(), handlestore.Config{
			Path: stores[i].Path, Bucket: s.Bucket, Prefix: stores[i].Prefix, AllowStale: allowStale,
		})
		if err != nil {
			return err
		}
		defer advance(1)
		return errors.Join(do(i, opened), opened.Close())
	})
}

func (s *snapshot) readStores(ctx context.Context) ([]store, error) {
	stores := s.stores()
	return stores, s.eachStore("reading pointers", stores, s.AllowStale, func(i int, opened *handlestore.Store[[]byte]) (err error) {
		stores[i].entries, err = opened.List(ctx)
		return err
	})
}

func (at store) pointer(e handlestore.Entry[[]byte]) scan.Pointer {
	p := scan.Pointer{Job: at.job, Entry: scan.Entry{Name: e.Name, Node: at.nodes().Entry(e.Name), File: e.Key, Size: e.Size, Marked: e.Marked}}
	if at.kind == layout.KindGraph {
		p.Job, p.IsGraph = e.Name, true
	}
	if p.IsInline = e.Err == nil && e.Key == ""; e.Err != nil {
		p.Problem = e.Err.Error()
	}
	return p
}

// hasLostItsTag tells a damaged entry from a marked one, which also has one child.
func (s *snapshot) hasLostItsTag(entry string) bool {
	var children []string
	for _, child := range s.at(entry).Children() {
		children = append(children, child.Name())
	}
	return format.HasLostTag(children)
}

// isForeign returns a test for the files that no store in this tree has written.
func (s *snapshot) isForeign() func(scan.File) bool {
	ids := map[string]string{}
	for _, at := range s.stores() {
		// A store without a readable id owns no file.
		if identity, _ := s.identity(at); identity != nil {
			ids[at.Prefix+"/"] = identity.ID
		}
	}
	return func(f scan.File) bool {
		dir, name := path.Split(f.Path)
		id, _, ok := format.ParseBlobKey(name)
		return !ok || ids[dir] != id
	}
}
