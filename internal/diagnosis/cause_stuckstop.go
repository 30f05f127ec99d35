package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// StuckStop is a pod that was deleted and does not end.
const StuckStop FindingKind = "StuckStop"

var stuckStop = Rule{
	Name: StuckStop, Family: Hang,
	Doc:      "A deleted pod was past its grace period by 5 s as the window opened, and at its end still has processes, or a call to stop it under way. It is late by twice what the node usually takes to make a sandbox.",
	Needs:    []Need{needsWorkloads, needsWindow},
	Explains: slowness,
	Check:    OnNode(findStuckStops),
}

// stopMargin covers the kill that follows a grace period, and a hook's two extra seconds.
const stopMargin = 5 * time.Second

func isOverdue(spec *census.Workload, now time.Time) bool {
	return !spec.Gone && !spec.StopBy.IsZero() && now.Sub(spec.StopBy) > stopMargin
}

// overduePods returns those that were past their grace period for the whole window.
func overduePods(c *analysis.Census) []*analysis.Pod {
	return slices.DeleteFunc(slices.Clone(c.AllPods), func(pod *analysis.Pod) bool {
		return pod.Spec == nil || !isOverdue(pod.Spec, byAPIServer(c, c.Workloads.From))
	})
}

func findStuckStops(e *analysis.Examination) Result {
	c := e.Census
	// While other pods end, these may only be last in a long line.
	if e.Operations["stop_container"].Succeeded() > 0 {
		return Result{}
	}
	stopping := slices.ContainsFunc(unansweredCalls(e), func(call analysis.WaitingCall) bool { return strings.HasPrefix(call.Method, "Stop") })
	var late shares
	for _, pod := range overduePods(c) {
		running := slices.ContainsFunc(pod.Spec.Containers, func(container census.WorkloadContainer) bool { return container.Running })
		overdue := c.End().Sub(pod.Spec.StopBy)
		if (pod.Usage().Tasks.Now > 0 || running && stopping) && !usualForTheNode(e, overdue) {
			late.add(blamePod(pod, ""), overdue.Seconds())
		}
	}
	top := late.largest()
	if top.pod == nil {
		return Result{}
	}
	blocked := slices.DeleteFunc(slices.Clone(e.Blocked), func(task evidence.BlockedTask) bool {
		p := c.Process(task.PID)
		return p == nil || p.PodUID != top.pod.UID
	})
	return caused(top.cause(
		fmt.Sprintf("was deleted, and is still there %s after its grace period.", lasting(top.most)),
		"See what its processes wait for, on the node. Deleting it by force would hide it and end nothing. "+top.look(),
		slices.Concat([]Evidence{cite(e, artifact.CensusWorkloads, "it was to have stopped by "+top.pod.Spec.StopBy.UTC().Format(time.RFC3339))},
			citeBlocked(e, blocked), citeWaitingCalls(e))...))
}
