// Package flink runs a real Flink session cluster in ZooKeeper HA mode for
// tests, on loopback and free ports. Its processes end with the test.
package flink

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Home finds the directory above Flink's lib directory, under $TEST_TOOLS_DIR.
func Home() (string, error) {
	tools := os.Getenv("TEST_TOOLS_DIR")
	if tools == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		tools = filepath.Join(home, ".cache", "holdfast-tools")
	}
	home := filepath.Join(tools, "flink", "pyflink")
	if _, err := os.Stat(filepath.Join(home, "lib", "flink-dist-2.2.0.jar")); err != nil {
		return "", fmt.Errorf(`cannot find Flink, run "make tools": %w`, err)
	}
	return home, nil
}

// Options describes a cluster. Only ZooKeeper is required.
type Options struct {
	// ZooKeeper is the quorum, as "host:port".
	ZooKeeper string
	// Root is the ZooKeeper root. The default is "/flink".
	Root string
	// ClusterID defaults to "demo".
	ClusterID string
	// StorageDir, CheckpointDir and SavepointDir default to temporary directories.
	StorageDir, CheckpointDir, SavepointDir string
	// SessionTimeout defaults to 10 s.
	SessionTimeout time.Duration
	// CheckpointInterval defaults to 500 ms. Three checkpoints are retained.
	CheckpointInterval time.Duration
	// Config adds to Flink's settings, or replaces them.
	Config map[string]string
}

// Cluster is one JobManager and one TaskManager. Its methods fail the test, so
// call them from the test's goroutine.
type Cluster struct {
	// Options holds the options with their defaults filled in.
	Options

	tb          testing.TB
	dir         string
	classPath   string
	restPort    string
	jobManager  *process
	taskManager *process
}

// New prepares a cluster without starting it: see [Cluster.Up].
func New(tb testing.TB, options Options) *Cluster {
	tb.Helper()
	home, err := Home()
	require.NoError(tb, err)
	dir := tb.TempDir()
	options.Root = cmp.Or(options.Root, "/flink")
	options.ClusterID = cmp.Or(options.ClusterID, "demo")
	options.StorageDir = cmp.Or(options.StorageDir, filepath.Join(dir, "ha"))
	options.CheckpointDir = cmp.Or(options.CheckpointDir, filepath.Join(dir, "checkpoints"))
	options.SavepointDir = cmp.Or(options.SavepointDir, filepath.Join(dir, "savepoints"))
	options.SessionTimeout = cmp.Or(options.SessionTimeout, 10*time.Second)
	options.CheckpointInterval = cmp.Or(options.CheckpointInterval, 500*time.Millisecond)
	c := &Cluster{Options: options, tb: tb, dir: dir, classPath: filepath.Join(home, "lib", "*")}
	c.writeConfig()
	tb.Cleanup(func() {
		c.Kill()
		if tb.Failed() {
			tb.Logf("the end of the JobManager's log:\n%s", c.logTail())
		}
	})
	return c
}

// Up starts whichever process is not running, and waits until the cluster takes jobs.
func (c *Cluster) Up() {
	c.tb.Helper()
	if !c.jobManager.running() {
		c.jobManager = c.start("jobmanager", "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint")
	}
	if !c.taskManager.running() {
		c.taskManager = c.start("taskmanager", "org.apache.flink.runtime.taskexecutor.TaskManagerRunner")
	}
	var overview struct{ TaskManagers int }
	c.await("/overview", &overview, func() bool { return overview.TaskManagers > 0 })
}

// Crash kills the JobManager. Its session lasts until it times out, and the
// next Up recovers its jobs.
func (c *Cluster) Crash() { c.jobManager.kill() }

// Kill kills both processes.
func (c *Cluster) Kill() {
	c.jobManager.kill()
	c.taskManager.kill()
}

// Down stops both processes with SIGTERM, which keeps the HA data.
func (c *Cluster) Down() {
	c.taskManager.terminate()
	c.jobManager.terminate()
}

// Log returns all that the JobManagers have logged.
func (c *Cluster) Log() string {
	text, err := os.ReadFile(filepath.Join(c.dir, "jobmanager.log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (c *Cluster) logTail() string {
	log := c.Log()
	return log[max(0, len(log)-8000):]
}
