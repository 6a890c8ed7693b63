package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	_ "github.com/holdfast/holdfast/coord/zk"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/handlestore"
)

type store = handlestore.Store[[]byte]

// ours does what FlinkPeer.java does, step for step, with packages handlestore and ha.
type ours struct{ options blob.DirOptions }

// trial is one sample in progress. After a failure its steps do nothing.
type trial struct {
	ctx      context.Context
	client   *coord.Client
	config   handlestore.Config
	payload  []byte
	endBatch func(batch) bool
	err      error
}

func (o ours) sample(ctx context.Context, w work, endBatch func(batch) bool) error {
	client, err := coord.Open(ctx, "zk://"+w.addr+"/holdfast?session-timeout=60s")
	if err != nil {
		return err
	}
	defer client.Close()
	bucket, err := blob.OpenDir(w.dir, o.options)
	if err != nil {
		return err
	}
	defer bucket.Close()

	t := &trial{ctx: ctx, client: client, payload: make([]byte, payloadBytes), endBatch: endBatch}
	_, _ = rand.Read(t.payload) // It never fails.
	// As long as Flink's, since path lengths weigh on the server.
	t.config = handlestore.Config{Path: "/bench-" + rand.Text() + "-012345", Bucket: bucket}
	t.withStore(func(owner *store) {
		t.run(owner, w.entries)
		t.addInline(w.entries)
		t.checkpoint(w.entries)
		t.err = cmp.Or(t.err, owner.Destroy(ctx))
	})
	return t.err
}

func (t *trial) run(owner *store, n int) {
	ctx, payload, versions := t.ctx, t.payload, make([]handlestore.Version, n)
	t.time("AddAndLock", n, func(i int) (err error) {
		versions[i], err = owner.AddAndLock(ctx, name(i), payload)
		return err
	})
	t.withStore(func(reader *store) {
		t.time("GetAndLock", n, func(i int) error {
			_, err := reader.GetAndLock(ctx, name(i))
			return err
		})
	})
	t.time("Replace", n, func(i int) (err error) {
		versions[i], err = owner.Replace(ctx, name(i), versions[i], payload)
		return err
	})
	t.time("Exists", n, func(i int) error {
		version, _, err := owner.Exists(ctx, name(i))
		return expect(version == versions[i], err)
	})
	t.withStore(func(fresh *store) {
		t.time("GetAllAndLock", 1, func(int) error {
			all, err := fresh.GetAllAndLock(ctx)
			return expect(len(all) == n, err)
		})
		t.time("ReleaseAll", 1, func(int) error { return fresh.ReleaseAll(ctx) })
	})
	t.withStore(func(fresh *store) {
		t.time("GetAllAndLockRetrieve", 1, func(int) error {
			all, err := fresh.GetAllAndLock(ctx)
			if err != nil {
				return err
			}
			values, err := handlestore.Values(ctx, all)
			return expect(len(values) == n && !slices.ContainsFunc(values, func(v []byte) bool { return !bytes.Equal(v, payload) }), err)
		})
	})
	t.time("CheckpointCycle", n, func(i int) error {
		if _, err := owner.AddAndLock(ctx, name(n+i), payload); err != nil {
			return err
		}
		return expect(owner.ReleaseAndTryRemove(ctx, name(i)))
	})
	t.time("ReleaseAndTryRemove", n, func(i int) error { return expect(owner.ReleaseAndTryRemove(ctx, name(n+i))) })
}

func (t *trial) addInline(n int) {
	t.config.InlineBytes = payloadBytes
	t.withStore(func(s *store) {
		t.time("AddInline", n, func(i int) error {
			_, err := s.AddAndLock(t.ctx, name(i), t.payload)
			return err
		})
	})
}

func (t *trial) checkpoint(n int) {
	const keep = 2
	// As long as Flink's root.
	cluster, err := ha.Open(t.ctx, t.client, t.config.Bucket, "bench-"+strings.ToLower(rand.Text()), ha.Options{KeepCheckpoints: keep})
	if err != nil {
		t.err = cmp.Or(t.err, err)
		return
	}
	run := func(ctx context.Context, job *ha.JobLeader) error {
		take := func(int) error {
			id, err := job.NextCheckpointID(ctx)
			if err != nil {
				return err
			}
			return job.Checkpoints.Add(ctx, id, t.payload)
		}
		for i := range keep {
			t.err = cmp.Or(t.err, take(i))
		}
		t.time("Checkpoint", n, take)
		ids, err := job.Checkpoints.Recover(ctx)
		return expect(len(ids) == keep, err)
	}
	err = cluster.Dispatcher().Lead(t.ctx, "bench", func(ctx context.Context, d *ha.DispatcherLeader) error {
		if err := d.Graphs.Put(ctx, "job", nil); err != nil {
			return err
		}
		return cluster.Job("job").Lead(ctx, "bench", run)
	})
	t.err = cmp.Or(t.err, err, cluster.CloseAndClean(t.ctx))
}

// withStore gives use a store on a new session, which has made one read and no commit.
func (t *trial) withStore(use func(*store)) {
	session, err := t.client.NewSession(t.ctx)
	if err != nil {
		t.err = cmp.Or(t.err, err)
		return
	}
	s, err := handlestore.New(session, handlestore.Bytes(), t.config)
	if err == nil {
		_, _, err = s.Exists(t.ctx, "probe")
	}
	if err == nil {
		use(s)
	}
	// Closing the session drops the locks, as it does for Flink.
	t.err = cmp.Or(t.err, err, session.Close())
}

func (t *trial) time(operation string, calls int, step func(i int) error) {
	for first := 0; first < calls && t.err == nil; first += callsPerTurn {
		end, start := min(first+callsPerTurn, calls), time.Now()
		for i := first; i < end; i++ {
			if err := step(i); err != nil {
				t.err = fmt.Errorf("%s: %w", operation, err)
				return
			}
		}
		if !t.endBatch(batch{operation, end - first, time.Since(start)}) {
			t.err = errCalledOff
		}
	}
}

func name(i int) string { return "entry-" + strconv.Itoa(i) }

func expect(ok bool, err error) error {
	if err == nil && !ok {
		return errors.New("the store gave an unexpected answer")
	}
	return err
}
