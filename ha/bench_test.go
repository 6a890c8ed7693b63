package ha_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/ha"
	"github.com/holdfast/holdfast/internal/format/randid"
	"github.com/holdfast/holdfast/internal/testenv/blobs"
)

// newServerSite works below a root of its own.
func newServerSite(b *testing.B, url string) *site {
	root := coord.WithRoot(randid.New())
	return newSite(b, func(options ...coord.Option) (*coord.Client, error) {
		return coord.Open(b.Context(), url, append(options, root)...)
	})
}

func startEtcd(b *testing.B) (url string) {
	return "etcd://" + must(embedded.StartTest(b).Listen("127.0.0.1:0"))
}

func BenchmarkFailoverOnEtcd(b *testing.B) { benchmarkFailover(b, startEtcd(b)) }

// benchmarkFailover times from a resignation until the successor holds the newest
// of 100 checkpoints, all of which its predecessor had locked.
func benchmarkFailover(b *testing.B, url string) {
	r := newRelay(newServerSite(b, url))
	for b.Loop() {
		b.StopTimer()
		r.prepare()
		b.StartTimer()
		r.failOver()
	}
	r.prepare()
	slowed := measure(200*time.Millisecond, r.failOver, r.active, r.passive)
	b.ReportMetric(float64(slowed.roundTrips), "round-trips/op")
	b.ReportMetric(float64(slowed.requests), "requests/op")
}

func BenchmarkJobCleanupInMemory(b *testing.B) {
	benchmarkJobCleanup(b, func(b *testing.B) *site { return newMemorySite(b) })
}

func BenchmarkJobCleanupOnEtcd(b *testing.B) {
	url := startEtcd(b)
	benchmarkJobCleanup(b, func(b *testing.B) *site { return newServerSite(b, url) })
}

// benchmarkJobCleanup finishes jobs that have two checkpoints each, one after another.
func benchmarkJobCleanup(b *testing.B, newSite func(*testing.B) *site) {
	for _, jobs := range []int{100, 1000} {
		b.Run(fmt.Sprint("jobs=", jobs), func(b *testing.B) {
			b.ReportAllocs()
			s := newSite(b)
			p := s.newProcess(ha.Options{})
			for b.Loop() {
				b.StopTimer()
				ids := p.runJobs(jobs, 2)
				d, quit := p.dispatch()
				must(d.Graphs.Recover(s.ctx))
				b.StartTimer()
				for _, id := range ids {
					require.NoError(b, d.Finish(s.ctx, id, nil))
				}
				quit()
			}
			require.Empty(b, blobs.Keys(b, s.bucket, ""))
		})
	}
}
