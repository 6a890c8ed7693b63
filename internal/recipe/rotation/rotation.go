// Package rotation lets package ha put more work into the commit with which a handle
// store adds an entry. The request travels in the context, as net/http/httptrace's
// hooks do, which keeps it out of the store's API.
package rotation

import (
	"context"

	"github.com/holdfast/holdfast/coord"
)

// Plan is work that an add does as well if it can. If the server refuses any of it,
// the store adds without.
type Plan struct {
	// Remove names an entry that the store has locked, or is empty. Its blob is
	// deleted in the background.
	Remove string
	Ops    []coord.Op
}

// Request is for one add.
type Request struct {
	// LeastBlobNumber bounds the count in the key of the value's blob.
	LeastBlobNumber uint64
	// Plan is called once the value is stored, so that what it locks is not held
	// during an upload.
	Plan func() Plan
	// Done is the part of the plan that is known to have been committed.
	Done Plan
}

type key struct{ entry string }

// With returns a context under which an add of the entry at this path serves r.
func With(ctx context.Context, entry string, r *Request) context.Context {
	return context.WithValue(ctx, key{entry}, r)
}

// From returns nil if there is no request for the entry.
func From(ctx context.Context, entry string) *Request {
	r, _ := ctx.Value(key{entry}).(*Request)
	return r
}
