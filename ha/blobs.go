package ha

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/recipe"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// NoJob stands for a job's id, for a blob that outlives every job.
const NoJob = ""

// BlobKey names a blob by its content. It is the SHA-256 in hexadecimal, after the
// job's id and a slash if the blob belongs to a job. It can be stored and sent.
type BlobKey string

func newBlobKey(job, digest string) BlobKey {
	if job == NoJob {
		return BlobKey(digest)
	}
	return BlobKey(job + "/" + digest)
}

func (k BlobKey) split() (job, digest string, _ error) {
	slash := strings.LastIndexByte(string(k), '/')
	job, digest = string(k[:max(slash, 0)]), string(k[slash+1:])
	if slash == 0 || len(digest) != 2*sha256.Size || strings.Trim(digest, "0123456789abcdef") != "" {
		return "", "", fmt.Errorf("%w blob key %.200q: it is not one that PutBlob returns", coord.ErrInvalid, k)
	}
	return job, digest, nil
}

// locateBlob returns the store and the entry that a key names.
func (c *Cluster) locateBlob(key BlobKey) (_ layout.Store, digest string, _ error) {
	id, digest, err := key.split()
	if err != nil || id == NoJob {
		return c.layout.Blobs(), digest, err
	}
	job, err := c.layout.Job(id)
	return job.Blobs(), digest, err
}

// OpenBlob streams a blob, or fails with [coord.ErrNotFound]. Any process can call
// it. Damage may show only at the end, so trust nothing until the reader has returned
// [io.EOF]. The context covers the reading.
func (c *Cluster) OpenBlob(ctx context.Context, key BlobKey) (content io.ReadCloser, err error) {
	defer describe(&err, "open blob")
	at, digest, err := c.locateBlob(key)
	if err != nil {
		return nil, err
	}
	err = c.read(ctx, func(session *coord.Session) error {
		for {
			entry, err := c.peek(ctx, session, at, digest)
			if err != nil {
				return err
			}
			if content, err = entry.Open(ctx); !errors.Is(err, handlestore.ErrReplaced) {
				return err
			}
		}
	})
	return content, err
}

// PutBlob stores content, such as a job's code, and returns its key. A job's blobs
// can be put before its graph, and go when it is finished. Those for [NoJob] stay
// until they are deleted.
//
// Equal content is stored once for each job. To find its key, content is read twice,
// so a large one that cannot seek is first copied to a temporary file.
func (d *DispatcherLeader) PutBlob(ctx context.Context, job string, content io.Reader) (key BlobKey, err error) {
	defer describe(&err, "put blob")
	if job == NoJob {
		return d.leader.putBlob(ctx, job, d.leader.cluster.layout.Blobs(), content)
	}
	err = d.addTo(ctx, job, func(paths layout.Job) (err error) {
		key, err = d.leader.putBlob(ctx, job, paths.Blobs(), content)
		return err
	})
	return key, err
}

// DeleteBlob deletes any blob. An absent one is no error.
//
// A deletion that fails with [coord.ErrOutcomeUnknown] never undoes a later PutBlob.
func (d *DispatcherLeader) DeleteBlob(ctx context.Context, key BlobKey) (err error) {
	defer describe(&err, "delete blob")
	return d.leader.deleteBlob(ctx, key)
}

// PutBlob stores a blob of this job, as [DispatcherLeader.PutBlob] does.
func (j *JobLeader) PutBlob(ctx context.Context, content io.Reader) (_ BlobKey, err error) {
	defer describe(&err, "put blob")
	return j.leader.putBlob(ctx, j.ID, j.layout.Blobs(), content)
}

// DeleteBlob deletes a blob of this job, as [DispatcherLeader.DeleteBlob] does.
func (j *JobLeader) DeleteBlob(ctx context.Context, key BlobKey) (err error) {
	defer describe(&err, "delete blob")
	if job, _, err := key.split(); err == nil && job != j.ID {
		return fmt.Errorf("%w blob key %.200q: it does not belong to job %q", coord.ErrInvalid, key, j.ID)
	}
	return j.leader.deleteBlob(ctx, key)
}

func (l *leadership) putBlob(ctx context.Context, job string, at layout.Store, content io.Reader) (BlobKey, error) {
	if content == nil {
		return "", fmt.Errorf("%w reader: it is nil", coord.ErrInvalid)
	}
	hashed, err := hashContent(ctx, content)
	if err != nil {
		return "", fmt.Errorf("read the content: %w", err)
	}
	defer hashed.close()
	key := newBlobKey(job, hashed.digest)
	err = l.withBlob(ctx, at, key, l.cluster.blobLocks.RLock, func(blobs *store) error {
		switch stored, err := l.hasBlob(ctx, blobs, hashed); {
		case err != nil:
			return err
		case stored:
			return l.raiseVersion(ctx, format.Store(at.Path), hashed.digest)
		}
		_, err := blobs.PutAndLockFrom(ctx, hashed.digest, hashed)
		return err
	})
	if err != nil {
		return "", err
	}
	return key, nil
}

// hasBlob also looks for the file, so that putting a blob again mends a lost one.
func (l *leadership) hasBlob(ctx context.Context, blobs *store, content *hashedContent) (bool, error) {
	entry, err := blobs.GetAndLock(ctx, content.digest)
	if err != nil || entry.Key == "" {
		return err == nil, failure.IgnoreNotFound(err)
	}
	file, err := l.cluster.bucket.Stat(ctx, entry.Key)
	if errors.Is(err, blob.ErrNotFound) {
		return false, nil
	}
	return err == nil && file.Size == content.size, err
}

// raiseVersion writes a locked entry's handle again, so that the late mark of a
// deletion that began before this put is refused.
func (l *leadership) raiseVersion(ctx context.Context, at format.Store, name string) error {
	node, err := l.session.Get(ctx, at.Entry(name))
	if err != nil {
		return err
	}
	handle, err := format.Decode[format.Handle](node.Data)
	if err != nil {
		return err
	}
	err = l.commit(ctx, coord.Check(at.Tag(name, handle.Tag), coord.AnyVersion), coord.Set(at.Entry(name), node.Data, node.Version))
	return failure.Ignore(err, coord.ErrBadVersion) // Another put has raised it.
}

func (l *leadership) deleteBlob(ctx context.Context, key BlobKey) error {
	at, digest, err := l.cluster.locateBlob(key)
	if err != nil {
		return err
	}
	return l.withBlob(ctx, at, key, l.cluster.blobLocks.Lock, func(blobs *store) error {
		return cluster.RemoveEntry(ctx, l.session, blobs, digest)
	})
}

// withBlob lends a guarded store for one call on a blob. The blob stays locked in
// this process until the store has released its entry.
func (l *leadership) withBlob(ctx context.Context, at layout.Store, key BlobKey, lock lockFunc[BlobKey], use func(*store) error) error {
	blobs, err := l.open(at)
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, key)
	if err != nil {
		return err
	}
	defer recipe.Cleanup(ctx, func() { l.release(blobs); unlock() })
	return use(blobs)
}
