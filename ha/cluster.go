package ha

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/internal/recipe"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

const defaultKeepCheckpoints = 2

// Options configures a [Cluster]. The zero value is ready.
type Options struct {
	// KeepCheckpoints is how many of each job's newest checkpoints are kept. The
	// default is 2, which leaves one to fall back on.
	KeepCheckpoints int
	// KeepResults keeps the results of the jobs that this process finishes, until
	// [DispatcherLeader.Forget]. A job that has a result cannot run again.
	KeepResults bool
	// AllowStale lets this process delete files even if the tree seems to be an old
	// copy, which is [handlestore.ErrStale]. Set it only if no other tree names them.
	AllowStale bool
	// InlineBytes, if not 0, makes this process keep checkpoints, graphs and blobs of up
	// to this size in the coordinator, with no file. See [handlestore.Config.InlineBytes].
	InlineBytes int
}

// Cluster is one process's access to a cluster. All of its roles share one session,
// which it replaces when that ends. It is safe for concurrent use.
type Cluster struct {
	client   *coord.Client
	bucket   blob.Bucket
	layout   layout.Cluster
	options  Options
	sessions *recipe.Sessions

	open      *async.Group // stopped at Close
	handovers handovers

	joining async.Mutex
	joined  *coord.Session

	treeCheck treeCheck
	room      room

	blobLocks async.KeyedMutex[BlobKey] // shared by the dispatcher and the jobs' leaders
}

// Open connects to a cluster, whose id must suit [layout.New]. It writes
// nothing: a cluster is made when it is first led. It refuses an id under which
// another program, such as Flink, keeps its nodes.
func Open(ctx context.Context, client *coord.Client, bucket blob.Bucket, clusterID string, options Options) (*Cluster, error) {
	switch {
	case client == nil || bucket == nil:
		return nil, fmt.Errorf("%w cluster: it needs a client and a bucket", coord.ErrInvalid)
	case options.KeepCheckpoints < 0:
		return nil, fmt.Errorf("%w KeepCheckpoints: %d is negative", coord.ErrInvalid, options.KeepCheckpoints)
	case options.InlineBytes < 0 || options.InlineBytes > handlestore.MaxInlineBytes:
		return nil, fmt.Errorf("%w InlineBytes: %d is not from 0 to %d", coord.ErrInvalid, options.InlineBytes, handlestore.MaxInlineBytes)
	case options.KeepCheckpoints == 0:
		options.KeepCheckpoints = defaultKeepCheckpoints
	}
	if err := failure.CheckStorage(bucket); err != nil {
		return nil, fmt.Errorf("open a cluster: %w", err)
	}
	paths, err := layout.New(clusterID)
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client, bucket: bucket, layout: paths, options: options, sessions: recipe.NewSessions(client), open: async.NewGroup(context.Background())}
	c.room.rootBytes = len(client.Root())
	err = c.sessions.Do(ctx, func(session *coord.Session) error {
		state, err := cluster.Inspect(ctx, session, paths)
		if err == nil && state == cluster.Foreign {
			return cluster.ErrForeign
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open cluster %q: %w", paths.ID(), err), c.Close())
	}
	return c, nil
}

// Close gives up every role and lock, and keeps all data. Watches and [Role.Lead] end
// with [ErrClosed]. It does not wait for the functions that lead, and it leaves the
// client and the bucket open. It can be repeated.
//
// It first lets the jobs finish trimming and give back the ids that they have reserved,
// until that has made no progress for a second.
func (c *Cluster) Close() error {
	c.open.Stop(ErrClosed)
	c.handovers.await(c.open.Context(), c.open.Close)
	return c.sessions.Close()
}

// CloseAndClean closes the cluster and then removes it: its pointers first, and its
// files only once that has worked. Savepoints stay. Do not pass it a leader's context,
// which ends with the closing.
//
// It fails with [ErrInUse], and removes nothing, while another process that has
// offered to lead is still connected. So when all call it, the last one cleans.
// After a failure it can be repeated; if the removal had begun, the next process to
// lead finishes it and starts empty.
//
// It fails with [handlestore.ErrStale], and removes nothing, if the tree seems to be
// an old copy: see [Options.AllowStale].
//
// A removal that fails with [coord.ErrOutcomeUnknown] never touches a cluster that
// a process has joined or made since.
func (c *Cluster) CloseAndClean(ctx context.Context) error {
	if err := c.Close(); err != nil {
		c.client.Logger().Warn("the closed session may hold up the cleaning", "error", err)
	}
	sessions := recipe.NewSessions(c.client)
	defer sessions.Close()
	session, err := sessions.Get(ctx)
	if err == nil {
		err = c.checkTree(ctx, session)
	}
	if err != nil {
		return fmt.Errorf("remove cluster %q: %w", c.layout.ID(), err)
	}
	return cluster.RemoveCluster(ctx, session, c.bucket, c.layout)
}

// join keeps the cluster from being removed for as long as the session lives.
func (c *Cluster) join(ctx context.Context, session *coord.Session) error {
	if err := c.joining.Lock(ctx); err != nil {
		return err
	}
	defer c.joining.Unlock()
	if c.joined == session {
		return nil
	}
	err := cluster.Join(ctx, session, c.bucket, c.layout)
	if err == nil {
		c.joined = session
	}
	return err
}

// read calls use with a session that has caught up.
func (c *Cluster) read(ctx context.Context, use func(*coord.Session) error) error {
	return c.explain(c.sessions.Do(ctx, func(session *coord.Session) error {
		if err := session.Sync(ctx); err != nil {
			return err
		}
		return use(session)
	}))
}

// explain blames a failure on Close, if that has been called.
func (c *Cluster) explain(err error) error {
	if err != nil && c.open.Err() != nil {
		return ErrClosed
	}
	return err
}

type store = handlestore.Store[[]byte]

// openStore returns a store that holds nothing, and needs no closing, until it
// writes or locks.
func (c *Cluster) openStore(session *coord.Session, at layout.Store, owner string, guards ...coord.Op) (*store, error) {
	return handlestore.New(session, handlestore.Bytes(), handlestore.Config{
		Path: at.Path, Bucket: c.bucket, Prefix: at.Prefix, Guards: guards, Owner: owner,
		AllowStale: c.options.AllowStale, InlineBytes: c.options.InlineBytes,
	})
}

// peek reads an entry without locking it.
func (c *Cluster) peek(ctx context.Context, session *coord.Session, at layout.Store, name string) (handlestore.Entry[[]byte], error) {
	entries, err := c.openStore(session, at, "")
	if err != nil {
		return handlestore.Entry[[]byte]{}, err
	}
	return entries.Peek(ctx, name)
}
