package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// CrashLoop is containers that restart so often that they keep the daemons busy.
const CrashLoop FindingKind = "CrashLoop"

var crashLoop = Rule{
	Name: CrashLoop, Family: Work,
	Doc: "A workload's containers restart 10 times a minute, and twice in the window, after 3 restarts or more of one of them. " +
		"One that has backed off to minutes costs the node nothing, and does not count.",
	Needs:    []Need{needsWorkloads, needsWindow},
	Explains: busyness,
	Check:    OnNode(findCrashLoops),
}

const (
	restartsPerMinute = 10
	// loopRestarts tells a loop from many pods that each failed once, as they may when a node starts.
	loopRestarts = 3
)

func findCrashLoops(e *analysis.Examination) (result Result) {
	var restarts shares
	for _, pod := range e.Census.AllPods {
		for _, container := range pod.Containers() {
			if container.Restarts.Now >= loopRestarts {
				restarts.add(blamePod(pod, container.Name), float64(container.Restarts.Growth))
			}
		}
	}
	for _, s := range restarts.ranked() {
		perMinute := 60 * e.Census.Workloads.PerSecond(s.amount)
		if s.amount < 2 || perMinute < restartsPerMinute {
			break
		}
		container := containerOf(s.pod, s.Container)
		says := fmt.Sprintf("its container %s has restarted %d times", container.Name, container.Restarts.Now)
		if exit := container.LastExit; exit != nil {
			says += fmt.Sprintf(", and last ended with code %d (%s)", exit.Code, exit.Reason)
		}
		result.add(caused(s.cause(
			fmt.Sprintf("restarts containers %.0f times a minute.", perMinute),
			"Fix what ends them, or scale the workload down until then. To see the last words: "+s.logs("--previous"),
			append([]Evidence{cite(e, artifact.CensusWorkloads, says)}, citeMachinery(e)...)...)))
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
