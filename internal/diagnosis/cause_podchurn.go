package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// PodChurn is pods that are made and removed without end.
const PodChurn FindingKind = "PodChurn"

var podChurn = Rule{
	Name: PodChurn, Family: Work,
	Doc: "Pods of one workload start 12 times a minute, and 2 or more, a third as many, have just ended within 15 s of their start. " +
		"At least 4 have come or gone. The pods of a rollout stay, and so do not count.",
	Needs:    []Need{needsPods, needsWindow},
	Explains: busyness,
	Check:    OnNode(findPodChurn),
}

const (
	churnPerMinute = 12
	briefLife      = 15 * time.Second
	leastBriefPods = 2
	// leastPassingPods must have come or gone, which is more than a small Job has.
	leastPassingPods = 4
	leastBriefShare  = 1.0 / 3
)

func findPodChurn(e *analysis.Examination) (result Result) {
	var started shares
	brief, passing := map[string]int{}, map[string]int{}
	for _, pod := range e.Census.AllPods {
		b, finished := blamePod(pod, ""), finishedAtOnce(pod, e.Census.End())
		if pod.Name != "" && pod.Cgroup != nil && !pod.Cgroup.Appeared.IsZero() {
			started.add(b, 1)
		}
		if cameAndWent(pod) || finished {
			brief[b.group]++
		}
		if cgroup := pod.Cgroup; cgroup != nil && (!cgroup.Appeared.IsZero() || !cgroup.Vanished.IsZero()) || finished {
			passing[b.group]++
		}
	}
	window := e.Census.Pods
	for _, s := range started.ranked() {
		perMinute := 60 * window.PerSecond(s.amount)
		if ended := brief[s.group]; perMinute < churnPerMinute || passing[s.group] < leastPassingPods || ended < leastBriefPods || float64(ended) < leastBriefShare*s.amount {
			continue
		}
		backing := []Evidence{cite(e, artifact.CensusPods, fmt.Sprintf("in %s, %.0f of them started; %d have lately ended within seconds", lasting(window.Seconds), s.amount, brief[s.group]))}
		result.add(caused(s.causeThat(
			fmt.Sprintf("Pods like %s start %.0f times a minute, and end within seconds.", s.pod, perMinute),
			"Find what makes them, and slow it down or have each pod do more: "+shell.Command("kubectl", "-n", s.Namespace, "get", "events", "--sort-by=.lastTimestamp"),
			slices.Concat(backing, citeMachinery(e), citeRunc(e, s.pod), citePlugins(e), citeDaemonWork(e, analysis.StartingAndStopping, analysis.PodSync))...)))
	}
	return result
}

// cameAndWent reports whether a pod had a short life within the window.
func cameAndWent(pod *analysis.Pod) bool {
	cgroup := pod.Cgroup
	return cgroup != nil && !cgroup.Appeared.IsZero() && !cgroup.Vanished.IsZero() && cgroup.Vanished.Sub(cgroup.Appeared) <= briefLife
}

// finishedAtOnce reports whether a pod ran to its end in seconds, within the last minute. A node
// that is slow from such pods takes longer than a window to start one and clear it away.
func finishedAtOnce(pod *analysis.Pod, now time.Time) bool {
	// A pod that is deleted, as in a rollout, ends too.
	if pod.Spec == nil || !pod.Spec.StopBy.IsZero() || !pod.Spec.Ended() || now.Sub(pod.Spec.Arrived) > time.Minute {
		return false
	}
	return !slices.ContainsFunc(pod.Spec.Containers, func(c census.WorkloadContainer) bool {
		return c.LastExit == nil || c.LastExit.Time.Sub(pod.Spec.Arrived) > briefLife
	})
}
