package migrate_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/admin"
	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/handlestore"
	"github.com/holdfast/holdfast/migrate"
)

const inlineLimit = handlestore.MaxInlineBytes

// putInline stores values in the store at path, whose files lie in "some/where".
func (s site) putInline(path string, values map[string]string) {
	s.withInlineStore(path, func(store *handlestore.Store[[]byte]) {
		for name, value := range values {
			must(store.PutAndLock(s.ctx, name, []byte(value)))
		}
	})
}

func (s site) withInlineStore(path string, do func(*handlestore.Store[[]byte])) {
	s.with(func(session *coord.Session) {
		store := must(handlestore.New(session, handlestore.Bytes(), handlestore.Config{Path: path, Bucket: s.bucket, Prefix: "some/where", InlineBytes: inlineLimit}))
		do(store)
		require.NoError(s, store.Close())
	})
}

func (s site) requireValues(path string, want map[string]string) (versions []handlestore.Version) {
	got := map[string]string{}
	s.withInlineStore(path, func(store *handlestore.Store[[]byte]) {
		for _, e := range must(store.GetAllAndLock(s.ctx)) {
			got[e.Name], versions = string(must(e.Value(s.ctx))), append(versions, e.Version)
			assert.Equal(s, e.Size <= inlineLimit, e.Key == "", e.Name)
		}
	})
	require.Equal(s, want, got)
	return versions
}

func TestInlineValuesAreMovedAndRestored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		values := map[string]string{"empty": "", "binary": "\x00\xff", "file": strings.Repeat("f", inlineLimit+1)}
		for i := range 200 { // more than fits a commit, or a list of the archive
			values[fmt.Sprint(i)] = fmt.Sprintf("%*d", inlineLimit, i)
		}
		s := newSite(t, "/app")
		s.putInline("/own", values)
		versions := s.requireValues("/own", values)

		var out bytes.Buffer
		saved := must(migrate.Backup(s.ctx, &out, s.client(), s.bucket, plain))
		assert.Equal(s, saved, must(migrate.Backup(s.ctx, io.Discard, s.client(), s.bucket, migrate.Options{DryRun: true})))
		drill := newSite(t, "/drill")
		restored := must(migrate.Restore(s.ctx, &out, drill.client(), drill.bucket, plain))
		for _, summary := range []migrate.Summary{saved, restored} {
			assert.Len(s, drill.nodes(), summary.NodeCount)
			assert.Equal(s, 1, summary.FileCount)
		}
		for i, version := range drill.requireValues("/own", values) {
			assert.NotEqual(s, versions[i], version)
		}

		next := s.other("/next")
		require.NoError(s, s.moveTo(next))
		next.requireValues("/own", values)
	})
}

func TestAStoreWithNoFileIsBackedUpWithNoStorage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "/app")
		s.putInline("/own", map[string]string{"kept": "a", "marked": "b", "damaged": "c"})
		s.with(func(session *coord.Session) { must(session.Commit(s.ctx, coord.Delete("/own/marked/locks", 0))) })
		s.put("/own/damaged", strings.Replace(s.nodes()["/own/damaged"], `"Yw=="`, `"ZA=="`, 1))

		var out bytes.Buffer
		bucket := blobfaults.Wrap(s.bucket)
		require.ErrorIs(s, errorOf(migrate.Backup(s.ctx, io.Discard, s.client(), bucket, plain)), handlestore.ErrCorrupt)
		summary := must(migrate.Backup(s.ctx, &out, s.client(), bucket, migrate.Options{SkipDamaged: true}))
		assert.Len(s, summary.Notes, 1)
		assert.Zero(s, bucket.Count(blobfaults.All))
		drill := newSite(t, "/drill")
		require.NoError(s, drill.restore(out.Bytes()))
		drill.requireValues("/own", map[string]string{"kept": "a"})
	})
}

func TestAClustersInlineGraphAndNewestCheckpointAreRestored(t *testing.T) {
	withRelease(t, func(s site) {
		stores := map[string]map[string]string{"/c/jobgraphs": {"small": "graph"}, "/c/jobs/small/checkpoints": {"checkpoint-1": "a", "checkpoint-2": "b"}}
		for path, values := range stores {
			s.putInline(path, values)
		}
		drill := newSite(s.T, "/drill")
		require.NoError(s, drill.restore(s.backup()))
		drill.requireValues("/c/jobs/small/checkpoints", stores["/c/jobs/small/checkpoints"])
		assert.Contains(s, drill.nodes(), "/c/jobgraphs/small/locks")
		assert.True(s, must(drill.admin().Check(s.ctx, "c", admin.CheckOptions{Verify: true})).Recoverable())
	})
}
