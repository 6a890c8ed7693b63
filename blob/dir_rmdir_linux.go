package blob

import (
	"cmp"
	"os"
	"syscall"
	"unsafe"
)

const atRemoveDir = 0x200

// rmdir removes only a directory. Root.Remove would also remove a value that
// has just taken its name.
func rmdir(root *os.Root, dir string) error {
	parentDir, name := splitKey(dir)
	parent, err := root.OpenFile(cmp.Or(parentDir, "."), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer parent.Close()
	return unlinkat(int(parent.Fd()), name, atRemoveDir)
}

func unlinkat(dir int, name string, flags int) error {
	cName, err := syscall.BytePtrFromString(name)
	if err != nil {
		return err
	}
	if _, _, errno := syscall.Syscall(syscall.SYS_UNLINKAT, uintptr(dir), uintptr(unsafe.Pointer(cName)), uintptr(flags)); errno != 0 {
		return errno
	}
	return nil
}
