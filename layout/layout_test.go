package layout_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/layout"
)

const storeFile = "/abcdefghijklm-234567nopqrst-12"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

// These are the places as released. Never change them.
func TestPlaces(t *testing.T) {
	c := must(layout.New("//Prod/"))
	job := must(c.Job("myJob"))
	assert.Equal(t, "Prod", c.ID())
	assert.Equal(t, []layout.Store{
		{Path: "/Prod/jobgraphs", Prefix: "Prod@1/submittedJobGraph"},
		{Path: "/Prod/blobs", Prefix: "Prod@1/blob/no_job"},
		{Path: "/Prod/state", Prefix: "Prod@1/state"},
		{Path: "/Prod/jobs/myJob/checkpoints", Prefix: "Prod@1/completedCheckpoint/myJob@4"},
		{Path: "/Prod/jobs/myJob/blobs", Prefix: "Prod@1/blob/job_myJob@4"},
	}, append(c.Stores(), job.Stores()...))
	for want, got := range map[string]string{
		"/Prod/members":                                  c.Members(),
		"/Prod/removal":                                  c.Removal(),
		"/Prod/leader/dispatcher/latch":                  layout.Latch(must(c.Component(layout.Dispatcher))),
		"/Prod/leader/resource_manager":                  must(c.Component(layout.ResourceManager)),
		"/Prod/jobgraphs/myJob":                          job.Graph(),
		"/Prod/job-results/myJob":                        job.Result(),
		"/Prod/jobs/myJob/leader/connection_info":        layout.ConnectionInfo(job.Election()),
		"/Prod/jobs/myJob/checkpoint_id_counter/counter": job.Counter(),
		"/Prod/tasks/Task-0":                             c.Task(0),
		"/Prod/process/Task-12":                          c.Claim(12),
		"/Prod/apps/café app":                            must(c.App("café app")),
		"/Prod/nodes/host:1":                             must(c.Node("host:1")),
		"/Prod/streams/s/a":                              must(c.StreamApp("s", "a")),
	} {
		assert.Equal(t, want, got)
		assert.Contains(t, c.Children(), "/Prod/"+strings.Split(got, "/")[2])
	}
}

func TestRefusesIDsThatCouldReachOtherData(t *testing.T) {
	c := must(layout.New("c"))
	for _, id := range []string{"", "/", ".", "..", ".store", "a.", "a/b", `a\b`, "a b", "a%20b", "a@1", "é", "a\x00", "c:", strings.Repeat("a", layout.MaxIDBytes+1)} {
		for _, err := range []error{errorOf(layout.New(id)), errorOf(c.Job(id)), errorOf(c.Component(id)), layout.CheckID(id)} {
			assert.ErrorIs(t, err, coord.ErrInvalid, id)
		}
	}
	assert.ErrorContains(t, errorOf(layout.New("job-result-store")), "Flink")
	assert.Less(t, len(layout.CheckID(strings.Repeat("a", 1<<20)).Error()), 300)
	for _, name := range []string{"", "..", "a/b"} {
		for _, err := range []error{errorOf(c.App(name)), errorOf(c.Node(name)), errorOf(c.StreamApp(name, "a")), errorOf(c.StreamApp("s", name))} {
			assert.ErrorIs(t, err, coord.ErrInvalid, name)
		}
	}
}

func TestEveryFileIsTracedToItsOneOwner(t *testing.T) {
	ids := rapid.OneOf(rapid.StringMatching(`(job_)?[aA][aA1_.-]?[aA]?[aA1]`), rapid.SampledFrom([]string{"no_job", "state", "blob", strings.Repeat("Z", layout.MaxIDBytes)}))
	rapid.Check(t, func(t *rapid.T) {
		owners := map[string]layout.File{}
		for range 6 {
			c := must(layout.New(ids.Draw(t, "cluster")))
			job := must(c.Job(ids.Draw(t, "job")))
			for _, want := range []layout.File{
				{Cluster: c, Kind: layout.KindGraph, Store: c.Graphs()},
				{Cluster: c, Kind: layout.KindBlob, Store: c.Blobs()},
				{Cluster: c, Kind: layout.KindState, Store: c.State()},
				{Cluster: c, Kind: layout.KindCheckpoint, Job: job.ID(), Store: job.Checkpoints()},
				{Cluster: c, Kind: layout.KindBlob, Job: job.ID(), Store: job.Blobs()},
			} {
				key := want.Store.Prefix + storeFile
				require.NoError(t, blob.CheckKey(key))
				got, ok := layout.ParseKey(key)
				require.True(t, ok, key)
				require.Equal(t, want, got)
				if other, taken := owners[strings.ToLower(key)]; taken {
					require.Equal(t, want, other, "two owners share a directory where case is ignored")
				}
				owners[strings.ToLower(key)] = want
			}
		}
	})
}

func TestParseKeyRefusesOtherFiles(t *testing.T) {
	for _, key := range []string{
		"", "c", storeFile, "c" + storeFile, "c/state/notes.txt", "c/state/deeper" + storeFile, "team/c/state" + storeFile,
		"C/state" + storeFile, "c@1/state" + storeFile, "c/completedCheckpoint/J" + storeFile, "c/blob/j" + storeFile,
		"c/submittedJobGraph0123456789ab", "c/completedCheckpoint0123456789ab",
		"c/blob/job_0123/blob_p-da39a3ee5e6b4b0d3255bfef95601890afd80709-0123456789abcdef0123456789abcdef",
		"job-result-store/state" + storeFile, "c/state/savepoint-abcdef-0123456789ab/_metadata",
	} {
		_, ok := layout.ParseKey(key)
		assert.False(t, ok, key)
	}
}

func TestNamesParseOnlyAsTheyAreWritten(t *testing.T) {
	id, ok := layout.ParseCheckpointName("checkpoint-18446744073709551615")
	assert.True(t, ok)
	assert.Equal(t, uint64(1<<64-1), id)
	n, ok := layout.ParseTaskName("Task-10")
	assert.True(t, ok)
	assert.Equal(t, 10, n)
	for _, suffix := range []string{"", "01", "+1", "-1", "1 ", "18446744073709551616"} {
		for _, prefix := range []string{"", "checkpoint-", "Task-"} {
			_, isCheckpoint := layout.ParseCheckpointName(prefix + suffix)
			_, isTask := layout.ParseTaskName(prefix + suffix)
			assert.False(t, isCheckpoint || isTask, prefix+suffix)
		}
	}
}
