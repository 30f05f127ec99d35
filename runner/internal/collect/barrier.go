package collect

import (
	"context"
	"time"
)

// barrier lets a number of goroutines go on together, or without the slow ones after a timeout.
type barrier struct {
	waiting  chan struct{}
	released context.Context
	release  context.CancelFunc
}

func newBarrier(parties int, timeout time.Duration) *barrier {
	b := &barrier{waiting: make(chan struct{}, parties-1)}
	b.released, b.release = context.WithTimeout(context.Background(), timeout)
	return b
}

func (b *barrier) wait() {
	select {
	case b.waiting <- struct{}{}:
		<-b.released.Done()
	default: // All the others are waiting.
		b.release()
	}
}
