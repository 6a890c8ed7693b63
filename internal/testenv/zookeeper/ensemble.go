package zookeeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const ensembleSize = 3

// Ensemble is three servers that replicate one tree.
type Ensemble struct {
	Servers []*Server
}

// NewEnsemble starts an ensemble that stops when the test ends.
func NewEnsemble(tb testing.TB, options Options) *Ensemble {
	tb.Helper()
	e, err := StartEnsemble(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(e.Stop)
	return e
}

// StartEnsemble waits until all three servers serve. The caller must Stop it.
func StartEnsemble(options Options) (*Ensemble, error) {
	e := &Ensemble{}
	if err := e.start(options); err != nil {
		e.Stop()
		return nil, err
	}
	return e, nil
}

func (e *Ensemble) start(options Options) error {
	// In ticks: a follower has 10 s to catch up, and gives up on a silent leader after 3 s.
	member := map[string]string{"initLimit": "100", "syncLimit": "30"}
	for id := 1; id <= ensembleSize; id++ {
		quorumPort, quorumErr := FreePort()
		electionPort, electionErr := FreePort()
		if err := errors.Join(quorumErr, electionErr); err != nil {
			return err
		}
		member["server."+strconv.Itoa(id)] = "127.0.0.1:" + quorumPort + ":" + electionPort
	}
	for id := 1; id <= ensembleSize; id++ {
		s, err := prepare(options, member)
		if err != nil {
			return err
		}
		e.Servers = append(e.Servers, s)
		if err := os.WriteFile(filepath.Join(s.dir, "myid"), []byte(strconv.Itoa(id)), 0o600); err != nil {
			return err
		}
		if err := s.Restart(); err != nil {
			return err
		}
	}
	for _, s := range e.Servers {
		if err := s.WaitServing(); err != nil {
			return err
		}
	}
	return nil
}

// URL names all the servers. A root can be appended.
func (e *Ensemble) URL() string {
	addrs := make([]string, len(e.Servers))
	for i, s := range e.Servers {
		addrs[i] = s.Addr()
	}
	return "zk://" + strings.Join(addrs, ",")
}

// Leader waits until a server that is not paused leads, and returns its index.
func (e *Ensemble) Leader() (int, error) {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		for i, s := range e.Servers {
			if s.mode() == "leader" {
				return i, nil
			}
		}
	}
	return 0, fmt.Errorf("the ensemble %s elected no leader in %v", e.URL(), startTimeout)
}

// Stop kills the servers and deletes their data.
func (e *Ensemble) Stop() {
	for _, s := range e.Servers {
		s.Stop()
	}
}
