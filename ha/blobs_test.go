package ha_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/blob/blobfaults"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/ha"
)

const digestOfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func TestBlobsAreNamedByContentAndGoWithTheirJob(t *testing.T) {
	onSite(t, func(s *site) {
		p, reader := s.newProcess(ha.Options{}), s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		d, _ := p.dispatch()
		shared := must(d.PutBlob(s.ctx, ha.NoJob, strings.NewReader("abc")))
		own := must(d.PutBlob(s.ctx, "j", strings.NewReader("abc")))
		assert.Equal(s, ha.BlobKey(digestOfABC), shared)
		assert.Equal(s, ha.BlobKey("j/"+digestOfABC), own)
		uploads := p.bucket.Count(blobfaults.Put)
		assert.Equal(s, own, must(job.PutBlob(s.ctx, strings.NewReader("abc"))))
		assert.Equal(s, uploads, p.bucket.Count(blobfaults.Put), "equal content was stored again")
		assert.Equal(s, "abc", readAll(reader.OpenBlob(s.ctx, own)))

		assert.ErrorIs(s, job.DeleteBlob(s.ctx, shared), coord.ErrInvalid)
		require.NoError(s, d.Finish(s.ctx, "j", nil))
		assert.ErrorIs(s, errorOf(reader.OpenBlob(s.ctx, own)), coord.ErrNotFound)
		assert.Equal(s, "abc", readAll(reader.OpenBlob(s.ctx, shared)))
		require.NoError(s, d.DeleteBlob(s.ctx, shared))
		require.NoError(s, d.DeleteBlob(s.ctx, shared))
		assert.Empty(s, s.keys(""))
	})
}

func TestPuttingABlobAgainMendsALostFile(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		key := must(job.PutBlob(s.ctx, strings.NewReader("abc")))
		require.NoError(s, s.bucket.Delete(s.ctx, s.keyOf("abc")))
		must(job.PutBlob(s.ctx, strings.NewReader("abc")))
		assert.Equal(s, "abc", readAll(p.OpenBlob(s.ctx, key)))
		require.NoError(s, job.DeleteBlob(s.ctx, key))
		assert.Empty(s, s.keys("c/blob"))
	})
}

func TestPutsBlobsFromAnyReader(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		job, _ := p.leadJob()
		large := strings.Repeat("0123456789abcdef", 1<<18) + "!"
		partlyRead := strings.NewReader("skipped, abc")
		must(partlyRead.Seek(9, io.SeekStart))
		for want, content := range map[string]io.Reader{
			"":      strings.NewReader(""),
			"abc":   partlyRead,
			"small": iotest.OneByteReader(strings.NewReader("small")),
			large:   io.MultiReader(strings.NewReader(large)),
		} {
			got := readAll(p.OpenBlob(s.ctx, must(job.PutBlob(s.ctx, content))))
			assert.Zero(s, strings.Compare(want, got), "a blob of %d bytes came back with %d", len(want), len(got))
		}
		assert.Empty(s, must(os.ReadDir(temp)))
	})
}

// changing is a file that is rewritten once it has been read to its end.
type changing struct{ *strings.Reader }

func (c changing) Seek(offset int64, whence int) (int64, error) {
	if c.Len() == 0 {
		c.Reset("xyz")
	}
	return c.Reader.Seek(offset, whence)
}

func TestABlobThatChangesOrFailsIsNotStored(t *testing.T) {
	onSite(t, func(s *site) {
		job, _ := s.newProcess(ha.Options{}).leadJob()
		assert.ErrorContains(s, errorOf(job.PutBlob(s.ctx, changing{strings.NewReader("abc")})), "changed")
		assert.ErrorIs(s, errorOf(job.PutBlob(s.ctx, iotest.ErrReader(os.ErrPermission))), os.ErrPermission)
		assert.ErrorIs(s, errorOf(job.PutBlob(s.ctx, nil)), coord.ErrInvalid)
		assert.Empty(s, s.keys("c/blob"))
	})
}

func TestRefusesMalformedBlobKeys(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.newProcess(ha.Options{})
		for _, key := range []ha.BlobKey{"", "j/", "abc", "/" + digestOfABC, "../" + digestOfABC, "a/b/" + digestOfABC, ha.BlobKey(strings.ToUpper(digestOfABC))} {
			assert.ErrorIs(s, errorOf(p.OpenBlob(s.ctx, key)), coord.ErrInvalid, key)
		}
	})
}
