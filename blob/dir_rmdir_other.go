//go:build !linux

package blob

import (
	"os"
	"path/filepath"
	"syscall"
)

// rmdir removes only a directory. Root.Remove would also remove a value that
// has just taken its name.
func rmdir(root *os.Root, dir string) error {
	if _, err := root.Lstat(dir); err != nil { // Refuses a path that leaves the root.
		return err
	}
	return syscall.Rmdir(filepath.Join(root.Name(), filepath.FromSlash(dir)))
}
