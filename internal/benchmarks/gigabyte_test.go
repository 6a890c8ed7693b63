//go:build real

package benchmarks

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/zookeeper"
)

const gigabyte = 1_000_000_000

// Each round copies a file, puts it and gets it back. All three end with the
// bytes synced to a new file.
func BenchmarkGigabyte(b *testing.B) {
	session := openSession(b, zookeeper.New(b, zookeeper.Options{Production: true}).URL()+"/bench")
	store, ctx := openStore(b, session, "/store", openDir(b, "")), b.Context()
	source, target := filepath.Join(b.TempDir(), "source"), filepath.Join(b.TempDir(), "target")
	require.NoError(b, writeSynced(source, io.LimitReader(rand.NewChaCha8([32]byte{}), gigabyte)))

	timed := func(total *time.Duration, open func() (io.ReadCloser, error), consume func(io.Reader) error) {
		start := time.Now()
		r, err := open()
		require.NoError(b, err)
		require.NoError(b, errors.Join(consume(r), r.Close()))
		*total += time.Since(start)
	}
	openSource := func() (io.ReadCloser, error) { return os.Open(source) }
	writeTarget := func(r io.Reader) error { return writeSynced(target, r) }

	var copying, putting, getting time.Duration
	for b.Loop() {
		timed(&copying, openSource, writeTarget)
		require.NoError(b, os.Remove(target))
		timed(&putting, openSource, func(r io.Reader) error { _, err := store.AddAndLockFrom(ctx, "big", r); return err })
		entry, err := store.Peek(ctx, "big")
		require.NoError(b, err)
		timed(&getting, func() (io.ReadCloser, error) { return entry.Open(ctx) }, writeTarget)
		require.NoError(b, errors.Join(os.Remove(target), store.Clear(ctx)))
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range map[string]time.Duration{"copy": copying, "put": putting, "get": getting} {
		b.ReportMetric(float64(b.N)*gigabyte/1e6/total.Seconds(), name+"-MB/s")
	}
	b.ReportMetric(copying.Seconds()/putting.Seconds(), "put/copy")
	b.ReportMetric(copying.Seconds()/getting.Seconds(), "get/copy")
}

func writeSynced(path string, r io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r)
	return errors.Join(err, file.Sync(), file.Close())
}
