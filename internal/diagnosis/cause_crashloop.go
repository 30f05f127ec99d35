package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// CrashLoop is containers that restart so often that they keep the daemons busy.
const CrashLoop FindingKind = "CrashLoop"

var crashLoop = Rule{
	Name: CrashLoop, Family: Work,
	Doc: "A workload's containers that have each restarted twice, and are not up again for good, restart 10 times a minute together: in the window, " +
		"or on average since their pods came. One that has backed off to minutes costs the node nothing, and does not count.",
	Needs:    []Need{needsWorkloads, needsWindow},
	Explains: busyness,
	Check:    OnNode(findCrashLoops),
}

const (
	restartsPerMinute = 10
	// loopRestarts tells a loop from many pods that each failed once, as they may when a node starts.
	loopRestarts = 2
)

// restartRate is in restarts a minute. The kubelet waits longer before each, so a window can miss all
// of a young loop's, and the average over the pod's life stands in for them.
func restartRate(c *analysis.Census, pod *analysis.Pod, container census.WorkloadContainer) float64 {
	restarts := container.Restarts
	if restarts.Now < loopRestarts || pod.Spec.Gone || pod.Spec.Ended() {
		return 0
	}
	var perSecond float64
	// One restart in a window says little of the rate, if the last was minutes before it.
	if restarts.Growth > 1 {
		perSecond = c.Workloads.PerSecond(float64(restarts.Growth))
	}
	recovered := container.Running && restarts.Growth == 0 || container.Init && container.Waiting == ""
	if !recovered && !pod.Spec.Arrived.IsZero() {
		perSecond = max(perSecond, float64(restarts.Now)/max(c.End().Sub(pod.Spec.Arrived).Seconds(), c.Workloads.Seconds))
	}
	return 60 * perSecond
}

func findCrashLoops(e *analysis.Examination) (result Result) {
	var restarts shares
	for _, pod := range e.Census.AllPods {
		for _, container := range pod.Containers() {
			restarts.add(blamePod(pod, container.Name), restartRate(e.Census, pod, container))
		}
	}
	for _, s := range restarts.ranked() {
		if s.amount < restartsPerMinute {
			break
		}
		container := containerOf(s.pod, s.Container)
		says := fmt.Sprintf("its container %s has restarted %d times", container.Name, container.Restarts.Now)
		if exit := container.LastExit; exit != nil {
			says += fmt.Sprintf(", and last ended with code %d (%s)", exit.Code, exit.Reason)
		}
		result.add(caused(s.cause(
			fmt.Sprintf("restarts containers %.0f times a minute.", s.amount),
			"Fix what ends them, or scale the workload down until then. To see the last words: "+s.logs("--previous"),
			slices.Concat([]Evidence{cite(e, artifact.CensusWorkloads, says)}, citeMachinery(e), citeShims(e, s.pod), citeRunc(e, s.pod))...)))
	}
	return result
}

// containerOf returns the zero value if the kubelet did not list such a container.
func containerOf(pod *analysis.Pod, name string) census.WorkloadContainer {
	for _, container := range pod.Containers() {
		if container.Name == name {
			return container
		}
	}
	return census.WorkloadContainer{}
}
