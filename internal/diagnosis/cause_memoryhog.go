package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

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
	Check:    OnNode(findMemoryHog),
}

const (
	fullMemory, memoryHogShare = 0.9, 0.15
	// machineryShare is higher, since on a small node the daemons need a fair part.
	machineryShare = 0.3
)

func findMemoryHog(e *analysis.Examination) Result {
	c := e.Census
	memory := tightestMemory(c.Pods)
	if memory.Fullness() < fullMemory && !hasCondition(c, "MemoryPressure") {
		return Result{}
	}
	var excess shares
	for _, pod := range c.AllPods {
		var request, limit int64
		for _, container := range pod.Containers() {
			request, limit = request+container.MemoryRequest, limit+max(container.MemoryRequest, container.MemoryLimit)
		}
		asked := askedFor(float64(request), float64(cmp.Or(pod.Usage().Memory.Limit, limit)), float64(memory.Limit))
		excess.add(blamePod(pod, ""), float64(pod.Usage().Memory.Now)-asked)
	}
	// Processes of one program share much of their memory, so only the largest counts.
	var largest census.Process
	for _, p := range c.AllProcesses() {
		if p.PodUID == "" && p.Memory.Now > largest.Memory.Now && (p.Role == "" || float64(p.Memory.Now) >= machineryShare*float64(memory.Limit)) {
			largest = p
		}
	}
	excess.add(blameProcess(c, &largest), float64(largest.Memory.Now))
	top := excess.largest()
	if top.fraction < 0.5 || top.amount < memoryHogShare*float64(memory.Limit) {
		return Result{}
	}
	does := fmt.Sprintf("runs outside any pod, and holds %s of the node's %s.", inBytes(top.amount), inBytes(memory.Limit))
	remedy := "Stop it, or bound it with MemoryMax and the kubelet's systemReserved. "
	if top.Kind == v1alpha2.CulpritDaemon {
		does = fmt.Sprintf("holds %s of the node's %s.", inBytes(top.amount), inBytes(memory.Limit))
		remedy = "Restarting it frees that for now, and leaves the containers running. Keep its heap profile, which shows what grows. "
	} else if top.pod != nil {
		does = fmt.Sprintf("has no memory limit that holds it, and holds %s more than it asked for, of the node's %s.", inBytes(top.amount), inBytes(memory.Limit))
		remedy = "Give it a memory request that fits what it uses, and a limit. "
	}
	return caused(top.cause(does, remedy+top.look(),
		cite(e, artifact.CensusPods, fmt.Sprintf("%s of the memory is in use, and it changed by %s in the window", percent(memory.Fullness()), inBytes(memory.Growth)))))
}

// tightestMemory is the fullest of the machine's memory, the node's cgroup and that of all pods.
func tightestMemory(pods *census.Pods) census.Level {
	levels := []census.Level{pods.Machine.Memory, pods.Node.Memory}
	for _, group := range pods.Groups {
		if group.HoldsPods {
			levels = append(levels, group.Memory)
		}
	}
	return slices.MaxFunc(levels, func(a, b census.Level) int { return cmp.Compare(a.Fullness(), b.Fullness()) })
}

func hasCondition(c *analysis.Census, kind string) bool {
	return c.Cluster != nil && slices.ContainsFunc(c.Cluster.Conditions, func(is v1alpha2.NodeCondition) bool { return is.Type == kind && is.Status == "True" })
}
