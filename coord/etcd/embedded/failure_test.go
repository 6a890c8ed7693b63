package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// openEach starts and stops a server in each subdirectory, and prints how it went.
func openEach(parent string) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		s, err := Start(context.Background(), Config{Dir: filepath.Join(parent, entry.Name()), noSync: true})
		if err == nil {
			err = s.Close()
		}
		fmt.Printf("%q\n", fmt.Sprint(err))
	}
	return err
}

func scribble(path string, from, length int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(bytes.Repeat([]byte{0xa5}, length), int64(from))
	return errors.Join(err, file.Close())
}

func TestADamagedDirectoryIsAnError(t *testing.T) {
	const page = 4096
	cases := []struct {
		damage func(db, log string) error
		want   string
	}{
		{func(db, _ string) error { return os.Remove(db) }, "is damaged"},
		{func(db, _ string) error { return os.Truncate(db, 0) }, "database is empty"},
		{func(db, _ string) error { return os.Truncate(db, 3*page) }, "cut short"},
		{func(db, _ string) error { return scribble(db, 0, 2*page) }, "is damaged"},
		{func(db, _ string) error { return scribble(db, 2*page, 6*page) }, "is damaged"},
		{func(_, log string) error { return os.Remove(log) }, "log is missing"},
		{func(_, log string) error { return os.Truncate(log, 0) }, "is damaged"},
		{func(_, log string) error { return os.Truncate(log, 512) }, "log ends before"},
		{func(_, log string) error { return scribble(log, 200, 16) }, "is damaged"},
	}
	parent := t.TempDir()
	for i, c := range cases {
		dir := filepath.Join(parent, fmt.Sprint(i))
		unpackFixture(t, dir)
		require.NoError(t, c.damage(filepath.Join(dir, "member/snap/db"), filepath.Join(dir, "member/wal/0000000000000000-0000000000000000.wal")))
	}
	lines := startChild(t, "open", parent).output(t)
	require.Len(t, lines, len(cases)+1)
	for i, c := range cases {
		assert.Contains(t, lines[i], c.want, "case %d", i)
	}
}
