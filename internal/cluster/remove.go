package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/format"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/recipe/failure"
	"github.com/holdfast/holdfast/layout"
)

// RemoveCluster removes a cluster's pointers, then the files that its stores
// wrote, then the rest of its nodes. It fails with [ErrInUse] while the cluster
// has a member. An absent cluster is no error, and a failed removal can be repeated.
func RemoveCluster(ctx context.Context, s *coord.Session, bucket blob.Bucket, c layout.Cluster) error {
	if err := removeCluster(ctx, s, bucket, c); err != nil {
		return fmt.Errorf("remove cluster %q: %w", c.ID(), err)
	}
	return nil
}

func removeCluster(ctx context.Context, s *coord.Session, bucket blob.Bucket, c layout.Cluster) error {
	for {
		seen, joins, err := inspectIdle(ctx, s, c)
		switch {
		case err != nil || seen.state == Absent:
			return err
		case seen.state == Removing:
			return finishRemoval(ctx, s, bucket, c, seen.removal)
		}
		mark := format.NewCluster()
		mark.Removal = randid.New()
		err = whileIdle(ctx, s, c, joins, func(stillIdle []coord.Op) error {
			_, err := s.Commit(ctx, append(stillIdle,
				coord.Delete(c.Members(), joins),
				coord.Set(c.Path(), format.Encode(mark), seen.node.Version),
				coord.Create(c.Removal(), nil),
				coord.Create(c.Removal()+"/"+mark.Removal, nil))...)
			return err
		})
		switch {
		case err == nil:
			return finishRemoval(ctx, s, bucket, c, mark.Removal)
		case errors.Is(err, coord.ErrExists), !failure.IsRace(err) && !errors.Is(err, coord.ErrNotEmpty):
			return err
		}
	}
}

// whileIdle gives begin the checks that fail once anyone has joined, even if they
// have left again. The members node's version alone would also match a cluster that
// was made anew, so they include a uniquely named node, which goes with this one.
func whileIdle(ctx context.Context, s *coord.Session, c layout.Cluster, joins coord.Version, begin func(stillIdle []coord.Op) error) error {
	remover, nobodyJoined := c.Path()+"/"+format.RemoverPrefix+randid.New(), coord.Check(c.Members(), joins)
	_, err := s.Commit(ctx, nobodyJoined, coord.CreateEphemeral(remover, nil))
	if err == nil {
		err = begin([]coord.Op{nobodyJoined, coord.Check(remover, coord.AnyVersion)})
	}
	if ctx.Err() == nil {
		// If this fails, the node goes with the session or the cluster.
		_, _ = s.Commit(ctx, coord.Delete(remover, coord.AnyVersion))
	}
	return err
}

// inspectIdle looks without lag, and refuses a cluster that is foreign or in use.
// For one that is present, it returns the members node's version, which each join raises.
func inspectIdle(ctx context.Context, s *coord.Session, c layout.Cluster) (_ observation, joins coord.Version, _ error) {
	if err := s.Sync(ctx); err != nil {
		return observation{}, 0, err
	}
	for {
		seen, err := inspect(ctx, s, c)
		if err == nil && seen.state == Foreign {
			err = ErrForeign
		}
		if err != nil || seen.state != Present {
			return seen, 0, err
		}
		members, err := s.Get(ctx, c.Members())
		switch {
		case err == nil && members.Children > 0:
			return seen, 0, fmt.Errorf("%w: %d sessions have joined the cluster and not ended", ErrInUse, members.Children)
		case err == nil:
			return seen, members.Version, nil
		case errors.Is(err, coord.ErrNotFound):
			err = establish(ctx, s, c, seen.node)
		}
		if err != nil {
			return seen, 0, err
		}
	}
}

func finishRemoval(ctx context.Context, s *coord.Session, bucket blob.Bucket, c layout.Cluster, id string) error {
	guard := c.Removal() + "/" + id
	err := sweepCluster(ctx, sweeper{session: s, bucket: bucket, guards: []coord.Op{coord.Guard(guard)}}, c)
	if err == nil {
		end := []coord.Op{coord.Guard(guard), coord.Delete(guard, coord.AnyVersion), coord.Delete(c.Removal(), coord.AnyVersion)}
		_, err = s.Commit(ctx, append(end, coord.Delete(c.Path(), coord.AnyVersion))...)
		if errors.Is(err, coord.ErrNotEmpty) {
			// Someone else's nodes lie here. They stay, in a cluster that is empty.
			_, err = s.Commit(ctx, append(end,
				coord.Set(c.Path(), format.Encode(format.NewCluster()), coord.AnyVersion),
				coord.Create(c.Members(), nil))...)
		}
	}
	if !errors.Is(err, coord.ErrFenced) {
		return err
	}
	// Another remover was first, unless the guard's node was deleted by hand.
	seen, err := inspect(ctx, s, c)
	if err == nil && seen.removal == id {
		return errGuardMissing(guard)
	}
	return err
}

func sweepCluster(ctx context.Context, w sweeper, c layout.Cluster) error {
	jobs, err := jobsWithNode(ctx, w.session, c)
	if err != nil {
		return err
	}
	if err := w.destroy(ctx, append(c.Stores(), storesOf(jobs)...)); err != nil {
		return err
	}
	present, err := childPaths(ctx, w.session, c.Path())
	if err != nil {
		return err
	}
	ours := c.Children()
	return w.deleteTrees(ctx, slices.DeleteFunc(present, func(path string) bool {
		return path == c.Removal() || !slices.Contains(ours, path) && !format.IsRemover(strings.TrimPrefix(path, c.Path()+"/"))
	}))
}
