// Package oneshot lets a recipe ask package coord for a watch that ends at its first hint.
package oneshot

import "context"

type key struct{}

// Watch returns a context under which a session's watch yields its first state, and ends
// without an error once that may have changed. It spares a read to a caller who would go on
// to read something else. A driver may close the channel of such a watch in place of a hint.
func Watch(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// IsAsked tells whether ctx comes from [Watch].
func IsAsked(ctx context.Context) bool { return ctx.Value(key{}) != nil }
