package s3_test

import (
	"context"
	"testing"

	"github.com/holdfast/holdfast/blob"
	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/memfake"
	"github.com/holdfast/holdfast/internal/testenv/s3server"
)

func TestHandleStore(t *testing.T) { checkHandleStore(t, s3server.Fake(t)) }

func checkHandleStore(t *testing.T, server *s3server.Server) {
	fake, bucket := memfake.New(), open(t, server.URL("handles"))
	conformance.Run(t, conformance.Harness{
		Open: func(_ context.Context, options ...coord.Option) (*coord.Client, error) {
			return coord.NewClient(fake, options...)
		},
		Bucket: func(*testing.T) blob.Bucket { return bucket },
		Topics: []string{"handlestore"},
	})
}
