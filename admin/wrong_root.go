package admin

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/fanout"
	"github.com/holdfast/holdfast/internal/flinktree"
	"github.com/holdfast/holdfast/internal/nodetree"
)

// refuseWrongRoot is for a cluster of which only files were found. It looks for
// their nodes where the two usual slips put them: the root lacks its last segment,
// or ends in the cluster-id. No other root can be seen from here at small cost.
func (c *call) refuseWrongRoot(ctx context.Context, id string, found listing) error {
	children, err := c.session.Children(ctx, "/")
	if err != nil && !errors.Is(err, coord.ErrNotFound) && !errors.Is(err, coord.ErrDenied) {
		return err
	}
	var places []string
	for _, child := range children {
		places = append(places, "/"+child+"/"+id)
	}
	if strings.HasSuffix(c.root(), "/"+id) {
		places = append(places, "/")
	}
	return fanout.First(fanout.Each(len(places), func(i int) error {
		top, err := nodetree.Read(ctx, c.session, places[i], func() {})
		if err != nil || top == nil {
			return err
		}
		if owns, err := c.pointsTo(ctx, top, id, found); err != nil || !owns {
			return err
		}
		node := path.Join(c.root(), top.Path)
		return refuse("it has no nodes below the root %q, but those at %q point to its files: the root should be %q",
			c.root(), node, path.Join("/", strings.TrimSuffix(node, "/"+id)))
	}))
}

// pointsTo tells whether top, if taken for the cluster id, accounts for any of the files.
func (c *call) pointsTo(ctx context.Context, top *nodetree.Node, id string, found listing) (bool, error) {
	// The data of the root cannot be read, so Holdfast's mark may not show.
	if s, err := newHoldfastSurvey(c, id, top, found); err == nil {
		if isForeign := s.isForeign(); slices.ContainsFunc(s.files, func(f file) bool { return !isForeign(f) }) {
			return true, nil
		}
	}
	s, err := newFlinkSurvey(ctx, c, id, flinktree.Parse(top, isHoldfastCluster), found)
	return err == nil && slices.ContainsFunc(found.files, func(f file) bool { return s.named[f.path] }), err
}
