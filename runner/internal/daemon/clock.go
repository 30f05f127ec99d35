package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// ClockReading is a server's time, from the Date header of an answer. The server's clock
// was in the second that begins at Date, at some moment between Asked and Answered.
type ClockReading struct {
	Date time.Time
	// Asked and Answered are by this process's monotonic clock, which nobody can set.
	Asked, Answered time.Time
}

// AheadOf returns the least by which the readings show one clock to be ahead of the other. It
// is negative for a clock that is behind, and 0 if the two may agree.
func (r ClockReading) AheadOf(other ClockReading) time.Duration {
	difference := r.Date.Sub(other.Date)
	least := difference - time.Second - r.Answered.Sub(other.Asked)
	most := difference + time.Second - r.Asked.Sub(other.Answered)
	return max(least, min(most, 0))
}

// LatestNow returns the latest that the server's clock can show at this moment.
func (r ClockReading) LatestNow() time.Time { return r.Date.Add(time.Second + time.Since(r.Asked)) }

// ReadKubeletClock is for a kubelet that has answered. The API server's proxy passes the kubelet's own date on.
func (d *Daemon) ReadKubeletClock(ctx context.Context) (ClockReading, error) {
	return d.endpoint.readClock(ctx, "/healthz/ping")
}

// ReadAPIServerClock needs no rights, as everyone may ask an API server for its version.
func (k KubeletAccess) ReadAPIServerClock(ctx context.Context) (ClockReading, error) {
	if k.APIServer == "" {
		return ClockReading{}, errors.New("there is no API server to ask")
	}
	return kubeletClient{KubeletAccess: k}.throughAPIServer("the API server", strings.TrimRight(k.APIServer, "/")).readClock(ctx, "/version")
}

func (e *endpoint) readClock(ctx context.Context, path string) (ClockReading, error) {
	asked := time.Now()
	body, err := e.send(ctx, path, time.Minute, keepConnection)
	if err != nil {
		return ClockReading{}, err
	}
	defer body.Close()
	date, err := http.ParseTime(body.date)
	if err != nil {
		return ClockReading{}, fmt.Errorf("%s gave no date: %w", e.name, err)
	}
	return ClockReading{Date: date, Asked: asked, Answered: time.Now()}, nil
}
