package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// TaskLimit is a cgroup that can start no more threads or processes.
const TaskLimit FindingKind = "TaskLimit"

var taskLimit = Rule{
	Name: TaskLimit, Family: Exhaustion,
	Doc:   "A pod, a container, a daemon's cgroup or that of all pods has 90% of the tasks that it may have, or was refused one in the window.",
	Needs: []Need{needsPods},
	Rises: []analysis.Quantity{analysis.Threads},
	Check: OnNode(findTaskLimits),
}

// nearLimit is the share of its own limit at which a pod or a process is about to fail.
const nearLimit = 0.9

func atTaskLimit(u census.Usage) bool {
	return u.Tasks.Fullness() >= nearLimit || u.Tasks.Limit > 0 && u.RefusedForks > 0
}

func findTaskLimits(e *analysis.Examination) (result Result) {
	add := func(b blame, u census.Usage, remedy string) {
		has := "has " + number(u.Tasks.Now)
		if u.Tasks.Growth < 0 { // A program that is refused a thread often crashes.
			has = "had " + number(u.Tasks.Now-u.Tasks.Growth)
		}
		result.add(caused(b.cause(
			fmt.Sprintf("%s threads and processes, of the %s that it may have.", has, number(u.Tasks.Limit)), remedy+" "+b.look(),
			cite(e, artifact.CensusPods, fmt.Sprintf("in the window it gained %d, and the kernel refused it %d", u.Tasks.Growth, u.RefusedForks))).containedIf(b.pod != nil)))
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
	// Since Linux 6.11 a cgroup also counts what the limits of those within it refuse.
	aPodIsAtItsOwn := len(result.Causes) > 0
	for _, group := range e.Census.Pods.Groups {
		if len(group.Daemons) > 0 && atTaskLimit(group.Usage) {
			add(blameDaemon(group.Daemons[0]), group.Usage, raiseTasksMax(group))
		}
		if group.HoldsPods && atTaskLimit(group.Usage) && (!aPodIsAtItsOwn || group.Tasks.Fullness() >= nearLimit) {
			result.add(tasksOfAllPods(e, group))
		}
	}
	return result
}

// tasksOfAllPods blames the workload that has most of the tasks which all pods must share.
func tasksOfAllPods(e *analysis.Examination, all census.Group) Result {
	var tasks shares
	for _, pod := range e.Census.AllPods {
		tasks.add(blamePod(pod, ""), float64(pod.Usage().Tasks.Now))
	}
	full := fmt.Sprintf("The pods have %s of the %s threads and processes that they may have together", number(all.Tasks.Now), number(all.Tasks.Limit))
	seen := cite(e, artifact.CensusPods, fmt.Sprintf("in the window the kernel refused %s %d", all.Path, all.RefusedForks))
	if top := tasks.largest(); top.fraction >= tableHolderShare {
		return caused(top.causeThat(fmt.Sprintf("%s, and %s has %s.", full, top.who, number(int64(top.amount))),
			"Bound each pod with the kubelet's podPidsLimit. "+top.look(), seen))
	}
	return caused(blameNamed(v1alpha2.CulpritKernel, all.Path).causeThat(full+", and no one stands out.", "Run less on the node, or raise kernel.pid_max and restart the kubelet.", seen))
}
