package ha_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
	"github.com/holdfast/holdfast/internal/testenv/leading"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a coordinator and a bucket, with a session that suffers no faults.
type site struct {
	testing.TB
	ctx     context.Context
	open    func(...coord.Option) (*coord.Client, error)
	bucket  blob.Bucket
	session *coord.Session
}

// onSite runs a test in memory, on a fake clock.
func onSite(t *testing.T, test func(*site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newMemorySite(t)) })
}

func newMemorySite(tb testing.TB) *site {
	fake := memfake.New()
	return newSite(tb, func(options ...coord.Option) (*coord.Client, error) { return coord.NewClient(fake, options...) })
}

func newSite(tb testing.TB, open func(...coord.Option) (*coord.Client, error)) *site {
	// On a fake clock, the deadline soon ends a test that hangs.
	ctx, cancel := context.WithTimeout(tb.Context(), 6*time.Hour)
	tb.Cleanup(cancel)
	s := &site{TB: tb, ctx: ctx, open: open, bucket: blob.NewMemory()}
	s.session = must(s.newClient().NewSession(s.ctx))
	return s
}

// must is for steps that set a test up. Its panic names the line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func (s *site) newClient(options ...coord.Option) *coord.Client {
	client := must(s.open(append(options, coord.WithSessionTimeout(time.Minute))...))
	s.Cleanup(func() { _ = client.Close() })
	return client
}

// process is one program's view of the cluster "c", with faults of its own.
type process struct {
	*ha.Cluster
	site   *site
	faults *faults.Injector
	bucket *blobfaults.Bucket
}

func (s *site) newProcess(options ha.Options) *process {
	p := &process{site: s, faults: faults.New(), bucket: blobfaults.Wrap(s.bucket)}
	p.Cluster = must(ha.Open(s.ctx, s.newClient(coord.WithWrapper(p.faults.Wrap)), p.bucket, "c", options))
	s.Cleanup(func() { _ = p.Close() })
	return p
}

func start[L any](s *site, role leading.Role[L]) *leading.Candidate[L] {
	candidate := leading.Start(s.ctx, role, "address")
	s.Cleanup(func() { _ = candidate.Quit() })
	return candidate
}

func lead[L any](s *site, role leading.Role[L]) (leader L, quit func()) {
	candidate := start(s, role)
	return must(candidate.Wait()), func() { require.NoError(s, candidate.Quit()) }
}

func (p *process) dispatch() (_ *ha.DispatcherLeader, quit func()) {
	return lead(p.site, p.Dispatcher())
}

// submit puts graphs in a term of its own.
func (p *process) submit(jobs ...string) {
	d, quit := p.dispatch()
	defer quit()
	for _, job := range jobs {
		require.NoError(p.site, d.Graphs.Put(p.site.ctx, job, []byte("graph of "+job)))
	}
}

// leadJob submits the job "j" and leads it.
func (p *process) leadJob() (_ *ha.JobLeader, quit func()) {
	p.submit("j")
	return lead(p.site, p.Job("j"))
}

// checkpoint adds one checkpoint for each state.
func (s *site) checkpoint(job *ha.JobLeader, states ...string) {
	for _, state := range states {
		require.NoError(s, job.Checkpoints.Add(s.ctx, must(job.NextCheckpointID(s.ctx)), []byte(state)))
	}
}

// storedCheckpoints returns the names of the entries of the job "j".
func (s *site) storedCheckpoints() []string {
	return must(s.session.Children(s.ctx, "/c/jobs/j/checkpoints"))[1:] // The first is ".store".
}

// keys waits for the deletions that run in the background.
func (s *site) keys(dir string) []string {
	synctest.Wait()
	return blobs.Keys(s, s.bucket, dir)
}

func (s *site) nodes(parent string) (paths []string) {
	for _, name := range must(s.session.Children(s.ctx, parent)) {
		path := strings.TrimSuffix(parent, "/") + "/" + name
		paths = append(append(paths, path), s.nodes(path)...)
	}
	return paths
}

// keyOf finds the one file with this content.
func (s *site) keyOf(content string) string {
	keys := slices.DeleteFunc(s.keys(""), func(key string) bool { return readAll(s.bucket.Get(s.ctx, key)) != content })
	require.Len(s, keys, 1)
	return keys[0]
}

// damage changes a file's content and keeps its size.
func (s *site) damage(content string) {
	require.NoError(s, s.bucket.Put(s.ctx, s.keyOf(content), bytes.NewReader(make([]byte, len(content)))))
}

func (s *site) commit(ops ...coord.Op) { must(s.session.Commit(s.ctx, ops...)) }

func readAll(r io.ReadCloser, err error) string {
	defer must(r, err).Close()
	return string(must(io.ReadAll(r)))
}

// passTime lets every retry come due, and waits for the work that follows.
func passTime() {
	time.Sleep(time.Minute)
	synctest.Wait()
}
