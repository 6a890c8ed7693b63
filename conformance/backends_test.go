package conformance

import (
	"context"
	"os"
	"testing"

	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/etcd/embedded"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/coord/memfake/zkserver"
	_ "github.com/holdfast/holdfast/coord/zk"
)

func atURL(url string) Harness {
	return Harness{Open: func(ctx context.Context, options ...coord.Option) (*coord.Client, error) {
		return coord.Open(ctx, url, options...)
	}}
}

func TestMemfake(t *testing.T) {
	fake := memfake.New()
	Run(t, Harness{
		Open: func(_ context.Context, options ...coord.Option) (*coord.Client, error) {
			return coord.NewClient(fake, options...)
		},
		Synctest: true,
	})
}

func TestEmbeddedEtcd(t *testing.T) {
	t.Parallel()
	Run(t, atURL(embedded.StartTest(t).URL("/suite")))
}

func TestFakeZooKeeper(t *testing.T) {
	t.Parallel()
	Run(t, atURL(zkserver.Start(t).URL()))
}

// TestYourServer is what "make conformance COORD=URL" runs.
func TestYourServer(t *testing.T) {
	url := os.Getenv("CONFORMANCE_COORD")
	if url == "" {
		t.Skip("set CONFORMANCE_COORD to the URL of a server to check")
	}
	Run(t, atURL(url))
}
