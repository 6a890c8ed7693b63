package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/admin"
	"github.com/holdfast/holdfast/internal/cli/terminal"
)

func (a *app) statusCommand() *cobra.Command {
	return a.inspectCommand(&cobra.Command{
		Use:   "status",
		Short: "Show a cluster's leaders, jobs, checkpoints and locks",
		Example: `  holdfast status --cluster-id orders
  holdfast status --flink-conf /opt/flink/conf/config.yaml --json`,
	}, func(ctx context.Context, o *operator) error {
		status, err := withProgress(o, func() (admin.Status, error) { return o.Status(ctx, o.settings.ClusterID) })
		if err != nil {
			return err
		}
		return a.report(status, func() { a.printStatus(status) })
	})
}

func (a *app) printSummary(c admin.Cluster) {
	a.println("Cluster %s (%s): %s", c.ID, layoutOf(c), stateOf(c))
	files := count(c.FileCount, "file")
	if c.FileCount > 0 {
		files += " (" + terminal.Bytes(c.Bytes) + "), the last written " + ago(c.LastActivity)
	}
	a.println("%s, %s, %s", count(len(c.JobIDs), "job"), count(c.NodeCount, "node"), files)
	if c.Problem != "" {
		a.println("%s", c.Problem)
	}
}

func (a *app) printStatus(status admin.Status) {
	a.printSummary(status.Cluster)
	leaders := terminal.NewTable("ELECTION", ">CANDIDATES", "LEADER", "TOKEN")
	for _, l := range status.Leaders {
		leaders.Add(l.Name, strconv.Itoa(l.CandidateCount), cmp.Or(l.Problem, l.Address, none), cmp.Or(l.Token, none))
	}
	if leaders.Len() > 0 {
		a.println("")
		a.printTables(leaders)
	}
	for _, job := range status.Jobs {
		a.println("")
		a.printJob(job)
	}
	if len(status.Values) > 0 {
		a.println("")
		a.println("Values")
		table := entryTable()
		for _, entry := range status.Values {
			addEntry(table, entry.Name, entry)
		}
		a.printTables(table)
	}
}

func (a *app) printJob(job admin.Job) {
	facts := []string{count(len(job.Checkpoints), "checkpoint"), count(job.BlobCount, "blob")}
	if job.NextCheckpointID > 0 {
		facts = append(facts, "next checkpoint id "+strconv.FormatUint(job.NextCheckpointID, 10))
	}
	if job.Graph == nil {
		facts = append(facts, "no graph")
	}
	if job.Result != "" {
		facts = append(facts, "finished ("+string(job.Result)+" result)")
	}
	a.println("Job %s: %s", job.ID, strings.Join(facts, ", "))
	table := entryTable()
	if job.Graph != nil {
		addEntry(table, "graph", *job.Graph)
	}
	for _, checkpoint := range job.Checkpoints {
		addEntry(table, checkpointName(checkpoint.Name), checkpoint)
	}
	a.printTables(table)
	restarts := terminal.NewTable("RESTART FROM", "COMPLETED (UTC)", "WITH")
	restarts.Indent = table.Indent
	for _, checkpoint := range slices.Backward(job.Checkpoints) {
		if completed := none; checkpoint.Location != "" {
			if !checkpoint.Time.IsZero() {
				completed = checkpoint.Time.Format(time.DateTime)
			}
			restarts.Add(checkpointName(checkpoint.Name), completed, "flink run -s "+checkpoint.Location)
		}
	}
	a.printTables(restarts)
}

// checkpointName drops the zeros that Flink pads an id with.
func checkpointName(name string) string {
	if id, err := strconv.ParseUint(name, 10, 64); err == nil {
		return "checkpoint-" + strconv.FormatUint(id, 10)
	}
	return name
}

func entryTable() *terminal.Table {
	table := terminal.NewTable("ENTRY", ">SIZE", "FILE", "STATE")
	table.Indent = "  "
	return table
}

func addEntry(table *terminal.Table, name string, entry admin.Entry) {
	state, noFile := "not held", "inline"
	switch {
	case entry.Problem != "":
		state, noFile = "UNREADABLE: "+entry.Problem, none
	case entry.Marked:
		state = "being removed"
	case len(entry.Holders) > 0:
		state = "held by " + strings.Join(entry.Holders, ", ")
	}
	table.Add(name, terminal.Bytes(entry.Size), cmp.Or(entry.File, noFile), state)
}
