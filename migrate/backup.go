package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/rootstate"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/migrate/internal/archive"
)

// Backup writes the persistent nodes below a root, and every file that they point to, as one
// tar stream. It runs beside live processes. Each value in it is whole, and each job can recover
// from a checkpoint no older than its newest when the backup began. Nothing else is of one moment.
//
// It fails for an entry whose value is missing or damaged, unless [Options.SkipDamaged] is set,
// and with [ErrRefused] for an empty root. After an error, [Restore] refuses what was written.
// A dry run reads no file, and writes nothing.
func Backup(ctx context.Context, w io.Writer, client *coord.Client, bucket blob.Bucket, options Options) (_ Summary, err error) {
	defer failure.Describe(&err, "back up")
	if w == nil || bucket == nil {
		return Summary{}, fmt.Errorf("%w call: it needs a writer and a bucket", coord.ErrInvalid)
	}
	r, err := openRoot(ctx, client, options)
	if err != nil {
		return Summary{}, err
	}
	defer r.close()
	if r.record.Phase != rootstate.Open {
		return Summary{}, errClosed(r.path, r.record)
	}
	related, err := r.checkRelatedOpen(ctx)
	if err != nil {
		return Summary{}, err
	}
	paths, err := topPaths(ctx, r.session)
	if err != nil {
		return Summary{}, err
	}
	if len(paths) == 0 {
		return Summary{}, refuse("there is nothing below the root %v: is this the right coordinator?", r)
	}
	if options.DryRun {
		w = io.Discard
	}
	b := &backup{root: r, bucket: bucket, out: archive.NewWriter(w), step: options.begin("backing up")}
	if err := b.copyTrees(ctx, paths, b.write); err != nil || options.DryRun {
		return b.step.Summary, err
	}
	if err := b.checkStillOpen(ctx); err != nil {
		return Summary{}, err
	}
	highest, err := baseAbove(0, int64(b.highest), r.record.Base, related.Base)
	if err != nil {
		return Summary{}, err
	}
	return b.step.Summary, b.out.Finish(highest)
}

type backup struct {
	*root
	bucket  blob.Bucket
	step    *step
	flink   flinkDetector
	dirs    dirFinder
	highest coord.Revision

	writing async.Mutex // held while a file goes to out
	out     *archive.Writer
}

// saved is a node on its way to the archive.
type saved struct {
	archive.Node
	created coord.Revision
	isEntry bool // of a handle store
}

func (n *node) saved() saved {
	return saved{Node: archive.Node{Path: n.path, Data: n.Data}, created: n.Created}
}

func (b *backup) write(n saved) error {
	b.step.add(1, 0, int64(len(n.Data)))
	if n.isEntry {
		b.step.add(2, min(n.File, 1), 0) // its tag and its locks
	}
	return b.out.Node(n.Node)
}

// checkStillOpen also learns the latest revision, if it may commit. A released lock leaves no trace of its token.
func (b *backup) checkStillOpen(ctx context.Context) error {
	revision, err := b.session.Commit(ctx, coord.Check("/"+rootstate.Dir, coord.AnyVersion))
	if failure.Ignore(err, coord.ErrDenied, coord.ErrTooLarge) != nil {
		return err
	}
	b.highest = max(b.highest, revision)
	attempt := b.record.Attempt
	if err := b.load(ctx); err != nil {
		return err
	}
	if b.record.Attempt != attempt {
		return errOvertaken
	}
	_, err = b.checkRelatedOpen(ctx)
	return err
}

// copyTrees writes the files below paths, and passes the nodes to save, parents first.
func (b *backup) copyTrees(ctx context.Context, paths []string, save func(saved) error) error {
	return walk(ctx, b.session, paths, func(nodes []*node) error {
		for _, n := range nodes {
			b.highest = max(b.highest, n.Modified)
			if err := b.copyNode(ctx, n, save); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *backup) copyNode(ctx context.Context, n *node, save func(saved) error) error {
	if n.Ephemeral {
		return nil
	}
	if err := errors.Join(b.flink.check(n), checkFits("/", n.path, n.Data)); err != nil {
		return err
	}
	var err error
	switch _, clusterErr := format.DecodeCluster(n.Data); {
	case clusterErr == nil:
		err = b.copyCluster(ctx, n, save)
	case !errors.Is(clusterErr, format.ErrNotHoldfast):
		err = b.damaged(n.path, clusterErr)
	case n.has(format.IdentityName):
		err = b.copyStore(ctx, n, save)
	case isHandle(n.Data):
		err = b.damaged(n.path, fmt.Errorf("%w: its store has no id", format.ErrCorrupt))
	default:
		return save(n.saved())
	}
	n.children = nil
	return err
}

func isHandle(data []byte) bool {
	_, err := format.Decode[format.Handle](data)
	return err == nil
}

// damaged never skips what a later release wrote, since that is good data.
func (b *backup) damaged(path string, cause error) error {
	if b.options.SkipDamaged && !errors.Is(cause, errors.ErrUnsupported) {
		b.step.note("left out %q: %v", path, cause)
		return nil
	}
	return fmt.Errorf("%q: %w", path, cause)
}
