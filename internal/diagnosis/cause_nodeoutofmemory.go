package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// NodeOutOfMemory is a pod or a process that takes so much memory that the kernel kills, it or others.
const NodeOutOfMemory FindingKind = "NodeOutOfMemory"

var nodeOutOfMemory = Rule{
	Name: NodeOutOfMemory, Family: Starvation,
	Doc: "The kernel has killed a process for want of the node's memory, or of all pods': within a minute of the window, or twice and last within 5 minutes. " +
		"The culprit is chosen as for `MemoryHog`, with each victim at its size when it was killed. " +
		"If the runner was killed before it had saved the pods and processes, " +
		"it is a program outside the pods that had half of the memory by the kernel's own table. With no such culprit it is a finding.",
	// It does with little, as on a node in this state a kubelet seldom answers, and the runner is among the first to be killed.
	Needs:    []Need{needsKernelLog},
	Explains: also(memoryHog.Explains, MemoryHog, CPUHog, SlowTool, BlockedInKernel),
	Rises:    []analysis.Quantity{analysis.MemoryUse},
	Check:    OnNode(findNodeOutOfMemory),
}

// longestBackOff is how long the kubelet may wait before it starts a container that was killed again.
const longestBackOff = 5 * time.Minute

func findNodeOutOfMemory(e *analysis.Examination) Result {
	c := e.Census
	kills := kernelSaid(c, evidence.OOMKill).where(func(m *evidence.KernelMessage) bool {
		return m.OOM.Scope == evidence.OOMOfNode || c.Pods != nil && m.OOM.LimitedCgroup != "" && m.OOM.LimitedCgroup == c.Pods.GroupOfAllPods().Path
	})
	if !kills.lastWithin(c, recentMessage) && (kills.occasions(time.Second) < 2 || !kills.lastWithin(c, longestBackOff)) {
		return Result{}
	}
	ranOut := fmt.Sprintf("has killed a process for want of memory %s.", kills.howOften(c))
	findCulprit := outOfMemoryByCensus
	if c.Pods == nil || c.Processes == nil {
		findCulprit = outOfMemoryWithoutCensus
	}
	if cause, known := findCulprit(e, kills, ranOut); known {
		return caused(cause)
	}
	return found(Finding{File: e.Census.LogsFile, Message: fmt.Sprintf("The kernel of %s %s", e.Name, ranOut)})
}

// outOfMemoryByCensus looks for who took the memory. The kernel picks its victim by priority first, so that is often another.
// ranOut is the end of a sentence about the kernel.
func outOfMemoryByCensus(e *analysis.Examination, kills kernelMessages, ranOut string) (_ Cause, known bool) {
	c := e.Census
	memory, peaks := tightestMemory(c.Pods), map[*analysis.Pod]int64{}
	var largestOutside evidence.KernelMessage
	for _, kill := range kills {
		if pod := c.Pod(kill.PodUID()); pod != nil {
			peaks[pod] = max(peaks[pod], kill.OOM.RSSBytes)
		} else if kill.Cgroup != "" && kill.OOM.RSSBytes > largestOutside.OOM.RSSBytes {
			largestOutside = kill
		}
	}
	excess := excessMemory(c, memory.Limit, peaks)
	excess.add(blameVictim(largestOutside), float64(largestOutside.OOM.RSSBytes))
	top, standsOut := memoryHogAmong(excess, memory.Limit)
	if !standsOut {
		return Cause{}, false
	}
	does, remedy := describeMemoryHog(top, memory.Limit, "took")
	last := kills.last()
	return top.cause(does+". The kernel "+ranOut, remedy, append(kills.quote(e),
		citeLogsFile(e, fmt.Sprintf("the last victim was %s, at %s", blameKilled(c, last).who, inBytes(last.OOM.RSSBytes))))...), true
}

// outOfMemoryWithoutCensus is for a node whose runner was killed before it had counted the pods and processes.
func outOfMemoryWithoutCensus(e *analysis.Examination, kills kernelMessages, ranOut string) (_ Cause, known bool) {
	largest, known := serviceWithMostMemory(kills)
	if !known {
		return Cause{}, false
	}
	b := blameNamed(v1alpha2.CulpritProcess, largest.Name)
	b.PID = int32(largest.ID)
	return b.cause(fmt.Sprintf("runs outside any pod, and took %s of the node's memory. The kernel %s", percent(largest.Share), ranOut),
		boundService+" "+b.look(), append(kills.quote(e), citeLogsFile(e, fmt.Sprintf("PID %d is the largest in the kernel's table of tasks", largest.ID)))...), true
}

// serviceWithMostMemory goes by the kernel's last table of tasks, which has no cgroups. But the kubelet gives every container
// an oom_score_adj above 0 or of -997, and sandboxes, shims and the daemons have -998 or -999.
func serviceWithMostMemory(kills kernelMessages) (_ evidence.OOMTask, known bool) {
	withTable := kills.where(func(m *evidence.KernelMessage) bool { return m.OOM.Largest.Share > 0 })
	if len(withTable) == 0 {
		return evidence.OOMTask{}, false
	}
	largest := withTable.last().OOM.Largest
	ofKubernetes := largest.ScoreAdjustment > 0 || slices.Contains([]int{-997, -998, -999}, largest.ScoreAdjustment)
	return largest, largest.Share >= 0.5 && !ofKubernetes
}

func blameKilled(c *analysis.Census, kill evidence.KernelMessage) blame {
	if pod := c.Pod(kill.PodUID()); pod != nil {
		return blamePod(pod, "")
	}
	return blameVictim(kill)
}

// blameVictim names a process that was killed, outside the pods or in one that has since gone.
func blameVictim(kill evidence.KernelMessage) blame {
	if uid := kill.PodUID(); uid != "" {
		return blamePod(&analysis.Pod{UID: uid}, "")
	}
	b := blameNamed(v1alpha2.CulpritProcess, kill.Task.Name)
	if unit := unitOf(kill.Cgroup); unit != "" {
		b.Owner, b.who = unit, fmt.Sprintf("%s (in %s)", b.Name, unit)
	}
	return b
}
