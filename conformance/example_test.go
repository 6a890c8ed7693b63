package conformance_test

import (
	"context"
	"testing"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/coord"
	"github.com/holdfast/holdfast/coord/memfake"
)

func testMyBackend(t *testing.T) {
	backend := memfake.New() // Start your own server here.
	conformance.Run(t, conformance.Harness{
		Open: func(_ context.Context, options ...coord.Option) (*coord.Client, error) {
			return coord.NewClient(backend, options...)
		},
	})
}

// One test function puts a backend through the whole suite.
func Example() {
	_ = testMyBackend // Name it TestMyBackend, and "go test" runs it.
	// Output:
}
