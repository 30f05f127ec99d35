package agent

import (
	"slices"
	"time"

	"k8s.io/client-go/util/flowcontrol"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// Meter returns the cores that a daemon uses and the memory that it holds, or 0 for what is not known.
type Meter func(v1alpha2.Target) (cores float64, residentBytes int64)

// An agent sends reportBurst reports at once, and then one in each reportInterval. That bounds what
// a threshold which a whole fleet keeps crossing, or an API server that fails, can cost.
const (
	reportBurst    = 5
	reportInterval = 30 * time.Second
)

// thresholdWatch decides which thresholds the node meets, and when to say so.
type thresholdWatch struct {
	meter   Meter
	limiter flowcontrol.PassiveRateLimiter
	// reached has since when each threshold has been reached by every reading.
	reached map[protocol.Threshold]time.Time
	// reported are those that the manager last heard of, at reportedAt. unsure says that a later report may have arrived.
	reported   []protocol.Threshold
	reportedAt time.Time
	unsure     bool
	reports    int64
}

// check takes a reading, and returns a report if one is due. The caller then tells sent how that went.
func (w *thresholdWatch) check(thresholds []protocol.Threshold, now time.Time) (report protocol.UsageReport, due bool) {
	type use struct {
		cores    float64
		resident int64
	}
	uses, reached := map[v1alpha2.Target]use{}, map[protocol.Threshold]time.Time{}
	report.Met = []protocol.MetThreshold{}
	for _, t := range thresholds {
		u, read := uses[t.Target]
		if !read && slices.Contains(v1alpha2.Targets(), t.Target) { // A later release may have more.
			u.cores, u.resident = w.meter(t.Target)
			uses[t.Target] = u
		}
		if !t.ReachedBy(u.cores, u.resident) {
			continue
		}
		since, known := w.reached[t]
		if !known {
			since = now
		}
		if reached[t] = since; now.Sub(since) >= t.For() {
			report.Met = append(report.Met, protocol.MetThreshold{Threshold: t, Seconds: uint32((now.Sub(since) - t.For()) / time.Second)})
		}
	}
	w.reached = reached

	changed := w.unsure || !slices.Equal(thresholdsIn(report), w.reported)
	repeat := len(report.Met) > 0 && now.Sub(w.reportedAt) >= protocol.UsageHeartbeat
	if !changed && !repeat || !w.limiter.TryAccept() {
		return report, false
	}
	w.reports++
	report.Number = w.reports
	return report, true
}

func (w *thresholdWatch) sent(report protocol.UsageReport, now time.Time, err error) {
	if w.unsure = err != nil; err == nil {
		w.reported, w.reportedAt = thresholdsIn(report), now
	}
}

// settled reports whether there is no report to take back. One that was left standing when the last Trigger went
// would fire the next, though the fault has passed.
func (w *thresholdWatch) settled() bool { return len(w.reported) == 0 && !w.unsure }

func thresholdsIn(report protocol.UsageReport) (thresholds []protocol.Threshold) {
	for _, met := range report.Met {
		thresholds = append(thresholds, met.Threshold)
	}
	return thresholds
}
