package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// OOMKills is a pod whose processes the kernel kills again and again at its memory limit.
const OOMKills FindingKind = "OOMKills"

var oomKills = Rule{
	Name: OOMKills, Family: Starvation,
	Doc: "The kernel has killed a workload's processes at their own memory limit twice in 10 minutes, and last within a minute of the window. " +
		"The cgroups, the kernel's log and the containers' last exits each show it.",
	Needs: []Need{needsPods},
	Check: OnNode(findOOMKills),
}

const leastKills, recentKill = 2, time.Minute

// kills is what one source of evidence says of a pod's.
type kills struct {
	count   int64
	recent  bool
	backing Evidence
}

func findOOMKills(e *analysis.Examination) (result Result) {
	logged := loggedKills(e)
	var killed shares
	backing := map[*analysis.Pod][]Evidence{}
	for _, pod := range e.Census.AllPods {
		// The counters and the kubelet do not tell a pod that passed its limit from one that died for the node's sake.
		if atOwnLimit, isVictim := logged[pod.UID]; isVictim && atOwnLimit.count == 0 {
			continue
		}
		container, exits := killedContainer(e, pod)
		var most int64
		var recent bool
		for _, k := range []kills{countedKills(e, pod), logged[pod.UID], exits} {
			if k.count > 0 {
				most, recent, backing[pod] = max(most, k.count), recent || k.recent, append(backing[pod], k.backing)
			}
		}
		if recent && most >= leastKills {
			killed.add(blamePod(pod, container), float64(most))
		}
	}
	for _, s := range killed.ranked() {
		does := "keeps running out of memory"
		if limit := cmp.Or(containerOf(s.pod, s.Container).MemoryLimit, s.pod.Usage().Memory.Limit); limit > 0 {
			does += " at its limit of " + inBytes(limit)
		}
		result.add(caused(s.cause(fmt.Sprintf("%s: the kernel has killed its processes %.0f times.", does, s.amount),
			"Raise its memory limit, or fix what grows. "+s.look(), backing[s.pod]...).containedIf(true)))
	}
	return result
}

func countedKills(e *analysis.Examination, pod *analysis.Pod) kills {
	if pod.Cgroup == nil || !slices.ContainsFunc(pod.Cgroup.Containers, func(c census.Container) bool { return c.Memory.Limit > 0 }) && pod.Cgroup.Memory.Limit == 0 {
		return kills{}
	}
	count := pod.Cgroup.OOMKills
	return kills{count, true, cite(e, artifact.CensusPods, fmt.Sprintf("its cgroups count %s in the window", analysis.Count(count, "OOM kill")))}
}

// loggedKills has the UID of each pod in which the kernel has killed. It counts only the kills at the pod's own limit.
func loggedKills(e *analysis.Examination) map[string]kills {
	logged := map[string]kills{}
	for _, kill := range kernelSaid(e.Census, evidence.OOMKill) {
		known := logged[kill.PodUID()]
		if kill.AtOwnLimit() {
			count := known.count + 1
			known = kills{count, e.Census.Pods.From.Sub(kill.Time) <= recentKill, citeLogsFile(e,
				fmt.Sprintf("the kernel logged %s of its processes, the last of %s at %s", analysis.Count(count, "OOM kill"), kill.Task.Name, kill.Time.UTC().Format(time.TimeOnly+" MST")))}
		}
		logged[kill.PodUID()] = known
	}
	return logged
}

// killedContainer goes by the kubelet, which tells only how a container last ended. So its earlier
// restarts count only if they are known to be recent: those of a young pod, or within the window.
func killedContainer(e *analysis.Examination, pod *analysis.Pod) (name string, _ kills) {
	for _, container := range pod.Containers() {
		exit, began := container.LastExit, e.Census.Pods.From
		if exit == nil || exit.Reason != "OOMKilled" || container.MemoryLimit == 0 {
			continue
		}
		count := max(container.Restarts.Growth, 1)
		if began.Sub(pod.Spec.Arrived) <= census.LogAge {
			count = max(count, container.Restarts.Now)
		}
		return container.Name, kills{count, began.Sub(exit.Time) <= recentKill,
			cite(e, artifact.CensusWorkloads, fmt.Sprintf("its container %s last ended as OOMKilled, and has restarted %d times", container.Name, container.Restarts.Now))}
	}
	return "", kills{}
}
