//go:build unix

package etcdtest

import "syscall"

// Pause freezes a running member's process.
func (c *Cluster) Pause(member int) error {
	c.members[member].paused = true
	return c.members[member].process.Process.Signal(syscall.SIGSTOP)
}

// Resume undoes Pause.
func (c *Cluster) Resume(member int) error {
	c.members[member].paused = false
	return c.members[member].process.Process.Signal(syscall.SIGCONT)
}
