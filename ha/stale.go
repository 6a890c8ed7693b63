package ha

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/async"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/internal/cluster/stale"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

var errOrphansKept = errors.New(`beside inline values, a leader cannot tell a crash's orphans from a newer tree's files; "holdfast gc" deletes them`)

// treeCheck remembers that a session has found no proof that the tree is an old copy.
type treeCheck struct {
	mu      async.Mutex
	session *coord.Session
	result  error // nil, or inconclusive
}

// checkTree is [cluster.CheckCurrent]. That reads the whole cluster, so a session
// repeats it only while it fails.
func (c *Cluster) checkTree(ctx context.Context, session *coord.Session) error {
	if c.options.AllowStale {
		return nil
	}
	t := &c.treeCheck
	if err := t.mu.Lock(ctx); err != nil {
		return err
	}
	defer t.mu.Unlock()
	if t.session != session {
		err := cluster.CheckCurrent(ctx, session, c.bucket, c.layout)
		if err != nil && !stale.IsInconclusive(err) {
			return err
		}
		t.session, t.result = session, err
	}
	return t.result
}

// checkJob comes before the deletion of a job's files that this term did not write.
// The job's own stores are read each time, since an original may move on at any time.
func (l *leadership) checkJob(ctx context.Context, job layout.Job) error {
	c := l.cluster
	if err := c.checkTree(ctx, l.session); c.options.AllowStale || err != nil && !stale.IsInconclusive(err) {
		return err
	}
	return cluster.CheckJobCurrent(ctx, l.session, c.bucket, job)
}

// collectSoon deletes, in the background, what crashed leaders left in a store. On an
// old copy an orphan is a newer value, and perhaps only other stores show it.
func (l *leadership) collectSoon(s *store) {
	l.newRetriedTask("collect what earlier leaders left", func(ctx context.Context) error {
		found, err := s.PlanCollect(ctx)
		if err == nil && len(found.Orphans) > 0 {
			err = l.checkOrphans(ctx, s)
		}
		if err == nil && len(found.Orphans)+len(found.Marked) > 0 {
			_, err = s.Collect(ctx)
		}
		passing := failure.Ignore(err, errOrphansKept, handlestore.ErrStale, handlestore.ErrCorrupt)
		if err != nil && passing == nil {
			l.warn("could not collect what earlier leaders left", err)
		}
		return passing
	}).schedule()
}

// checkOrphans fails unless the store's orphans can be taken for what crashes left. Inline
// entries miss no file, so a copy that has them may show no sign. That is left to a person.
func (l *leadership) checkOrphans(ctx context.Context, s *store) error {
	c := l.cluster
	if err := c.checkTree(ctx, l.session); err != nil || c.options.AllowStale {
		return err
	}
	if c.options.InlineBytes > 0 {
		return errOrphansKept
	}
	entries, err := s.List(ctx)
	if slices.ContainsFunc(entries, func(e handlestore.Entry[[]byte]) bool { return e.Err == nil && e.Key == "" }) {
		return errOrphansKept
	}
	return err
}
