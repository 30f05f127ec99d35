package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// MemoryHog is a pod or a process that takes memory beyond what it asked for, while the node runs out.
const MemoryHog FindingKind = "MemoryHog"

var memoryHog = Rule{
	Name: MemoryHog, Family: Starvation,
	Doc: "The node, or the cgroup of all pods, has used 90% of its memory, or the Node has MemoryPressure. A workload or a program outside " +
		"the pods holds 15% of it beyond what it asked for, which is half of all such excess. A daemon or a shim counts from 30%.",
	Needs:    []Need{needsPods, needsProcesses, needsWorkloads},
	Explains: also(breakage, OOMKills, IOHog, SlowDisk, PressureOutlier),
	Rises:    []analysis.Quantity{analysis.MemoryUse},
	Check:    OnNode(findMemoryHog),
}

const (
	fullMemory, memoryHogShare = 0.9, 0.15
	// machineryShare is higher, since on a small node the daemons need a fair part.
	machineryShare = 0.3
)

const boundService = "Stop it, or bound it with MemoryMax and the kubelet's systemReserved."

func findMemoryHog(e *analysis.Examination) Result {
	c := e.Census
	memory := tightestMemory(c.Pods)
	if memory.Fullness() < fullMemory && !c.HasCondition(corev1.NodeMemoryPressure) {
		return Result{}
	}
	top, standsOut := memoryHogAmong(excessMemory(c, memory.Limit, nil), memory.Limit)
	if !standsOut {
		return Result{}
	}
	does, remedy := describeMemoryHog(top, memory.Limit, "holds")
	return caused(top.cause(does+".", remedy,
		cite(e, artifact.CensusPods, fmt.Sprintf("%s of the memory is in use, and it changed by %s in the window", percent(memory.Fullness()), inBytes(memory.Growth)))))
}

// excessMemory has what each workload, and the largest program outside the pods, holds beyond what it asked for. A pod counts at its peak, if that is known.
func excessMemory(c *analysis.Census, total int64, peaks map[*analysis.Pod]int64) *shares {
	var excess shares
	for _, pod := range c.AllPods {
		var request, limit int64
		for _, container := range pod.Containers() {
			request, limit = request+container.MemoryRequest, limit+max(container.MemoryRequest, container.MemoryLimit)
		}
		asked := askedFor(float64(request), float64(cmp.Or(pod.Usage().Memory.Limit, limit)), float64(total))
		excess.add(blamePod(pod, ""), float64(max(pod.Usage().Memory.Now, peaks[pod]))-asked)
	}
	// Processes of one program share much of their memory, so only the largest counts.
	var largest census.Process
	for _, p := range c.AllProcesses() {
		if p.PodUID == "" && p.Memory.Now > largest.Memory.Now && (p.Role == "" || float64(p.Memory.Now) >= machineryShare*float64(total)) {
			largest = p
		}
	}
	excess.add(blameProcess(c, &largest), float64(largest.Memory.Now))
	return &excess
}

func memoryHogAmong(excess *shares, total int64) (top share, standsOut bool) {
	top = excess.largest()
	return top, top.fraction >= 0.5 && top.amount >= memoryHogShare*float64(total)
}

// describeMemoryHog returns what follows the culprit's name, with a verb such as "holds", and the remedy.
func describeMemoryHog(top share, total int64, verb string) (does, remedy string) {
	const boundPod = "Give it a memory request that fits what it uses, and a limit. "
	amount := fmt.Sprintf("%s %s", verb, inBytes(top.amount))
	switch {
	case top.Kind == v1alpha2.CulpritDaemon:
		return fmt.Sprintf("%s of the node's %s", amount, inBytes(total)),
			"Restarting it frees that for now, and leaves the containers running. Keep its heap profile, which shows what grows. " + top.look()
	case top.pod != nil && top.pod.Spec == nil:
		return fmt.Sprintf("has no memory limit that holds it, and %s of the node's %s", amount, inBytes(total)), boundPod + top.look()
	case top.pod != nil:
		return fmt.Sprintf("has no memory limit that holds it, and %s more than it asked for, of the node's %s", amount, inBytes(total)), boundPod + top.look()
	}
	return fmt.Sprintf("runs outside any pod, and %s of the node's %s", amount, inBytes(total)), boundService + " " + top.look()
}

// tightestMemory is the fullest of the machine's memory, the node's cgroup and that of all pods.
func tightestMemory(pods *census.Pods) census.Level {
	levels := []census.Level{pods.Machine.Memory, pods.Node.Memory, pods.GroupOfAllPods().Memory}
	return slices.MaxFunc(levels, func(a, b census.Level) int { return cmp.Compare(a.Fullness(), b.Fullness()) })
}
