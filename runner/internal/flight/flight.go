// Package flight deduplicates concurrent calls that have the same key.
package flight

import (
	"context"

	"golang.org/x/sync/singleflight"
)

// Group is a typed, context-aware singleflight.Group. The zero value is ready to use.
type Group[T any] struct{ group singleflight.Group }

// Do starts operation, or joins the call in progress for key. The operation continues after ctx is canceled, because
// other callers may join later, so it needs its own timeout.
func (g *Group[T]) Do(ctx context.Context, key string, operation func(context.Context) (T, error)) (T, error) {
	results := g.group.DoChan(key, func() (any, error) { return operation(context.WithoutCancel(ctx)) })
	select {
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	case result := <-results:
		value, _ := result.Val.(T)
		return value, result.Err
	}
}
