package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// CPUHog is a pod or a process that takes CPU beyond what it asked for, while others wait for it.
const CPUHog FindingKind = "CPUHog"

var cpuHog = Rule{
	Name: CPUHog, Family: Starvation,
	Doc: "The node's CPUs are 85% busy, and others wait for them. A workload or a program outside the pods uses a quarter of them beyond " +
		"what it asked for, which is half of all such excess and a third of what the node uses. With no such culprit, but half of the CPUs taken so, it is a finding.",
	Needs:    []Need{needsPods, needsProcesses, needsWindow},
	Explains: also(slowness, SlowTool, PressureOutlier),
	Rises:    []analysis.Quantity{analysis.CPUUse},
	Check:    OnNode(findCPUHog),
}

const (
	saturated = 0.85
	hogShare  = 0.25
	// othersWait is the least number of other tasks that wait for a CPU, on average.
	othersWait = 0.02
)

func findCPUHog(e *analysis.Examination) Result {
	c := e.Census
	capacity, busy := cpuUse(c.Pods)
	if busy < saturated {
		return Result{}
	}
	var excess shares
	for _, pod := range c.AllPods {
		u := pod.Usage()
		excess.add(blamePod(pod, ""), c.Pods.PerSecond(u.CPUSeconds)-askedFor(u.CPURequest, u.CPULimit, capacity))
	}
	for _, p := range outsidePods(c) {
		excess.add(blameProcess(c, p), c.Cores(p))
	}
	top, used := excess.largest(), c.Pods.PerSecond(c.Pods.Node.CPUSeconds)
	waiting, waiters := waitingForCPU(c, top.blame)
	switch {
	case waiting < othersWait:
		return Result{}
	case top.amount >= hogShare*capacity && top.fraction >= 0.5 && top.amount >= used/3:
	case excess.total >= capacity/2 && top.Name != "":
		return found(Finding{File: e.Folder.Path(artifact.CensusPods.Pattern), Value: excess.total, Unit: analysis.Cores, Message: fmt.Sprintf(
			"The CPUs of %s are %s busy, and several workloads take %s beyond what they asked for. %s takes most, %s.",
			e.Name, percent(busy), inCores(excess.total), top.Culprit, inCores(top.amount))})
	default:
		return Result{}
	}
	does := fmt.Sprintf("runs outside any pod, and uses %s of the node's %.3g while others wait.", inCores(top.amount), capacity)
	remedy := "Stop it, or bound it with CPUQuota and the kubelet's systemReserved. "
	if top.pod != nil {
		does = fmt.Sprintf("has no CPU limit that holds it, and uses %s more than it asked for, of the node's %.3g, while others wait.", inCores(top.amount), capacity)
		remedy = "Give it a CPU request that fits what it uses, or a limit. "
	}
	backing := []Evidence{
		cite(e, artifact.CensusPods, fmt.Sprintf("the CPUs were %s busy, and the node used %s", percent(busy), inCores(used))),
		cite(e, artifact.CensusProcesses, "ready to run, and kept waiting for a CPU: "+words.SomeOf(waiters)),
	}
	return caused(top.cause(does, remedy+top.look(), append(backing, citeBusiestProcess(e, top.pod)...)...))
}

// askedFor is a pod's limit, or its request if it has no limit or one that lets it have about the whole node.
func askedFor(request, limit, capacity float64) float64 {
	if limit >= 0.9*capacity {
		return request
	}
	return max(request, limit)
}

// cpuUse returns how many cores the node has, and how busy they were. A node that is itself a container can have a quota.
func cpuUse(pods *census.Pods) (capacity, busy float64) {
	capacity = float64(max(pods.Machine.CPUs, 1))
	busy = 1 - pods.PerSecond(pods.Machine.IdleSeconds)/capacity
	if quota := pods.Node.CPULimit; quota > 0 && quota < capacity {
		return quota, max(busy, pods.PerSecond(pods.Node.CPUSeconds)/quota)
	}
	return capacity, busy
}

// outsidePods returns the processes that belong to no pod, and have no part in running them.
func outsidePods(c *analysis.Census) (processes []*census.Process) {
	for i, p := range c.AllProcesses() {
		// The first process reaps the shims and other orphans, so their CPU would count as its own.
		if p.PodUID == "" && p.Role == "" && p.PID != 1 {
			processes = append(processes, &c.Processes.Processes[i])
		}
	}
	return processes
}

// waitingForCPU returns how many tasks of others than the culprit waited on average, and words the longest waits.
func waitingForCPU(c *analysis.Census, culprit blame) (waiting float64, waiters []string) {
	var waits shares
	for _, p := range c.AllProcesses() {
		if p.CPUWaitSeconds > 0 {
			if b := blameProcess(c, &p); b.group != culprit.group {
				waits.add(b, p.CPUWaitSeconds)
			}
		}
	}
	for _, s := range waits.ranked() {
		waiting += c.Processes.PerSecond(s.amount)
		waiters = append(waiters, fmt.Sprintf("%s for %s", s.Culprit, analysis.Seconds.Format(s.amount)))
	}
	return waiting, waiters
}
