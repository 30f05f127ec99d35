package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// KernelLockup is a CPU that does not come out of the kernel's code.
const KernelLockup FindingKind = "KernelLockup"

var kernelLockup = Rule{
	Name: KernelLockup, Family: Hang,
	Doc: "The kernel logs a soft, hard or workqueue lockup or an RCU stall twice, 15 s or more apart, and last within 90 s of the window. " +
		"The culprit is the process that every soft lockup finds in the kernel, if there are several and it still runs, and otherwise the kernel's function.",
	Needs:    []Need{needsKernelLog},
	Explains: also(stall, StuckNetDevice, StuckTool, StuckPlugin, SlowTool, UnexplainedCPU, PressureOutlier),
	Check:    OnNode(findLockups),
}

// A virtual machine that was paused logs all its CPUs at once. A lasting soft lockup is logged every 20 to 30 s, and an RCU stall every minute or so.
const lockupsApart, recentLockup = 15 * time.Second, 90 * time.Second

var lockupKinds = []evidence.KernelKind{evidence.SoftLockup, evidence.HardLockup, evidence.RCUStall, evidence.WorkqueueLockup}

func findLockups(e *analysis.Examination) Result {
	c := e.Census
	lockups := kernelSaid(c, lockupKinds...).afterBoot(c)
	if lockups.occasions(lockupsApart) < 2 || !lockups.lastWithin(c, recentLockup) {
		return Result{}
	}
	const remedy = "Drain the node and restart it. On a virtual machine, check whether its host is overloaded. Otherwise look for a kernel with a fix. " + readKernelLog
	soft := lockups.ofKind(evidence.SoftLockup)
	stuck, where := "CPUs were found stuck "+lockups.howOften(c)+".", ""
	b := blameNamed(v1alpha2.CulpritKernel, "lockup")
	if len(soft) > 0 {
		last := soft.last()
		stuck, lockups = fmt.Sprintf("%s The last soft lockup had lasted %s.", stuck, lasting(float64(last.Seconds))), soft
		if last.Function != "" && !slices.ContainsFunc(soft, func(m evidence.KernelMessage) bool { return m.Function != "" && m.Function != last.Function }) {
			b, where = blameKernelCode(last), ", in "+kernelCode(last)
		}
	}
	if p := alwaysOnCPU(c, soft); p != nil {
		if b := blameProcess(c, p); !b.ours {
			return caused(b.cause(fmt.Sprintf("keeps a CPU in the kernel%s. %s", where, stuck), "Keep it off other nodes with this kernel. "+remedy, lockups.quote(e)...))
		}
	}
	return caused(b.causeThat(fmt.Sprintf("The kernel locks up%s. %s", where, stuck), remedy, lockups.quote(e)...))
}

// alwaysOnCPU returns the process that all soft lockups name. A daemon or a kernel thread only does the node's usual work, so is never that.
// Nor is one that was caught in its own code, as any busy process is when its virtual machine is paused.
func alwaysOnCPU(c *analysis.Census, soft kernelMessages) *census.Process {
	if soft.occasions(lockupsApart) < 2 || slices.ContainsFunc(soft, func(m evidence.KernelMessage) bool { return m.Task != soft[0].Task || m.Function == "" }) {
		return nil
	}
	if p := processOfTask(c, soft[0].Task); p != nil && p.Role == "" {
		return p
	}
	return nil
}

// processOfTask returns nil unless the task is the first thread of a process that still runs. The name guards against a PID that was used again.
func processOfTask(c *analysis.Census, task evidence.KernelTask) *census.Process {
	if p := c.Process(task.ID); p != nil && p.Name == task.Name {
		return p
	}
	return nil
}

func blameKernelCode(m evidence.KernelMessage) blame {
	return blameNamed(v1alpha2.CulpritKernel, cmp.Or(m.Module, m.Function, "oops"))
}

func kernelCode(m evidence.KernelMessage) string {
	if m.Module == "" {
		return m.Function
	}
	return fmt.Sprintf("%s of the module %s", m.Function, m.Module)
}
