package runner

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// query is what to ask a daemon for.
type query struct {
	path string
	// length is how long a timed profile is to last. It is zero for anything else.
	length time.Duration
	// endsEarly says that a stop is to bring what the daemon has by then; see endpoint.getUntilStopped.
	endsEarly bool
}

// request returns a daemon's response, and when it was asked for that. While someone
// else holds the profiler it tries again, for a bounded time.
func (c *collector) request(ctx context.Context, t *target, q query) (body io.ReadCloser, asked time.Time, err error) {
	path, timeout := q.path, q.length+c.patience.response
	if q.length > 0 {
		path = fmt.Sprintf("%s?seconds=%d", path, q.length/time.Second)
	}
	for giveUp := time.Now().Add(c.patience.busy); ; {
		if asked = time.Now(); q.endsEarly {
			body, err = t.endpoint.getUntilStopped(ctx, path, timeout, c.patience.earlyEnd)
		} else {
			body, err = t.endpoint.get(ctx, path, timeout)
		}
		if err == nil || reasonOf(err) != v1alpha2.ReasonProfilerBusy {
			return body, asked, err
		}
		if time.Now().After(giveUp) {
			return nil, asked, fmt.Errorf("after %s of waiting, %w", c.patience.busy, err)
		}
		if err := sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, asked, err
		}
	}
}
