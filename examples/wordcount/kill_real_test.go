//go:build real

package main

import (
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

func TestRealKillsOnZooKeeper(t *testing.T) {
	t.Parallel()
	killLeaders(t, "zk://"+zookeeper.New(t, zookeeper.Options{}).Addr())
}

func TestRealKillsOnEtcd(t *testing.T) {
	t.Parallel()
	addr, err := embedded.StartTest(t).Listen("127.0.0.1:0")
	require.NoError(t, err)
	killLeaders(t, "etcd://"+addr)
}

// killLeaders keeps three processes running, and kills 20 leaders at random moments.
func killLeaders(t *testing.T, server string) {
	const kills = 20
	dir := t.TempDir()
	want := writeText(t, dir, 20_000)
	terms := make(chan term, 1000)
	launch := func(delay string) *process {
		return start(t, dir, terms, "-coord", server+"/kills?session-timeout=1s", "-storage", "blobs", "-delay", delay, "input.txt")
	}

	running := []*process{launch("10ms"), launch("10ms"), launch("10ms")}
	var offsets []int64
	for killed := 0; killed < kills; {
		began := await(t, terms)
		offsets = append(offsets, began.offset)
		// On a busy machine, a session can expire and its process lead a second time.
		if i := slices.Index(running, began.leader); i >= 0 {
			time.Sleep(rand.N(3 * checkpointInterval))
			began.leader.kill(t)
			running[i] = launch("10ms")
			killed++
		}
	}
	for i, p := range running {
		p.kill(t)
		running[i] = launch("0")
	}
	for _, p := range running {
		assert.Equal(t, want, p.output(t))
	}

	t.Log("terms began at bytes", offsets)
	assert.Greater(t, len(slices.Compact(offsets)), 1, "no leader resumed from a checkpoint")
	var files []string
	require.NoError(t, filepath.WalkDir(filepath.Join(dir, "blobs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name()[0] != '.' {
			files = append(files, filepath.Base(filepath.Dir(path)))
		}
		return err
	}))
	assert.Equal(t, []string{"no_job"}, slices.Compact(files), "only the table should be left")
}
