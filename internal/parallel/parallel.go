// Package parallel does the same work for many items side by side.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each calls do for each item and its index, so many at a time. After an error it starts no more, and ends do's context.
func Each[T any](ctx context.Context, atOnce int, items []T, do func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i, item)
		})
	}
	return group.Wait()
}
