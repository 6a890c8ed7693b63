package ha_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/faults"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/layout"
)

const largeValue = "more than sixteen bytes"

var inline = ha.Options{InlineBytes: 16}

func TestSmallValuesNeedNoFile(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(inline)
		job, quit := p.leadJob()
		s.checkpoint(job, "a", "b", "c")
		passTime() // A term lists the storage when it first trims.
		assert.Zero(s, p.bucket.Count(blobfaults.All&^blobfaults.List))

		before := p.bucket.Count(blobfaults.All)
		s.checkpoint(job, "d", "", "f")
		key := must(job.PutBlob(s.ctx, strings.NewReader("jar")))
		assert.Equal(s, key, must(job.PutBlob(s.ctx, strings.NewReader("jar"))))
		passTime()
		assert.Equal(s, before, p.bucket.Count(blobfaults.All))
		assert.Equal(s, []string{"checkpoint-5", "checkpoint-6"}, s.storedCheckpoints())
		quit()

		plain := s.newProcess(ha.Options{})
		d, _ := plain.dispatch()
		assert.Equal(s, []ha.Graph{{Job: "j", Data: []byte("graph of j")}}, must(d.Graphs.Recover(s.ctx)))
		job, _ = lead(s, plain.Job("j"))
		assert.Equal(s, ha.Checkpoint{ID: 6, State: []byte("f")}, must(job.Checkpoints.Latest(s.ctx)))
		assert.Empty(s, readAll(job.Checkpoints.Open(s.ctx, 5)))
		assert.Equal(s, "jar", readAll(plain.OpenBlob(s.ctx, key)))
		require.NoError(s, job.DeleteBlob(s.ctx, key))
		assert.ErrorIs(s, errorOf(plain.OpenBlob(s.ctx, key)), coord.ErrNotFound)
	})
}

func TestGraphsAndCheckpointsCrossTheInlineLimit(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{InlineBytes: inline.InlineBytes, KeepCheckpoints: 1})
		job, _ := p.leadJob()
		d, _ := p.dispatch()
		for _, value := range []string{"small", largeValue, largeValue, "small", largeValue} {
			require.NoError(s, d.Graphs.Put(s.ctx, "j", []byte(value)))
			require.NoError(s, job.Checkpoints.AddFrom(s.ctx, must(job.NextCheckpointID(s.ctx)), strings.NewReader(value)))
			passTime()
			assert.Equal(s, value, string(must(job.Graph(s.ctx))))
			assert.Equal(s, value, string(must(job.Checkpoints.Latest(s.ctx)).State))
			assert.Len(s, s.keys(""), map[string]int{largeValue: 2}[value])
		}
		require.NoError(s, d.Finish(s.ctx, "j", nil))
		assert.Empty(s, s.keys(""))
	})
}

func TestADamagedInlineCheckpointIsReported(t *testing.T) {
	onSite(t, func(s *site) {
		const node = "/c/jobs/j/checkpoints/checkpoint-2"
		job, _ := s.newProcess(inline).leadJob()
		s.checkpoint(job, "good", "abc")
		s.commit(coord.Set(node, bytes.Replace(must(s.session.Get(s.ctx, node)).Data, []byte("YWJj"), []byte("YWJk"), 1), coord.AnyVersion))
		require.ErrorIs(s, errorOf(job.Checkpoints.Latest(s.ctx)), handlestore.ErrCorrupt)
		s.checkpoint(job, "next")
		assert.Equal(s, "good", string(must(job.Checkpoints.Get(s.ctx, 1)).State))
	})
}

func TestOpenRefusesABadInlineLimit(t *testing.T) {
	onSite(t, func(s *site) {
		for _, limit := range []int{-1, handlestore.MaxInlineBytes + 1} {
			assert.ErrorIs(s, errorOf(ha.Open(s.ctx, s.newClient(), s.bucket, "c", ha.Options{InlineBytes: limit})), coord.ErrInvalid)
		}
	})
}

// The copy's entries are all inline, so none of them can miss a file.
func TestLeadersOnAnInlineCopyCollectNothing(t *testing.T) {
	for _, options := range []ha.Options{inline, {}} {
		for _, added := range []int{1, 20} {
			onSite(t, func(s *site) {
				p := s.newProcess(inline)
				job, _ := p.leadJob()
				s.checkpoint(job, "a", "b")
				old := s.copyTree()
				d, _ := p.dispatch()
				require.NoError(s, d.Graphs.Put(s.ctx, "j", []byte(largeValue)))
				s.checkpoint(job, slices.Repeat([]string{largeValue}, added)...)
				passTime()
				current := s.keys("")

				drill := old.newProcess(options)
				drill.dispatch()
				job, _ = lead(old, drill.Job("j"))
				old.checkpoint(job, "x")
				passTime()
				assert.Subset(s, s.keys(""), current)
			})
		}
	}
}

func TestAnInlineCopyIsKnownByCheckpointsThatItGaveNoID(t *testing.T) {
	for name, use := range map[string]func(*process) error{
		"finish":          func(p *process) error { d, _ := p.dispatch(); return d.Finish(p.site.ctx, "j", nil) },
		"close and clean": func(p *process) error { return p.CloseAndClean(p.site.ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, failsOver := range []bool{false, true} {
				onSite(t, func(s *site) {
					p := s.newProcess(ha.Options{InlineBytes: inline.InlineBytes, KeepCheckpoints: 1})
					job, quit := p.leadJob()
					s.checkpoint(job, "a", "b")
					old := s.copyTree()
					if s.checkpoint(job, "c"); failsOver {
						quit()
						job, _ = lead(s, p.Job("j"))
					}
					s.checkpoint(job, largeValue)
					current := s.keys("")
					assert.ErrorIs(s, use(old.newProcess(inline)), handlestore.ErrStale)
					assert.Equal(s, current, s.keys(""))
				})
			}
		})
	}
}

func TestRetriesAndCrashesAreNoSignOfAnInlineCopy(t *testing.T) {
	onSite(t, func(s *site) {
		for range 3 {
			p := s.newProcess(inline)
			job, _ := p.leadJob()
			s.checkpoint(job, "a")
			id := must(job.NextCheckpointID(s.ctx))
			p.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Put, Times: 50})
			for range 50 {
				require.ErrorIs(s, job.Checkpoints.Add(s.ctx, id, []byte(largeValue)), blobfaults.ErrInjected)
			}
			p.faults.ExpireBefore(faults.When{Ops: faults.Commit, Path: layout.CheckpointName(id)})
			require.ErrorIs(s, job.Checkpoints.Add(s.ctx, id, []byte(largeValue)), coord.ErrOutcomeUnknown)
			require.NoError(s, p.Close())
		}
		require.Len(s, s.keys(""), 3)
		require.NoError(s, s.newProcess(inline).CloseAndClean(s.ctx))
		assert.Empty(s, s.keys(""))
	})
}

// The check's server lags, and has not heard of the id under which the file is written.
func TestAnUploadUnderANewIDIsNoSignOfAnInlineCopy(t *testing.T) {
	onSite(t, func(s *site) {
		p, other := s.newProcess(inline), s.newProcess(inline)
		p.submit("done")
		job, _ := p.leadJob()
		s.checkpoint(job, "a")
		d, _ := other.dispatch()
		passTime()
		listing := other.bucket.PauseBefore(blobfaults.When{Ops: blobfaults.List, Times: 1})
		finished := make(chan error)
		go func() { finished <- d.Finish(s.ctx, "done", nil) }()
		<-listing.Reached()
		must(other.faults.Lag(s.ctx, d.Term.Session()))
		s.checkpoint(job, "b", "c", largeValue)
		listing.Release()
		assert.NoError(s, <-finished)
	})
}

func TestAllowStaleLetsAnInlineClusterCollect(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(inline)
		p.submit("j")
		d, _ := p.dispatch()
		p.faults.ExpireBefore(faults.When{Ops: faults.Commit, Path: "jobgraphs/new"})
		p.bucket.FailBefore(blobfaults.When{Ops: blobfaults.Delete})
		require.Error(s, d.Graphs.Put(s.ctx, "new", []byte(largeValue)))
		require.NoError(s, p.Close())
		require.Len(s, s.keys(""), 1)
		s.newProcess(ha.Options{InlineBytes: inline.InlineBytes, AllowStale: true}).dispatch()
		passTime()
		assert.Empty(s, s.keys(""))
	})
}
