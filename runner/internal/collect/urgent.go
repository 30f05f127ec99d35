package collect

import (
	"context"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// What an urgent collection allows. Someone is waiting for it, so a stuck daemon may delay
// it by only a few seconds. A slow one must not pass for stuck, so every daemon has the whole
// window to give its first answer, and what was asked of it then keeps its usual budget.
const (
	// minFirstAnswer is for a window too short to tell a slow daemon from a stuck one.
	minFirstAnswer = 10 * time.Second
	// overtime is how long after the window a daemon's first answer may come.
	overtime = 2 * time.Second
	// lastReading is for a routine request after the window, and for the one goroutine dump
	// that a signal may still get from a runtime that never answered.
	lastReading = 3 * time.Second
	// stoppedFor is how long a process must stay stopped to be given up. Some tools limit a
	// process's CPU by stopping it many times a second.
	stoppedFor = time.Second
)

// hurried returns the timeouts of an urgent collection of this duration.
func (t Timeouts) hurried(duration time.Duration) Timeouts {
	t.Connect = min(t.Connect, max(duration+overtime, minFirstAnswer))
	t.Window = min(t.Window, time.Second)
	t.EarlyEnd = min(t.EarlyEnd, 2*time.Second)
	t.Busy = 0
	return t
}

// canDoWithout reports whether an error fails no urgent collection, as it says nothing of the node's health.
func canDoWithout(err error) bool {
	reason := protocol.ReasonOf(err)
	return reason == v1alpha2.ReasonProfilerBusy || reason == v1alpha2.ReasonSamplingUnavailable || reason == v1alpha2.ReasonSamplingIncomplete
}

// limit returns the context of one call of a source. A kubelet's metrics hang for as long as
// the runtime does, and an urgent collection does not wait for what nobody asked for.
func (s *scheduler) limit(ctx context.Context, source *Source, phase Phase) (context.Context, context.CancelFunc) {
	switch {
	case !s.Urgent || source.AskedFor != nil || source.Scope == Node:
		return ctx, func() {}
	case phase == After && s.abandoned.Load():
		return context.WithTimeout(ctx, lastReading/3)
	case phase == After:
		return context.WithTimeout(ctx, lastReading)
	default:
		return context.WithTimeout(ctx, s.Timeouts.Connect)
	}
}

// abandonIfStopped gives up on a daemon whose process is stopped when the window has passed.
// It may have answered at first, and each request that it then left open would last out its budget.
func (s *scheduler) abandonIfStopped(ctx context.Context, d *daemon.Daemon, windowEnd time.Time, abandon context.CancelCauseFunc) {
	const interval = 50 * time.Millisecond
	if wait.Sleep(ctx, time.Until(windowEnd)) != nil {
		return
	}
	for ran := time.Now(); wait.Sleep(ctx, interval) == nil; {
		if !s.Host.Stopped(d.PID) {
			ran = time.Now()
		} else if time.Since(ran) >= stoppedFor {
			s.abandoned.Store(true)
			abandon(protocol.Faultf(v1alpha2.ReasonTargetTimeout, "its process %d is stopped by a signal or a debugger", d.PID))
		}
	}
}
