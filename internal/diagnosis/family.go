package diagnosis

import "slices"

// Family is the question that a group of causes answers. It is their heading in docs/causes.md.
type Family string

// The families.
const (
	Work       Family = "A workload or client makes the daemons work"
	Hang       Family = "Something that the daemons wait on hangs or fails"
	Exhaustion Family = "Something leaks or fills"
	Starvation Family = "The node is starved"
	OwnFault   Family = "A daemon is at fault itself"
)

// What the causes of a family usually lead to, for their Explains.
var (
	// slowness is daemons that still answer, but late.
	slowness = []FindingKind{
		RuntimeUnanswered, DaemonDeadlock, Unresponsive, WaitingOnRuntime, StuckOnLock, PLEGStalled, SlowRuntime, SlowPLEG, SlowPodStarts, ProbesFailing, BadCondition,
	}
	// busyness is daemons that work hard.
	busyness = slices.Concat(slowness, []FindingKind{
		DaemonThrottled, CPUOutlier, HighCPU, UnexplainedCPU, ShimLoad, HeapOutlier, GoroutineOutlier, PressureOutlier,
	})
	// stall is daemons that wait for good, while their goroutines pile up.
	stall = slices.Concat(slowness, []FindingKind{RuntimeFailing, StuckStop, BlockedInKernel, HungTask, DaemonLeak, GoroutineOutlier, KernelTrouble})
	// breakage is daemons and tools that fail for want of something.
	breakage = slices.Concat(slowness, []FindingKind{CorruptImage, RuntimeFailing, CrashLoop, StalledPull, DaemonRestarts, Restarted})
)

func also(kinds []FindingKind, more ...FindingKind) []FindingKind { return slices.Concat(kinds, more) }
