// Package grace gives work some time to finish after it has been told to stop.
package grace

import (
	"context"
	"time"
)

// Period returns a context that has its parent's values, and ends this long after the parent does.
func Period(parent context.Context, period time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(period, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
