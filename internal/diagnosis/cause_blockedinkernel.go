package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// BlockedInKernel is a daemon, a shim or a tool that waits in the kernel, for something that no other rule names.
const BlockedInKernel FindingKind = "BlockedInKernel"

var blockedInKernel = Rule{
	Name: BlockedInKernel, Family: Hang,
	Doc: "A thread of a daemon, a shim or a tool sleeps uninterruptibly in the same kernel function in all three lists of blocked tasks, " +
		"and a call of the kubelet's or the runner's goes unanswered.",
	Needs: []Need{
		{What: "three lists of blocked tasks", InNode: func(e *analysis.Examination) bool { return e.BlockedKnown }},
		needsProcesses, needsWindow,
	},
	Explains: also(slowness, StuckStop, HungTask),
	Check:    OnNode(findBlockedMachinery),
}

func findBlockedMachinery(e *analysis.Examination) Result {
	blocked := slices.DeleteFunc(slices.Clone(e.Blocked), func(task evidence.BlockedTask) bool {
		p := e.Census.Process(task.PID)
		return p == nil || !analysis.IsMachinery(p.Role)
	})
	// A thread that writes to a busy disk can be caught there three times by chance, but then the daemons still answer.
	if len(blocked) == 0 || len(unansweredCalls(e)) == 0 && len(findUnresponsive(e).Findings) == 0 {
		return Result{}
	}
	first := blocked[0]
	return caused(blameNamed(v1alpha2.CulpritKernel, first.WaitsIn).causeThat(
		fmt.Sprintf("%s has been blocked in the kernel, in %s, for the whole window.", describe(e.Census.Process(first.PID)), first.WaitsIn),
		"Its kernel stack, in the list of blocked tasks, names the file system or driver that holds it. No signal ends such a wait.",
		slices.Concat(citeBlocked(e, blocked), citeWaitingCalls(e), citeLog(e, "", "blocked for more than"))...))
}
