//go:build !linux

package zookeeper

import (
	"errors"
	"os"
	"os/exec"
)

// Debian's ZooKeeper is found only on Linux. These let the package compile elsewhere.

func dieWithParent(*exec.Cmd) {}

func freeze(*os.Process, bool) error { return errors.ErrUnsupported }

func exited(*os.Process) bool { return false }
