package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// TaskLimit is a cgroup that can start no more threads or processes.
const TaskLimit FindingKind = "TaskLimit"

var taskLimit = Rule{
	Name: TaskLimit, Family: Exhaustion,
	Doc:   "A pod, a container or a daemon's cgroup has 90% of the tasks that it may have, or was refused one in the window.",
	Needs: []Need{needsPods},
	Check: OnNode(findTaskLimits),
}

// nearLimit is the share of its own limit at which a pod or a process is about to fail.
const nearLimit = 0.9

func atTaskLimit(u census.Usage) bool {
	return u.Tasks.Fullness() >= nearLimit || u.Tasks.Limit > 0 && u.RefusedForks > 0
}

func findTaskLimits(e *analysis.Examination) (result Result) {
	add := func(b blame, u census.Usage, remedy string) {
		result.add(caused(b.cause(
			fmt.Sprintf("has %s threads and processes, of the %s that it may have.", number(u.Tasks.Now), number(u.Tasks.Limit)), remedy+" "+b.look(),
			cite(e, artifact.CensusPods, fmt.Sprintf("in the window it gained %d, and the kernel refused it %d", u.Tasks.Growth, u.RefusedForks)))))
	}
	const podRemedy = "Bound its threads, or raise the kubelet's podPidsLimit if it needs that many."
	for _, pod := range e.Census.AllPods {
		if pod.Cgroup == nil {
			continue
		}
		for _, container := range pod.Cgroup.Containers {
			if atTaskLimit(container.Usage) {
				add(blamePod(pod, container.Name), container.Usage, podRemedy)
			}
		}
		if atTaskLimit(pod.Cgroup.Usage) {
			add(blamePod(pod, ""), pod.Cgroup.Usage, podRemedy)
		}
	}
	for _, group := range e.Census.Pods.Groups {
		if len(group.Daemons) > 0 && atTaskLimit(group.Usage) {
			add(blameDaemon(group.Daemons[0]), group.Usage, fmt.Sprintf("Raise the limit of the cgroup %s, which is TasksMax in a systemd unit.", group.Path))
		}
	}
	return result
}
