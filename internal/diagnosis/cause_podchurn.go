package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// PodChurn is pods that are made and removed without end.
const PodChurn FindingKind = "PodChurn"

var podChurn = Rule{
	Name: PodChurn, Family: Work,
	Doc: "Pods of one workload start 12 times a minute, and at least 2 of them, and a third, end again within 15 s. " +
		"The pods of a rollout stay, and so do not count.",
	Needs:    []Need{needsPods, needsWindow},
	Explains: busyness,
	Check:    OnNode(findPodChurn),
}

const (
	churnPerMinute  = 12
	briefLife       = 15 * time.Second
	leastBriefPods  = 2
	leastBriefShare = 1.0 / 3
)

func findPodChurn(e *analysis.Examination) (result Result) {
	var started shares
	brief := map[string]int{}
	for _, pod := range e.Census.AllPods {
		if pod.Cgroup == nil || pod.Cgroup.Appeared.IsZero() || pod.Name == "" {
			continue
		}
		b := blamePod(pod, "")
		started.add(b, 1)
		if !pod.Cgroup.Vanished.IsZero() && pod.Cgroup.Vanished.Sub(pod.Cgroup.Appeared) <= briefLife {
			brief[b.group]++
		}
	}
	window := e.Census.Pods
	for _, s := range started.ranked() {
		perMinute := 60 * window.PerSecond(s.amount)
		if ended := brief[s.group]; perMinute < churnPerMinute || ended < leastBriefPods || float64(ended) < leastBriefShare*s.amount {
			continue
		}
		backing := []Evidence{cite(e, artifact.CensusPods, fmt.Sprintf("in %s, %.0f of them started, and %d of those ended again", lasting(window.Seconds), s.amount, brief[s.group]))}
		result.add(caused(s.causeThat(
			fmt.Sprintf("Pods like %s start %.0f times a minute, and end within seconds.", s.pod, perMinute),
			"Find what makes them, and slow it down or have each pod do more: "+shell.Command("kubectl", "-n", s.Namespace, "get", "events", "--sort-by=.lastTimestamp"),
			slices.Concat(backing, citeMachinery(e), citeDaemonWork(e, analysis.StartingAndStopping, analysis.PodSync))...)))
	}
	return result
}
