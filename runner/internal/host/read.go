package host

import (
	"context"
	"fmt"
	"time"
)

// readTimeout is far above what a healthy node takes to read a small file.
const readTimeout = 3 * time.Second

// ReadUntil returns what read does, or gives up on it when ctx is done. Nothing can
// interrupt a read of a dead mount, or of the memory of a process that is stuck on one,
// so its goroutine stays until the kernel lets it go.
func ReadUntil[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var nothing T
		return nothing, fmt.Errorf("a read on the node is stuck: %w", ctx.Err())
	}
}

// ReadPromptly is ReadUntil for a read that should take no time.
func ReadPromptly[T any](read func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	return ReadUntil(ctx, read)
}
