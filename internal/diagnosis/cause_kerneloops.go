package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// KernelOops is a fault in the kernel's own code, which kills a task with whatever locks it holds.
const KernelOops FindingKind = "KernelOops"

var kernelOops = Rule{
	Name: KernelOops, Family: Hang,
	Doc: "The kernel has logged two oopses, the last within a minute of the window. Or it has logged one, and the node now has a lockup, " +
		"or `BlockedInKernel` with no mount or disk to account for that. The culprit is the module or the function.",
	Needs:    []Need{needsKernelLog},
	Explains: also(stall, KernelLockup, StuckNetDevice, StuckTool, StuckPlugin, SlowTool, DaemonRestarts, Restarted),
	Check:    OnNode(findOopses),
}

func findOopses(e *analysis.Examination) Result {
	c := e.Census
	oopses := kernelSaid(c, evidence.Oops).afterBoot(c)
	if len(oopses) == 0 {
		return Result{}
	}
	harm, backing := "Each oops kills the task that meets it.", []Evidence(nil)
	if len(oopses) < 2 || !oopses.lastWithin(c, recentMessage) {
		if harm, backing = "Tasks are now stuck in it, as an oops leaves its locks held.", stuckAfter(e, oopses[0]); backing == nil {
			return Result{}
		}
	}
	// Later oopses often follow from the first.
	where := ""
	if oopses[0].Function != "" {
		where = " in " + kernelCode(oopses[0])
	}
	return caused(blameKernelCode(oopses[0]).causeThat(fmt.Sprintf("The kernel has crashed%s %s. %s", where, oopses.howOften(c), harm),
		"Drain the node and restart it, then look for a kernel or a module with a fix. "+readKernelLog,
		slices.Concat(oopses[:1].quote(e), kernelSaid(c, evidence.KernelBug).afterBoot(c).quote(e), backing)...))
}

// stuckAfter returns the evidence of a hang that an oops can have left behind, or nil.
func stuckAfter(e *analysis.Examination, oops evidence.KernelMessage) []Evidence {
	c := e.Census
	if lockups := findLockups(e).Causes; len(lockups) > 0 && !kernelSaid(c, lockupKinds...).afterBoot(c)[0].Time.Before(oops.Time) {
		return lockups[0].Evidence
	}
	if c.FileSystems == nil || len(findDeadMounts(e).Causes)+len(findSlowDisks(e).Causes) > 0 {
		return nil
	}
	if blocked := findBlockedMachinery(e).Causes; len(blocked) > 0 {
		return blocked[0].Evidence
	}
	return nil
}
