package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/internal/cluster"
	"github.com/holdfast/holdfast/layout"
)

// values is the handle store behind put, get, ls, rm and hold.
type values struct {
	*handlestore.Store[[]byte]
	*connection
	cluster layout.Cluster
}

// withValues leaves the release of the store's locks to the end of the session,
// which is one request and does not wait long for a server that has gone.
func (a *app) withValues(ctx context.Context, s settings, intent intent, work func(values) error) error {
	cluster, err := layout.New(s.ClusterID)
	if err != nil {
		return asUsage(err)
	}
	return a.connected(ctx, s, intent, func(c *connection) error {
		host, _ := os.Hostname() // It is only a label.
		store, err := handlestore.New(c.session, handlestore.Bytes(), handlestore.Config{
			Path:        cluster.State().Path,
			Bucket:      c.Bucket,
			Prefix:      cluster.State().Prefix,
			Owner:       fmt.Sprintf("pid %d on %s", os.Getpid(), host),
			InlineBytes: s.inlineBytes,
		})
		if err != nil {
			return err
		}
		return work(values{store, c, cluster})
	})
}

// join comes before the first write. It keeps clean away until the command ends.
func (v values) join(ctx context.Context) error {
	return cluster.Join(ctx, v.session, v.Bucket, v.cluster)
}

// hasNode tells whether there is an entry in any state, so that a misspelt name or
// cluster-id does not make a cluster by joining it.
func (v values) hasNode(ctx context.Context, name string) (bool, error) {
	_, err := v.session.Get(ctx, v.cluster.State().Path+"/"+name)
	if errors.Is(err, coord.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// settingsFor checks the names that a command was given, and reads the settings.
func (a *app) settingsFor(names ...string) (settings, error) {
	for _, name := range names {
		if withoutPassword(name) != strings.TrimSpace(name) && strings.Contains(name, "://") {
			return settings{}, usagef("%s is a URL, not a name: did you leave out --coord?", withoutPassword(name))
		}
		if err := handlestore.CheckName(name); err != nil {
			return settings{}, asUsage(err)
		}
	}
	return a.settings()
}

// storedElsewhere tells whether there is an entry whose value the storage lacks.
func (v values) storedElsewhere(ctx context.Context, name string) bool {
	entry, err := v.Peek(ctx, name)
	if err != nil {
		return false
	}
	// Unlike the bucket, the entry can tell a missing value from one just replaced.
	r, err := entry.Open(ctx)
	if err == nil {
		_ = r.Close() // Nothing was read.
	}
	return errors.Is(err, handlestore.ErrCorrupt)
}

// refuseStale comes before a write to an entry that lacks its value. On an old copy
// of the tree, such entries are all that keeps gc from the current values.
func (v values) refuseStale(ctx context.Context) error {
	if _, err := v.PlanCollect(ctx); errors.Is(err, handlestore.ErrStale) {
		return fmt.Errorf("refused: %w", err)
	}
	return nil // The write reports any other error.
}

func (v values) errNoEntry(name string) error {
	return fmt.Errorf("there is no entry %q in cluster %q", name, v.settings.ClusterID)
}

// explain words a failure to read or lock an entry.
func (v values) explain(name string, err error) error {
	switch {
	case errors.Is(err, coord.ErrNotFound):
		return v.errNoEntry(name)
	case errors.Is(err, errors.ErrUnsupported):
		return err // It matches ErrCorrupt too, but names its own remedy.
	case errors.Is(err, handlestore.ErrCorrupt) && v.settings.storageIsSuspect():
		return fmt.Errorf("%w (--storage is not set, so it was sought in %s below the current directory)", err, defaultStorage)
	}
	return err
}

// completeName offers the stored names, and nothing if they are slow to come.
func (a *app) completeName(command *cobra.Command, args []string, prefix string) (matches []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 && !strings.HasSuffix(command.Use, "...") {
		if strings.HasSuffix(command.Use, "[FILE]") && len(args) == 1 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(command.Context(), timeout)
	defer cancel()
	if s, err := a.settings(); err == nil {
		_ = a.withValues(ctx, s, useExisting, func(v values) error {
			names, err := v.Names(ctx)
			for _, name := range names {
				if strings.HasPrefix(name, prefix) {
					matches = append(matches, name)
				}
			}
			return err
		})
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}

// transferred is the JSON of put and get.
type transferred struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}
