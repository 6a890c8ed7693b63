package embedded

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/coord"
)

func TestURLsForOneDirectoryShareAServer(t *testing.T) {
	ctx, dir := testContext(t), filepath.Join(t.TempDir(), "données 1")
	first, err := coord.Open(ctx, "embedded:///app?dir="+dir)
	require.NoError(t, err)
	second, err := coord.Open(ctx, "embedded:///app?dir="+dir+"/.")
	require.NoError(t, err)
	_, err = Start(ctx, Config{Dir: dir})
	assert.ErrorIs(t, err, ErrInUse)
	assert.ErrorContains(t, err, "this process")

	require.NoError(t, first.Close())
	session, err := second.NewSession(ctx)
	require.NoError(t, err)
	_, err = session.Commit(ctx, coord.Create("/a", []byte("kept")))
	require.NoError(t, err)
	require.NoError(t, second.Close())

	assert.Equal(t, "kept", get(t, start(t, Config{Dir: dir}), "/a"))
}

func TestURLReachesAStartedServerAndLeavesItRunning(t *testing.T) {
	s := start(t, Config{Dir: filepath.Join(t.TempDir(), "a&b=%41@c "), noSync: true})
	put(t, s, "/a", "shared")
	client, err := coord.Open(testContext(t), s.URL("/app"))
	require.NoError(t, err)
	session, err := client.NewSession(testContext(t))
	require.NoError(t, err)
	_, err = session.Get(testContext(t), "/a")
	assert.NoError(t, err)
	require.NoError(t, client.Close())
	assert.Equal(t, "shared", get(t, s, "/a"))
}

func TestBadInput(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for url, want := range map[string]string{
		"embedded:///app":                "embedded:///ROOT?dir=PATH",
		"embedded://app?dir=" + file:     "embedded:///ROOT?dir=PATH",
		"embedded:///app?directory=data": `did you mean "dir"`,
		"embedded:///app?dir=" + file:    "cannot make the directory",
	} {
		_, err := coord.Open(t.Context(), url)
		assert.ErrorContains(t, err, want)
	}
	_, err := Start(t.Context(), Config{})
	assert.ErrorContains(t, err, "needs a data directory")
}

func TestCloseEndsSessionsAndRefusesMore(t *testing.T) {
	ctx, s := testContext(t), StartTest(t)
	session, err := newSession(ctx, s.Driver())
	require.NoError(t, err)
	defer session.Client().Close()
	require.NoError(t, s.Close())
	<-s.Done()

	_, err = session.Get(ctx, "/a")
	assert.ErrorIs(t, err, coord.ErrSessionEnded)
	_, err = session.Client().NewSession(ctx)
	assert.ErrorContains(t, err, "embedded etcd is closed")
	_, err = s.Listen("127.0.0.1:0")
	assert.ErrorContains(t, err, "embedded etcd is closed")
}

func TestDataIsPrivateAndSmall(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s := start(t, Config{Dir: dir})
	put(t, s, "/a", "")
	require.NoError(t, s.Close())
	var size int64
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		if runtime.GOOS != "windows" {
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
		size += info.Size()
		return nil
	}))
	assert.Less(t, size, int64(32<<20))
}

func TestAnOrdinaryRunLogsOnlyAtDebugLevel(t *testing.T) {
	var log bytes.Buffer
	dir, logger := filepath.Join(t.TempDir(), "data"), slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for range 2 {
		require.NoError(t, start(t, Config{Dir: dir, Logger: logger, noSync: true}).Close())
	}
	assert.Contains(t, log.String(), `level=DEBUG msg="etcd: starting an etcd server"`)
	assert.NotRegexp(t, "level=(INFO|WARN|ERROR)", log.String())
}

func TestARunningServerDropsItsHistory(t *testing.T) {
	s := StartTest(t)
	put(t, s, "/a", "")
	use(t, s, func(ctx context.Context, session *coord.Session) {
		var group errgroup.Group
		group.SetLimit(32)
		for range historyRevisions {
			group.Go(func() error {
				_, err := session.Commit(ctx, coord.Set("/a", nil, coord.AnyVersion))
				return err
			})
		}
		require.NoError(t, group.Wait())
	})
	assert.Eventually(t, func() bool {
		oldest, newest := s.revisions()
		return newest-oldest < historyRevisions
	}, generous, 50*time.Millisecond)
}

func TestARestartFreesAStoreFilledWithHistory(t *testing.T) {
	config := Config{Dir: t.TempDir(), noSync: true, quota: 1 << 20}
	s := start(t, config)
	put(t, s, "/a", "")
	use(t, s, func(ctx context.Context, session *coord.Session) {
		var err error
		for err == nil {
			_, err = session.Commit(ctx, coord.Set("/a", make([]byte, 100<<10), coord.AnyVersion))
			s.etcd.Server.Backend().ForceCommit() // The quota counts only what is in the file.
		}
		require.ErrorIs(t, err, coord.ErrTooLarge)
	})
	require.NoError(t, s.Close())

	s = start(t, config)
	put(t, s, "/b", "")
	assert.Len(t, get(t, s, "/a"), 100<<10)
}
