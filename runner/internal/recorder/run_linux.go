package recorder

import (
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

const (
	// cpuShare bounds the CPU that the readings take, at one part in so many of a core.
	cpuShare = 500
	// longestInterval still gives a fault of a minute two readings.
	longestInterval = 30 * time.Second
	// costsKept is how many readings the interval is chosen by.
	costsKept = 5
)

// Run reads the node until ctx ends.
func (r *Recorder) Run(ctx context.Context, log *slog.Logger) {
	// This parses much that a sick node can make strange, and a bug here must not cost the agent its Tasks.
	defer func() {
		if problem := recover(); problem != nil {
			log.Error("No more history is kept, because of a bug in the agent", "panic", problem, "stack", string(debug.Stack()))
		}
	}()
	node := newNodeReader(r.daemons, r.now)
	earlier := node.read()
	var costs []time.Duration
	for wait.Sleep(ctx, intervalFor(costs)) == nil {
		used := cpuUsed()
		later := node.read()
		r.add(later.since(earlier))
		earlier, costs = later, append(costs[max(len(costs)-costsKept+1, 0):], cpuUsed()-used)
	}
}

// intervalFor goes by the cheapest of the last readings, as the cost of each includes whatever else the process did meanwhile.
func intervalFor(costs []time.Duration) time.Duration {
	if len(costs) < costsKept {
		return Interval
	}
	return min(max(cpuShare*slices.Min(costs), Interval), longestInterval)
}

// cpuUsed returns the CPU time of this process.
func cpuUsed() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Without it, everything seems to be free.
	return time.Duration(used.Nano())
}
