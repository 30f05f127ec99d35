package daemon

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// handOverTime is how long a daemon may take to free its profiler once the last user has left.
const handOverTime = 500 * time.Millisecond

// Query is what to ask a daemon for.
type Query struct {
	Path string
	// Length is how long a timed profile is to last. It is zero for anything else.
	Length time.Duration
	// EndsEarly says that a stop is to bring what the daemon has by then; see endpoint.getUntilStopped.
	EndsEarly bool
	// Impatient says that the profile can be had another way, so that a busy profiler is waited for only briefly.
	Impatient bool
}

// Timeouts bound a request.
type Timeouts struct {
	// Response is for the answer, beyond the query's length.
	Response time.Duration
	// Busy is for someone else's profile to end.
	Busy time.Duration
	// EarlyEnd is for a profile that was stopped to arrive.
	EarlyEnd time.Duration
}

// Response is the body of a daemon's answer.
type Response struct {
	io.ReadCloser
	// Asked is when the request that succeeded was sent.
	Asked time.Time

	from string
	// early says that the body ended before the query's length had passed.
	early  bool
	length time.Duration
}

// Close notes whether the response took as long as was asked.
func (r *Response) Close() error {
	r.early = time.Since(r.Asked) < r.length
	return r.ReadCloser.Close()
}

// CutShort returns the context's error if that ended a closed response before its time.
func (r *Response) CutShort(ctx context.Context) error {
	if r.early && ctx.Err() != nil {
		return fmt.Errorf("%s: %w", r.from, ctx.Err())
	}
	return nil
}

// Get sends a query to a daemon that has answered. While someone else holds the profiler it tries again.
func (d *Daemon) Get(ctx context.Context, q Query, timeouts Timeouts) (*Response, error) {
	path, timeout := q.Path, q.Length+timeouts.Response
	if q.Length > 0 {
		path = fmt.Sprintf("%s?seconds=%d", path, q.Length/time.Second)
	}
	if q.Impatient {
		timeouts.Busy = min(timeouts.Busy, handOverTime)
	}
	for giveUp := time.Now().Add(timeouts.Busy); ; {
		response, err := &Response{Asked: time.Now(), from: d.endpoint.name, length: q.Length}, error(nil)
		if q.EndsEarly {
			response.ReadCloser, err = d.endpoint.getUntilStopped(ctx, path, timeout, timeouts.EarlyEnd)
		} else {
			response.ReadCloser, err = d.endpoint.get(ctx, path, timeout)
		}
		switch {
		case err == nil:
			return response, nil
		case protocol.ReasonOf(err) != v1alpha2.ReasonProfilerBusy, timeouts.Busy == 0:
			return nil, err
		case time.Now().After(giveUp):
			return nil, fmt.Errorf("after %s of waiting, %w", timeouts.Busy, err)
		}
		if err := wait.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
