//go:build linux

package podusage

import (
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
)

// fitToWindow scales what a group used between its own two readings to the window that all groups share.
//
// A runner that a hog keeps from the CPU takes many seconds to read all groups, so the last may be watched for a
// fraction of the window. Left as it is, the hog's usage would then look small. A small difference is left alone,
// and so is a span too short to tell a rate.
func fitToWindow(u census.Usage, watched, window time.Duration) census.Usage {
	if watched < time.Second || (window-watched).Abs() <= max(time.Second, window/10) {
		return u
	}
	factor := float64(window) / float64(watched)
	seconds := func(s float64) float64 { return cgroups.Seconds(time.Duration(s * factor * float64(time.Second))) }
	count := func(n int64) int64 { return int64(float64(n) * factor) }

	u.WatchedSeconds = cgroups.Seconds(watched)
	u.CPUSeconds, u.ThrottledSeconds = seconds(u.CPUSeconds), seconds(u.ThrottledSeconds)
	u.Periods, u.ThrottledPeriods = count(u.Periods), count(u.ThrottledPeriods)
	u.IOBytes, u.IOOperations = count(u.IOBytes), count(u.IOOperations)
	if u.Waits != nil {
		u.Waits = &census.Waits{CPU: seconds(u.Waits.CPU), Memory: seconds(u.Waits.Memory), IO: seconds(u.Waits.IO)}
	}
	return u
}
