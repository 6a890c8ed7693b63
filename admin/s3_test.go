package admin_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/admin"
	"github.com/holdfast/holdfast/blob"
	_ "github.com/holdfast/holdfast/blob/s3"
	"github.com/holdfast/holdfast/internal/testenv/flinkdata"
	"github.com/holdfast/holdfast/internal/testenv/s3server"
)

func TestFlinkOnS3WithASpaceInItsPrefix(t *testing.T) {
	for name, value := range s3server.Env() {
		t.Setenv(name, value)
	}
	server := s3server.Fake(t)
	open := func(url string) blob.Bucket {
		bucket, err := blob.Open(t.Context(), url)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, bucket.Close()) })
		return bucket
	}
	top, url := open(server.URL("")), server.URL("a b")
	w := newWorldOn(t, newFakeURL(), open(url), url)
	host, _, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	w.storageURI = "s3p://" + host + "/a%20b"
	job := w.addJob(flink2, "c", jobA, 1)
	server.Plant(t, "a b/c/") // Hadoop marks directories so.

	w.requireFindings("c", "missing-file s3://"+host+"/a%20b/"+job.blob)
	require.NoError(t, top.Put(w.ctx, "a%20b/"+job.blob, strings.NewReader(flinkdata.Blob)))
	w.requireFindings("c")
	orphan := w.addOrphan()
	assert.Equal(t, []admin.File{{Path: orphan, Size: 9}}, w.gc("c").Files)
	w.clean("c")
	for info, err := range top.List(w.ctx, "") {
		require.NoError(t, err)
		assert.Fail(t, "a file is left", info.Key)
	}
}
