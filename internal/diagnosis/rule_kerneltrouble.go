package diagnosis

import (
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// KernelTrouble is a message of the kernel's about itself, which need not hold any more.
const KernelTrouble FindingKind = "KernelTrouble"

var kernelTrouble = Rule{
	Name: KernelTrouble,
	Doc: "In the last 10 minutes, but not in the node's first, the kernel logged an oops, a bug, a lockup, a hung task, a full table or an unstable clock source. " +
		"A failure to allocate pages, or a wait for a network device, counts if it came in 3 different seconds.",
	Needs: []Need{needsKernelLog},
	Check: OnNode(findKernelTrouble),
}

var troubleKinds = []struct {
	kind  evidence.KernelKind
	least int
}{
	{evidence.Oops, 1}, {evidence.KernelBug, 1},
	{evidence.HardLockup, 1}, {evidence.SoftLockup, 1}, {evidence.RCUStall, 1}, {evidence.WorkqueueLockup, 1}, {evidence.HungTask, 1},
	{evidence.ConntrackFull, 1}, {evidence.PodConntrackFull, 1}, {evidence.FileMaxReached, 1},
	{evidence.ARPTableFull, 1}, {evidence.NeighbourTableFull, 1}, {evidence.TCPMemoryFull, 1},
	{evidence.NetDeviceBusy, 3}, {evidence.AllocationFailed, 3}, {evidence.UnstableClock, 1},
}

func findKernelTrouble(e *analysis.Examination) (result Result) {
	all := kernelMessages(e.Census.KernelMessages).afterBoot(e.Census)
	for _, trouble := range troubleKinds {
		said := all.ofKind(trouble.kind)
		// The line about a bug is most often the heading of an oops.
		if said.occasions(time.Second) < trouble.least || trouble.kind == evidence.KernelBug && len(all.ofKind(evidence.Oops)) > 0 {
			continue
		}
		var where string
		if said.last().Function != "" {
			where = " in " + kernelCode(said.last())
		}
		result.add(found(said.finding(e, where)))
	}
	return result
}
