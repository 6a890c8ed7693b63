//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s site) start(args ...string) *process {
	s.t.Helper()
	return start(s.t, s.t.TempDir(), append(args, s.flags...)...)
}

// embeddedIn is a shell on the data that a process in dir uses by default.
func embeddedIn(t *testing.T, dir string) shell {
	return shell{t, []string{
		"--coord", "embedded:///" + longTimeouts + "&dir=" + filepath.Join(dir, defaultEtcdDir),
		"--storage", filepath.Join(dir, defaultStorage),
	}}
}

func TestCtrlCInAPutKeepsTheOldValue(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.put("notes", "old")
	before := filesIn(t, s.storage)

	p := s.start("put", "notes")
	p.feed()
	assert.Equal(t, outcome{status: exitFailed, stderr: "holdfast: interrupted\n"}, p.signal(os.Interrupt))
	assert.Empty(t, s.server.Sessions())
	assert.Equal(t, before, filesIn(t, s.storage))
	assert.Equal(t, "old", s.ok("get", "notes"))
}

func TestAGetWhoseReaderStopsEndsCleanly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.put("lines", strings.Repeat("line\n", 1<<18))

	closed := s.start("get", "lines")
	closed.line()
	require.NoError(t, closed.pipe.Close())
	assert.Equal(t, outcome{status: exitFailed}, closed.wait())
	assert.Empty(t, s.server.Sessions())

	stuck := s.start("get", "lines")
	stuck.line()
	assert.Equal(t, outcome{status: exitFailed, stderr: "holdfast: interrupted\n"}, stuck.signal(os.Interrupt))
	assert.Empty(t, s.server.Sessions())
}

func TestHoldFailsWhenItsLockIsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.put("notes", "old")
	holder := s.start("hold", "notes")
	holder.line()
	require.NoError(t, s.server.Expire(s.server.Sessions()[0].ID))
	o := holder.wait()
	assert.Equal(t, exitFailed, o.status)
	assert.Contains(t, o.stderr, `the lock on "notes" is lost`)
}

func TestEmbeddedEtcdAfterAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh := embeddedIn(t, dir)
	sh.put("notes", "old")

	writer := start(t, dir, "put", "notes")
	writer.feed()
	writer.signal(syscall.SIGKILL)
	assert.Equal(t, "old", sh.ok("get", "notes"))

	holder := start(t, dir, append(sh.flags, "hold", "notes")...)
	assert.Equal(t, `holding "notes" until Ctrl-C`, holder.line())
	sh.fails(exitFailed, `in use by another process: to share it, run "holdfast serve etcd"`, "rm", "notes")
	holder.signal(syscall.SIGKILL)
	sh.ok("rm", "notes") // The dead holder's session had a minute to go.
}

func TestSecondCommandWaitsForEmbeddedEtcd(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh := embeddedIn(t, dir)
	sh.put("notes", "value")
	holder := start(t, dir, append(sh.flags, "hold", "notes")...)
	holder.line()

	var stdout strings.Builder
	kill := sync.OnceFunc(func() { holder.signal(syscall.SIGKILL) })
	stderr := onWrite(func(text string) {
		if strings.Contains(text, "waiting for embedded etcd") {
			kill()
		}
	})
	assert.Equal(t, exitDone, Run(t.Context(), append(sh.flags, "get", "notes", "--verbose"), nil, &stdout, stderr))
	assert.Equal(t, "value", stdout.String())
}

type onWrite func(text string)

func (f onWrite) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func TestServeEtcdSharesTheDefaultData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	embeddedIn(t, dir).put("notes", "shared")
	url := start(t, dir, "serve", "etcd", "--listen", "0").line()
	assert.Regexp(t, `^etcd://127\.0\.0\.1:\d+$`, url)
	assert.Equal(t, "shared", shell{t: t}.ok("get", "notes", "--coord", url+longTimeouts, "--storage", filepath.Join(dir, defaultStorage)))
}

func TestServeEtcdFindsADirectoryBelowHome(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	embeddedIn(t, home).put("notes", "shared")
	url := startProgram(t, t.TempDir(), "env", "HOME="+home, "holdfast", "serve", "etcd", "--listen", "0", "--coord", "embedded:///?dir=~/"+defaultEtcdDir).line()
	assert.Equal(t, "shared", shell{t: t}.ok("get", "notes", "--coord", url+longTimeouts, "--storage", filepath.Join(home, defaultStorage)))
}

// withFileLimit runs the command where no file can grow past a few kilobytes.
func withFileLimit(t *testing.T, dir string, args ...string) outcome {
	return startProgram(t, dir, "sh", append([]string{"-c", `ulimit -f 16 && exec holdfast "$@"`, "sh"}, args...)...).wait()
}

func TestAFailedWriteKeepsTheOldValue(t *testing.T) {
	t.Parallel()
	dir, big := t.TempDir(), strings.Repeat("x", 1<<20)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "big"), []byte(big), 0o600))
	s := newSite(t)

	// On the default, it is etcd's own write that fails first.
	for _, sh := range []shell{s.shell, embeddedIn(t, dir)} {
		sh.put("notes", "old")
		o := withFileLimit(t, dir, append(sh.flags, "put", "notes", "big")...)
		assert.Equal(t, exitFailed, o.status)
		assert.Regexp(t, `^holdfast: .*file too large.*\n$`, o.stderr)
		assert.Equal(t, "old", sh.ok("get", "notes"))
	}
	assert.Len(t, filesIn(t, s.storage), 1)

	s.put("big", big)
	out := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(out, "copy"), []byte("old"), 0o600))
	assert.Equal(t, exitFailed, withFileLimit(t, out, append(s.flags, "get", "big", "copy")...).status)
	assert.Equal(t, map[string]string{"copy": "old"}, filesIn(t, out))
}
