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

// HungTask is a task that the kernel has reported as blocked for minutes, and that still is.
const HungTask FindingKind = "HungTask"

var hungTask = Rule{
	Name: HungTask, Family: Hang,
	Doc: "The kernel has logged a task as hung, and that task sleeps uninterruptibly through the window. After 3 minutes, its process must also use no CPU. " +
		"The culprit is the process that the kernel says has its lock, unless that is blocked too, and otherwise the mount or the function that it waits on. " +
		"It comes last unless the task is a daemon's, a shim's or a tool's.",
	Needs:    []Need{needsKernelLog, needsProcesses, needsWindow},
	Explains: also(slowness, StuckStop, KernelTrouble),
	Check:    OnNode(findHungTasks),
}

// hang is a report of a hung task that still holds.
type hang struct {
	report  evidence.KernelMessage
	process *census.Process
	task    evidence.BlockedTask
	seen    []Evidence
}

// findHungTasks makes one cause, as tasks that hang together mostly wait for the same thing.
func findHungTasks(e *analysis.Examination) Result {
	var worst *hang
	for _, report := range slices.Backward(kernelSaid(e.Census, evidence.HungTask)) {
		if h := stillHung(e, report); h != nil && (worst == nil || h.weight() > worst.weight()) {
			worst = h
		}
	}
	if worst == nil {
		return Result{}
	}
	c, report := e.Census, worst.report
	b, where, remedy := blameWait(worst.task)
	message := fmt.Sprintf("%s has been blocked in the kernel for more than %s%s", blameProcess(c, worst.process).who, lasting(float64(report.Seconds)), where)
	locks := kernelSaid(c, evidence.LockHolder).since(report.Time).where(func(m *evidence.KernelMessage) bool { return m.Task == report.Task })
	if len(locks) > 0 {
		if holder := processOfTask(c, locks.last().Holder); holder != nil {
			held := blameProcess(c, holder)
			message += ", on a lock that " + held.who + " holds"
			if holder.State != "D" && holder.Role == "" && !held.ours {
				b, remedy = held, "The lock is freed when its holder leaves the kernel or ends. "+held.look()
			}
		}
	}
	return caused(b.causeThat(message+".", remedy, slices.Concat([]Evidence{quoteLine(e, "", report.Line)}, locks.quote(e), worst.seen)...).
		containedIf(!analysis.IsMachinery(worst.process.Role)))
}

// stillHung goes by the task's ID and name. It returns nil for one that has gone on, or that is the runner's own question to a dead mount.
func stillHung(e *analysis.Examination, report evidence.KernelMessage) *hang {
	h := &hang{report: report, process: processOfTask(e.Census, report.Task)}
	// /proc adds to a kernel worker's name what it works on.
	same := func(task evidence.BlockedTask) bool {
		return task.TID == report.Task.ID && strings.HasPrefix(task.Name, report.Task.Name)
	}
	switch i := slices.IndexFunc(e.Blocked, same); {
	case i >= 0:
		h.process, h.task, h.seen = e.Census.Process(e.Blocked[i].PID), e.Blocked[i], citeBlocked(e, e.Blocked[i:i+1])
	case h.process != nil && h.process.State == "D" && h.process.StateHeld:
		h.task.WaitsIn, h.seen = h.process.WaitsIn, []Evidence{cite(e, artifact.CensusProcesses, describe(h.process)+" was in state D at both readings, and used no CPU between them")}
	default:
		return nil
	}
	if h.process == nil || h.process.Role == census.RoleRunner {
		return nil
	}
	// The kernel repeats its report every 2 minutes. After an older one, a process that works may only be waiting anew.
	if h.process.CPUSeconds > 0 && e.Census.Logs.From.Sub(report.Time) > 3*time.Minute {
		return nil
	}
	return h
}

// weight puts the daemons, shims and tools first, and the kernel's own threads last.
func (h *hang) weight() int {
	switch {
	case analysis.IsMachinery(h.process.Role):
		return 2
	case h.process.Role == census.RoleKernel:
		return 0
	}
	return 1
}
