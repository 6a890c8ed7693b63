package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord/driver"
)

const (
	storeModel  = "handlestore/MatchesModel"
	interleaved = "handlestore/SurvivesInterleavedCrashes"
)

// storeMutants break a store by changing the requests that it makes, as a bug in
// its code would. Each leaves the coordinator's own promises intact.
var storeMutants = []mutant{
	{
		name: "a blob is deleted on an unknown outcome", aboveFaults: true,
		caughtBy: []string{interleaved, "handlestore/UnknownOutcomeKeepsTheBlob", "handlestore/SurvivesACrashAtEachStep"},
		session: func(s driver.Session, bucket blob.Bucket) driver.Session {
			return patch(func(p *patched, s driver.Session) {
				p.commit = func(ctx context.Context, ops []driver.Op) (int64, error) {
					revision, err := s.Commit(ctx, ops)
					if err != nil && driver.CodeOf(err) == driver.Unknown {
						for _, op := range ops {
							deleteBlobOf(bucket, op.Path, op.Data)
						}
					}
					return revision, err
				}
			})(s, bucket)
		},
	},
	{
		name:     "a blob is deleted before its entry is marked",
		caughtBy: []string{storeModel, interleaved},
		session: func(s driver.Session, bucket blob.Bucket) driver.Session {
			return patch(func(p *patched, s driver.Session) {
				p.commit = func(ctx context.Context, ops []driver.Op) (int64, error) {
					if last := ops[len(ops)-1]; last.Kind == driver.Delete && path.Base(last.Path) == "locks" {
						entry, _ := s.Get(ctx, path.Dir(last.Path))
						deleteBlobOf(bucket, last.Path, entry.Data)
					}
					return s.Commit(ctx, ops)
				}
			})(s, bucket)
		},
	},
	{
		name: "a replace ignores the version", caughtBy: []string{storeModel, interleaved},
		session: rewrite(func(ops []driver.Op) {
			if last := &ops[len(ops)-1]; last.Kind == driver.Set {
				last.Version = driver.AnyVersion
			}
		}),
	},
	{
		name: "a replace does not check its lock", caughtBy: []string{"handlestore/ClearLeavesNoBlob"},
		session: withoutOps(func(op driver.Op, ops []driver.Op) bool {
			return isLock(op) && op.Kind == driver.Check && ops[len(ops)-1].Kind == driver.Set
		}),
	},
	{
		name: "a mark does not check the version", caughtBy: []string{storeModel, "handlestore/ReplaceDuringRemoveLeaksNoBlob"},
		session: withoutOps(func(op driver.Op, _ []driver.Op) bool { return op.Kind == driver.Check && op.Version >= 0 }),
	},
	{
		name: "a removal breaks other stores' locks", caughtBy: []string{storeModel, interleaved},
		session: patch(func(p *patched, s driver.Session) {
			p.commit = func(ctx context.Context, ops []driver.Op) (int64, error) {
				if last := ops[len(ops)-1]; len(ops) == 4 && ops[1].Kind == driver.Check && last.Kind == driver.Delete && path.Base(last.Path) == "locks" {
					ops = slices.Concat(ops[:1], deleteChildren(ctx, s, last.Path), ops[1:])
				}
				return s.Commit(ctx, ops)
			}
		}),
	},
	{
		name: "a slow remover takes a new entry for the marked one", caughtBy: []string{interleaved, "handlestore/StalledAddSparesANewEntry"},
		session: patch(func(p *patched, s driver.Session) {
			p.commit = func(ctx context.Context, ops []driver.Op) (int64, error) {
				last := ops[len(ops)-1]
				if len(ops) == 3 && last.Kind == driver.Delete && path.Base(path.Dir(last.Path)) == path.Base(storePath) {
					if below := deleteChildren(ctx, s, last.Path); len(below) > 1 {
						ops = slices.Concat(ops[:1], deleteChildren(ctx, s, last.Path+"/locks"), below, ops[2:])
					}
				}
				return s.Commit(ctx, ops)
			}
		}),
	},
	{
		name: "Collect overlooks live writers", caughtBy: []string{interleaved, "handlestore/Linearizable", "handlestore/CollectSparesWhatMayBeNamed"},
		session: patch(func(p *patched, s driver.Session) {
			p.children = func(ctx context.Context, parent string) ([]string, error) {
				if path.Base(parent) == ".store" {
					return nil, nil
				}
				return s.Children(ctx, parent)
			}
		}),
	},
	{
		name: "a store does not sync", caughtBy: []string{"handlestore/CollectSparesWhatMayBeNamed", "handlestore/OvertakenReaderIsTold"}, aboveFaults: true,
		session: patch(func(p *patched, _ driver.Session) { p.sync = func(context.Context) error { return nil } }),
	},
	{
		name: "a store drops its guards", caughtBy: []string{"handlestore/DeposedLeaderChangesNothing"},
		session: withoutOps(func(op driver.Op, _ []driver.Op) bool { return op.Kind == driver.Check && path.Base(op.Path) == "term" }),
	},
	{
		name: "Collect deletes from a stale copy of the tree", caughtBy: []string{"handlestore/StaleCopyDeletesNothing"},
		bucket: func(b blob.Bucket) blob.Bucket { return neverMissing{b} },
	},
	{
		name: "blobs are never deleted", caughtBy: []string{storeModel, "handlestore/ClearLeavesNoBlob"},
		bucket: func(b blob.Bucket) blob.Bucket { return hoarding{b} },
	},
	{
		name: "a long blob is cut short", caughtBy: []string{storeModel, interleaved},
		bucket: func(b blob.Bucket) blob.Bucket { return truncating{b} },
	},
	{
		name: "a replace by an inline value keeps the old handle", caughtBy: []string{storeModel, interleaved},
		session: rewrite(func(ops []driver.Op) {
			if last := &ops[len(ops)-1]; last.Kind == driver.Set && bytes.Contains(last.Data, []byte(`"data"`)) {
				last.Kind, last.Data = driver.Check, nil
			}
		}),
	},
	{
		name: "an inline value is left out of its handle", caughtBy: []string{storeModel, "handlestore/SurvivesACrashAtEachStep", "ha/InterruptedJobCleanupIsFinished"},
		session: rewrite(func(ops []driver.Op) {
			for i, op := range ops {
				if head, _, isInline := bytes.Cut(op.Data, []byte(`,"data"`)); isInline && bytes.HasPrefix(head, []byte(`{"v":2`)) {
					ops[i].Data = append(slices.Clip(head), '}')
				}
			}
		}),
	},
}

func withoutOps(drop func(op driver.Op, ops []driver.Op) bool) func(driver.Session, blob.Bucket) driver.Session {
	return rewrite(func(ops []driver.Op) {
		for i, op := range ops {
			if drop(op, ops) {
				ops[i] = harmless(ops)
			}
		}
	})
}

func isLock(op driver.Op) bool { return path.Base(path.Dir(op.Path)) == "locks" }

func deleteChildren(ctx context.Context, s driver.Session, parent string) (ops []driver.Op) {
	names, _ := s.Children(ctx, parent)
	for _, name := range names {
		ops = append(ops, driver.Op{Kind: driver.Delete, Path: parent + "/" + name, Version: driver.AnyVersion})
	}
	return ops
}

// deleteBlobOf does nothing unless data is a handle. A case's directory in the
// bucket has the name of its subtree.
func deleteBlobOf(bucket blob.Bucket, nodePath string, data []byte) {
	var handle struct{ Key string }
	if json.Unmarshal(data, &handle) == nil && handle.Key != "" {
		_ = bucket.Delete(context.Background(), path.Join(strings.Split(nodePath, "/")[1], storePrefix, handle.Key))
	}
}

type hoarding struct{ blob.Bucket }

func (hoarding) Delete(context.Context, ...string) error { return nil }

// neverMissing hides the only sign of a stale copy: a pointer whose file has gone.
type neverMissing struct{ blob.Bucket }

func (neverMissing) Stat(_ context.Context, key string) (blob.Info, error) {
	return blob.Info{Key: key}, nil
}

type truncating struct{ blob.Bucket }

func (b truncating) Put(ctx context.Context, key string, r io.Reader) error {
	return b.Bucket.Put(ctx, key, io.LimitReader(r, 10))
}
