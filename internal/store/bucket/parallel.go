package bucket

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// parallelFiles is how many of a node's files are on their way at a time. Most are small, so their time is that of the round trip.
const parallelFiles = 4

// EachFile calls transfer for a node's files, several at a time, and stops at the first error. The
// first file goes alone, so that a store that is down or refuses the key gets one request.
func EachFile[File any](ctx context.Context, files []File, transfer func(context.Context, File) error) error {
	if len(files) == 0 {
		return nil
	}
	if err := transfer(ctx, files[0]); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, file := range files[1:] {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return transfer(ctx, file)
		})
	}
	return group.Wait()
}
