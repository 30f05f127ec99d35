package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// BlockedInKernel is a daemon, a shim or a tool that waits in the kernel, for something that no other rule names.
const BlockedInKernel FindingKind = "BlockedInKernel"

var blockedInKernel = Rule{
	Name: BlockedInKernel, Family: Hang,
	Doc: "A thread of a daemon, a shim or a tool sleeps uninterruptibly in the same kernel function in all three lists of blocked tasks, " +
		"and a call of the kubelet's or the runner's goes unanswered. The culprit is the mount of the file that it waits on, or else that function.",
	Needs: []Need{
		{What: "three lists of blocked tasks", InNode: func(e *analysis.Examination) bool { return e.BlockedKnown }},
		needsProcesses, needsWindow,
	},
	Explains: also(slowness, StuckStop, HungTask),
	Check:    OnNode(findBlockedMachinery),
}

func blockedMachinery(e *analysis.Examination) []evidence.BlockedTask {
	return slices.DeleteFunc(slices.Clone(e.Blocked), func(task evidence.BlockedTask) bool {
		p := e.Census.Process(task.PID)
		return p == nil || !analysis.IsMachinery(p.Role)
	})
}

func findBlockedMachinery(e *analysis.Examination) Result {
	blocked := blockedMachinery(e)
	// A thread that writes to a busy disk can be caught there three times by chance, but then the daemons still answer.
	if len(blocked) == 0 || len(unansweredCalls(e)) == 0 && len(findUnresponsive(e).Findings) == 0 {
		return Result{}
	}
	first := blocked[max(0, slices.IndexFunc(blocked, func(task evidence.BlockedTask) bool { return task.Mount != "" }))]
	b, where, remedy := blameWait(first)
	return caused(b.causeThat(fmt.Sprintf("%s has been blocked in the kernel for the whole window%s.", describe(e.Census.Process(first.PID)), where), remedy,
		slices.Concat(citeBlocked(e, blocked), citeWaitingCalls(e), citeLog(e, "", "blocked for more than"))...))
}

// frozenWait is where a write sleeps while its file system is frozen.
const frozenWait = "percpu_rwsem_wait"

// blameWait names the mount that a task waits on, or else the kernel's function. where ends a sentence about the task.
func blameWait(task evidence.BlockedTask) (_ blame, where, remedy string) {
	const unending = "Its kernel stack names the file system or driver that holds it. No signal ends such a wait. "
	switch mount := blameNamed(v1alpha2.CulpritMount, task.Mount); {
	case task.Mount != "" && task.WaitsIn == frozenWait:
		return mount, fmt.Sprintf(", on a write to %s, which is frozen", task.Mount),
			"A backup or a snapshot that is still under way will thaw it. If none is, on the node: " + shell.Command("fsfreeze", "--unfreeze", task.Mount)
	case task.Mount != "":
		return mount, fmt.Sprintf(", in %s, on a file of %s", task.WaitsIn, task.Mount), unending + "To see what is mounted there, on the node: " + shell.Command("findmnt", task.Mount)
	case task.WaitsIn != "":
		return blameNamed(v1alpha2.CulpritKernel, task.WaitsIn), ", in " + task.WaitsIn, unending + readKernelLog
	}
	return blameNamed(v1alpha2.CulpritKernel, "hung task"), "", unending + readKernelLog
}
