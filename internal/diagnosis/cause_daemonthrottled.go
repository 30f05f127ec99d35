package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// DaemonThrottled is a daemon that its own cgroup's CPU limit holds back.
const DaemonThrottled FindingKind = "DaemonThrottled"

var daemonThrottled = Rule{
	Name: DaemonThrottled, Family: Starvation,
	Doc:      "A cgroup that a daemon is in used up its CPU quota in a fifth of the periods in which it ran, and was held for a tenth of the window.",
	Needs:    []Need{needsPods, needsWindow},
	Explains: also(slowness, PressureOutlier),
	Check:    OnNode(findThrottledDaemons),
}

const throttledPeriods, throttledTime = 0.2, 0.1

func findThrottledDaemons(e *analysis.Examination) (result Result) {
	window := e.Census.Pods
	for _, g := range window.Groups {
		periods := float64(g.ThrottledPeriods) / float64(max(g.Periods, 1))
		if !boundsADaemon(g) || periods < throttledPeriods || window.PerSecond(g.ThrottledSeconds) < throttledTime {
			continue
		}
		result.add(caused(blameDaemon(g.Daemons[0]).cause(
			fmt.Sprintf("is held back by a CPU limit of %s, which it used up in %s of its periods.", inCores(g.CPULimit), percent(periods)),
			fmt.Sprintf("Raise or remove the limit of the cgroup %s, which is CPUQuota in a systemd unit.", g.Path),
			cite(e, artifact.CensusPods, fmt.Sprintf("%s was throttled for %s in %s, added up over its CPUs", g.Path, analysis.Seconds.Format(g.ThrottledSeconds), lasting(window.Seconds))))))
	}
	return result
}

// boundsADaemon reports whether a cgroup's limits are meant for a daemon. The root holds the pods too, and its limits are the node's size.
func boundsADaemon(g census.Group) bool { return len(g.Daemons) > 0 && g.Path != "/" }
