package zookeeper

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
)

// Restart kills the server if it runs, and starts it on the same data and port.
// It does not wait: see [Server.WaitServing].
func (s *Server) Restart() error {
	s.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	log, err := os.OpenFile(s.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process := exec.Command("java", s.args...)
	process.Stdout, process.Stderr = log, log
	dieWithParent(process)
	if err := process.Start(); err != nil {
		return fmt.Errorf(`cannot run ZooKeeper, run "make tools": %w`, err)
	}
	s.process = process
	return nil
}

// Kill ends the process at once, as a crash would, and keeps its data.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return
	}
	// Both fail only to say that the process is dead.
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
	s.process, s.paused = nil, false
}

// Pause freezes the process, as a long garbage collection would.
func (s *Server) Pause() error { return s.setPaused(true) }

// Resume undoes Pause.
func (s *Server) Resume() error { return s.setPaused(false) }

func (s *Server) setPaused(paused bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return fmt.Errorf("ZooKeeper on %s is not running", s.addr)
	}
	s.paused = paused
	return freeze(s.process.Process, paused)
}

func (s *Server) running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process != nil && !s.paused && !exited(s.process.Process)
}

var portsGiven sync.Map

// FreePort returns a loopback port that is free now. It lies below the range
// that the kernel hands out, so it stays free while a server restarts.
func FreePort() (string, error) {
	for range 1000 {
		port := strconv.Itoa(12000 + rand.IntN(20000))
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", errors.New("found no free port on loopback")
}
