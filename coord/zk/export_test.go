package zk

import (
	"context"

	"github.com/holdfast/holdfast/coord/driver"
)

// NewWithIdleWatchLimit is New with a limit that a test can cross.
func NewWithIdleWatchLimit(config Config, limit int) driver.Driver {
	e := newEnsemble(config)
	e.maxIdleWatches = limit
	return e
}

// NewWithResolver is New with another way to look up names.
func NewWithResolver(config Config, lookup func(ctx context.Context, host, port string) ([]string, error)) driver.Driver {
	e := newEnsemble(config)
	e.lookup = lookup
	return e
}
