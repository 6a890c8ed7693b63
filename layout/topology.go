package layout

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/coord"
)

const taskPrefix = "Task-"

// Tasks returns the parent of the logical tasks.
func (c Cluster) Tasks() string { return c.Path() + "/tasks" }

// Task returns the node that defines task n.
func (c Cluster) Task(n int) string { return c.Tasks() + "/" + TaskName(n) }

// Claims returns the parent of the claims on tasks.
func (c Cluster) Claims() string { return c.Path() + "/process" }

// Claim returns the ephemeral node of the owner of task n.
func (c Cluster) Claim(n int) string { return c.Claims() + "/" + TaskName(n) }

// Apps returns the parent of the published applications.
func (c Cluster) Apps() string { return c.Path() + "/apps" }

// App returns an application's node. The name must pass [coord.CheckName].
func (c Cluster) App(name string) (string, error) { return child(c.Apps(), "app", name) }

// Nodes returns the parent of the records of the processes that can take tasks.
func (c Cluster) Nodes() string { return c.Path() + "/nodes" }

// Node returns the record of one such process. The id must pass [coord.CheckName].
func (c Cluster) Node(id string) (string, error) { return child(c.Nodes(), "node", id) }

// Streams returns the parent of the streams.
func (c Cluster) Streams() string { return c.Path() + "/streams" }

// Stream returns a stream's node. The name must pass [coord.CheckName].
func (c Cluster) Stream(name string) (string, error) { return child(c.Streams(), "stream", name) }

// StreamApp returns the node that records an application's use of a stream.
func (c Cluster) StreamApp(stream, app string) (string, error) {
	parent, err := c.Stream(stream)
	if err != nil {
		return "", err
	}
	return child(parent, "app", app)
}

func child(parent, kind, name string) (string, error) {
	if err := coord.CheckName(name); err != nil {
		return "", fmt.Errorf("%s %q: %w", kind, clip(name), err)
	}
	return parent + "/" + name, nil
}

// TaskName returns the name of task n, and of the claim on it.
func TaskName(n int) string { return taskPrefix + strconv.Itoa(n) }

// ParseTaskName is the inverse of [TaskName], for tasks numbered from 0.
func ParseTaskName(name string) (n int, ok bool) {
	n, err := strconv.Atoi(strings.TrimPrefix(name, taskPrefix))
	if err != nil || n < 0 || TaskName(n) != name {
		return 0, false
	}
	return n, true
}
