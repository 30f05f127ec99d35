package diagnosis

import (
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// HardwareErrors are faults of the memory, a CPU or a bus that the machine has reported to the kernel.
const HardwareErrors FindingKind = "HardwareErrors"

var hardwareErrors = Rule{
	Name: HardwareErrors,
	Doc: "In the last 10 minutes, but not in the node's first, the kernel logged a machine check or a memory error that was not corrected, " +
		"or corrected ones in 3 different seconds.",
	Needs: []Need{needsKernelLog},
	Check: OnNode(findHardwareErrors),
}

func findHardwareErrors(e *analysis.Examination) Result {
	said := kernelSaid(e.Census, evidence.HardwareError).afterBoot(e.Census)
	if len(said) == 0 {
		if said = kernelSaid(e.Census, evidence.CorrectedHardwareError).afterBoot(e.Census); said.occasions(time.Second) < 3 {
			return Result{}
		}
	}
	f := said.finding(e, "")
	f.Message += " Have the machine checked, or replace it."
	return found(f)
}
