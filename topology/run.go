package topology

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/backoff"
)

// Run joins a cluster, takes a task or stands by for one, and calls work with a
// context that ends when the claim is lost. After a loss it drops work's result
// and starts over on a new session, where it may get another task. Otherwise it
// leaves the cluster and returns work's result. It also returns when ctx ends.
//
// It outlasts unreachable servers. If a node has the same id, as after a crash,
// it waits for that one to go.
func Run(ctx context.Context, client *coord.Client, clusterID string, identity Identity, work func(context.Context, *Claim) error) error {
	if client == nil || work == nil {
		return fmt.Errorf("%w call: Run needs a client and a function", coord.ErrInvalid)
	}
	var pause backoff.Backoff
	for {
		session, err := client.NewSession(ctx)
		again := errors.Is(err, coord.ErrUnreachable)
		if err == nil {
			again, err = runOnce(ctx, session, clusterID, identity, work)
			_ = session.Close() // If the server is not told, the session expires.
		}
		if !again {
			return err
		}
		client.Logger().Warn("rejoining the cluster", "node", identity.ID, "reason", err)
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

func runOnce(ctx context.Context, session *coord.Session, clusterID string, identity Identity, work func(context.Context, *Claim) error) (again bool, _ error) {
	t, err := New(session, clusterID)
	if err != nil {
		return false, err
	}
	node, err := t.joinWhenFree(ctx, identity)
	if err != nil {
		return errors.Is(err, coord.ErrSessionEnded), err
	}
	defer func() {
		// Closing the session frees the task in one step, even if the server is slow.
		_ = session.Close()
		_ = node.Close()
	}()
	claim, err := node.Claim(ctx)
	if err != nil {
		return errors.Is(err, coord.ErrSessionEnded), err
	}

	workCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(claim.life, func() { cancel(context.Cause(claim.life)) })()
	err = work(workCtx, claim)
	loss := context.Cause(claim.life)
	if loss == nil && err != nil {
		// Work can run into the loss before the claim's watch does.
		_, loss = session.Commit(ctx, claim.Guard())
	}
	if ctx.Err() == nil && (errors.Is(loss, coord.ErrFenced) || errors.Is(loss, coord.ErrSessionEnded)) {
		return true, loss
	}
	return false, err
}

func (t *Topology) joinWhenFree(ctx context.Context, identity Identity) (*Node, error) {
	for {
		node, err := t.Join(ctx, identity)
		if !errors.Is(err, coord.ErrExists) {
			return node, err
		}
		t.session.Client().Logger().Warn("waiting for another node with this id to go", "node", identity.ID)
		path, _ := t.layout.Node(identity.ID) // Join has checked the id.
		for namesake, err := range t.session.Watch(ctx, path) {
			if err != nil {
				return nil, err
			}
			if !namesake.Exists {
				break
			}
		}
	}
}
