package analysis

import (
	"context"
	"runtime"
)

// maxWorkers bounds the memory that files in progress take on a large machine.
const maxWorkers = 8

// InOrder runs work on several items at a time, and hands the results to fold one by
// one in the items' order. So sums repeat exactly, and few results are in memory at once.
func InOrder[T, R any](ctx context.Context, items []T, work func(T) R, fold func(R)) error {
	pending := make(chan chan R, min(runtime.GOMAXPROCS(0), maxWorkers))
	go func() {
		defer close(pending)
		for _, item := range items {
			if ctx.Err() != nil {
				return
			}
			result := make(chan R, 1)
			pending <- result
			go func() { result <- work(item) }()
		}
	}()
	for result := range pending {
		fold(<-result)
	}
	return ctx.Err()
}
