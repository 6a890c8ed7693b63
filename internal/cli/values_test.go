package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/internal/testenv/s3server"
)

// filesIn maps the files below dir to their content.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}

// valueFile returns the path of the one value that has been put.
func (s site) valueFile() string {
	s.t.Helper()
	files, err := filepath.Glob(filepath.Join(s.storage, "default", "state", "*"))
	require.NoError(s.t, err)
	require.Len(s.t, files, 1)
	return files[0]
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAPutThatIsOvertakenStillStoresItsInput(t *testing.T) {
	s := newSite(t)
	for _, rival := range [][]string{{"put", "notes"}, {"put", "notes"}, {"rm", "notes"}} {
		overtake := readerFunc(func([]byte) (int, error) {
			assert.Equal(t, outcome{}, s.run(rival...))
			return 0, io.EOF
		})
		require.Equal(t, outcome{}, s.runWith(io.MultiReader(strings.NewReader("slow "), overtake, strings.NewReader("value")), "put", "notes"))
		assert.Equal(t, "slow value", s.ok("get", "notes"))
		assert.Len(t, filesIn(t, s.storage), 1)
	}
}

func TestGetsAmongPutsSeeWholeValues(t *testing.T) {
	s := newSite(t)
	s.put("notes", "value 0")
	var racers sync.WaitGroup
	for i := range 6 {
		racers.Go(func() {
			assert.Equal(t, outcome{}, s.runWith(strings.NewReader(fmt.Sprint("value ", i)), "put", "notes"))
		})
		racers.Go(func() { assert.Regexp(t, `^value \d$`, s.run("get", "notes").stdout) })
	}
	racers.Wait()
	assert.Len(t, filesIn(t, s.storage), 1)
}

func TestAFailedInputKeepsTheOldValue(t *testing.T) {
	s := newSite(t)
	s.put("notes", "old")
	o := s.runWith(io.MultiReader(strings.NewReader("new"), iotest.ErrReader(errors.New("bad sector"))), "put", "notes")
	assert.Equal(t, exitFailed, o.status)
	assert.Contains(t, o.stderr, "bad sector")
	s.fails(exitFailed, "is a directory", "put", "notes", s.storage)
	s.fails(exitFailed, "absent.txt", "put", "notes", "absent.txt")
	assert.Equal(t, "old", s.ok("get", "notes"))
}

func TestADamagedValueNeverLooksWhole(t *testing.T) {
	s := newSite(t)
	value := strings.Repeat("x", 1<<20)
	s.put("notes", value)
	writeFile(t, s.valueFile(), "y"+value[1:])

	o := s.fails(exitFailed, "fails its checksum; discard the", "get", "notes")
	assert.Less(t, len(o.stdout), len(value))
	dir := t.TempDir()
	s.fails(exitFailed, "fails its checksum", "get", "notes", writeFile(t, filepath.Join(dir, "copy"), "old"))
	assert.Equal(t, map[string]string{"copy": "old"}, filesIn(t, dir))
}

func TestADamagedEntryIsShownAndCanBeRemoved(t *testing.T) {
	s := newSite(t)
	s.put("notes", "old")
	_, err := openSession(t, s.coordURL()).Commit(t.Context(), coord.Set("/default/state/notes", []byte("\x1b[2J\xff"), coord.AnyVersion))
	require.NoError(t, err)

	assert.Regexp(t, `notes +0 B +damaged`, s.fails(exitDone, `"notes" is damaged`, "ls", "-l").stdout)
	assert.Contains(t, s.ok("tree", "--data"), `notes  (5 B, version 1)  \x1b[2J\xff`)
	assert.Contains(t, s.ok("tree", "--data", "--json"), `"data_base64": "G1sySv8="`)
	s.fails(exitFailed, `"holdfast rm" removes a damaged entry`, "put", "notes")
	s.ok("rm", "notes")
	s.put("notes", "new")
}

func TestALaterReleasesEntryIsNotCalledDamaged(t *testing.T) {
	s := newSite(t)
	s.put("notes", "old")
	_, err := openSession(t, s.coordURL()).Commit(t.Context(), coord.Set("/default/state/notes", []byte(`{"v":3}`), coord.AnyVersion))
	require.NoError(t, err)

	assert.Regexp(t, `notes +0 B +newer`, s.fails(exitDone, "upgrade holdfast", "ls", "-l").stdout)
	s.fails(exitFailed, "upgrade Holdfast", "get", "notes")
	assert.NotContains(t, s.fails(exitFailed, "release", "put", "notes").stderr, "holdfast rm")
}

func TestRmGoesOnPastAFailureAndFinishesARemoval(t *testing.T) {
	s := newSite(t)
	s.put("half", "a")
	s.put("whole", "b")
	_, err := openSession(t, s.coordURL()).Commit(t.Context(), coord.Delete("/default/state/half/locks", coord.AnyVersion))
	require.NoError(t, err)
	assert.Equal(t, "whole\n", s.ok("ls"))
	assert.Regexp(t, `half +1 B +removing`, s.ok("ls", "-l"))

	o := s.fails(exitFailed, `there is no entry "typo"`, "rm", "typo", "half", "whole", "--json")
	assert.JSONEq(t, `[{"name":"typo","result":"absent"},{"name":"half","result":"removed"},{"name":"whole","result":"removed"}]`, o.stdout)
	assert.Empty(t, filesIn(t, s.storage))
	s.ok("rm", "--if-exists", "whole")
}

func TestJSONOfValues(t *testing.T) {
	s := newSite(t)
	assert.JSONEq(t, `[]`, s.ok("ls", "--json"))
	const transfer = `{"name": "café 世界", "size": 0}`
	assert.JSONEq(t, transfer, s.ok("put", "café 世界", "-", "--json"))
	assert.JSONEq(t, transfer, s.ok("get", "café 世界", filepath.Join(t.TempDir(), "copy"), "--json"))
	key := "default/state/" + filepath.Base(s.valueFile())
	assert.JSONEq(t, `[{"name": "café 世界", "size": 0, "key": "`+key+`", "state": "ok", "holders": []}]`, s.ok("ls", "--json"))
	assert.Equal(t, "café 世界\n:4\n", shell{t: t}.ok(append(append([]string{"__complete", "get"}, s.flags...), "ca")...))
}

func TestTree(t *testing.T) {
	s := newSite(t)
	_, err := openSession(t, s.coordURL()).Commit(t.Context(),
		coord.Create("/a", nil), coord.Create("/a/b", []byte("hi")), coord.Create("/a/b/c", nil), coord.CreateEphemeral("/a/d", nil))
	require.NoError(t, err)
	assert.Equal(t, "/\n└── a\n    ├── b  (2 B)  hi\n    │   └── c\n    └── d  (ephemeral)\n", s.ok("tree", "--data"))
	assert.Equal(t, "/a\n├── b  (2 B, 1 node below)\n└── d  (ephemeral)\n", s.ok("tree", "a/", "--depth", "1"))
	assert.JSONEq(t, `[{"path": "/a/d", "size": 0, "version": 0, "ephemeral": true, "child_count": 0}]`, s.ok("tree", "/a/d", "--json"))
	s.fails(exitFailed, `there is no node "/b"`, "tree", "/b")
}

func TestReadOnlyCredentials(t *testing.T) {
	s := newSite(t)
	as := func(acl string) shell {
		config := writeFile(t, filepath.Join(t.TempDir(), "holdfast.yaml"), "username: app\npassword: hunter2\nacl: "+acl)
		return shell{t, append([]string{"--config", config}, s.flags...)}
	}
	as("public-read").put("public", "for all")
	as("creator").put("private", "for app")

	assert.Equal(t, "for all", s.ok("get", "public"))
	s.fails(exitFailed, "access denied", "get", "private")
	s.fails(exitFailed, "access denied", "put", "public")
	assert.Contains(t, s.fails(exitFailed, "1 node could not be read", "tree").stdout, "private  (access denied)")
	assert.NotContains(t, as("creator").fails(exitDone, "msg=request", "ls", "--verbose").stderr, "hunter2")
}

func TestValuesOnS3(t *testing.T) {
	s := newSite(t)
	sh := shell{t, []string{"--coord", s.coordURL(), "--storage", s3server.Fake(t).URL("app")}}
	sh.put("notes", "in a bucket")
	assert.Equal(t, "in a bucket", sh.ok("get", "notes"))
	s.fails(exitFailed, "is this the right storage?", "get", "notes")
	s.fails(exitDone, `the value of "notes" was not in `+s.storage, "rm", "notes")
}
