package handlestore

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/internal/cluster/stale"
	"github.com/holdfast/holdfast/internal/recipe/failure"
)

// namesToRemove lists the entries for a removal of them all. It refuses an old copy
// of the tree, since the current one still names the blobs that it has not replaced.
func (s *core) namesToRemove(ctx context.Context) ([]string, error) {
	names, err := s.currentNames(ctx)
	if err != nil || len(names) == 0 || s.allowStale {
		return names, err
	}
	return names, s.refuseStale(ctx, names)
}

// refuseStale is checkCurrent for a caller that has read only the entries' names.
func (s *core) refuseStale(ctx context.Context, names []string) error {
	// An entry that cannot be read is no evidence, and fails its own removal.
	all, errs := s.readEach(ctx, names)
	var records []record
	for i, r := range all {
		if errs[i] == nil {
			records = append(records, r)
		}
	}
	storeID, err := s.readStoreID(ctx)
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	blobs, err := s.listBlobs(ctx)
	if err != nil {
		return err
	}
	return s.checkCurrent(ctx, storeID, blobs, records)
}

// checkCurrent fails with ErrStale if the records seem to be an old copy. A blob
// counts even if its writer is registered, since that node may have been copied too.
func (s *core) checkCurrent(ctx context.Context, storeID string, blobs []blob.Info, records []record) error {
	if s.allowStale {
		return nil
	}
	pointers := make([]stale.Pointer, len(records))
	for i, r := range records {
		name, key := r.name, r.handle.Key
		pointers[i] = stale.Pointer{Node: s.nodes.Entry(name), File: s.prefix + key, Ignored: !r.looksWhole() || key == "", Unchanged: func(ctx context.Context) (bool, error) {
			now, err := s.read(ctx, name)
			return now.looksWhole() && now.handle.Key == key, failure.IgnoreNotFound(err)
		}}
	}
	unlisted, unnamed := stale.Compare(blobs, pointers)
	return stale.Check(ctx, s.session, s.bucket, unlisted, stale.WrittenBy(storeID, s.prefix, unnamed))
}
