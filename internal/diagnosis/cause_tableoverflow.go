package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// TableOverflow is one of the kernel's tables that was full, though it need not be at the census's readings.
const TableOverflow FindingKind = "TableOverflow"

var tableOverflow = Rule{
	Name: TableOverflow, Family: Exhaustion,
	Doc: "The kernel logs that it has no room for tracked connections, neighbours or TCP's buffers, in 3 different seconds and last within a minute of the window. " +
		"For open files once is enough, as it logs only a new peak. The culprit is the kernel's setting. A table that is still full is left to `TableFull`.",
	Needs:    []Need{needsKernelLog},
	Explains: []FindingKind{StalledPull, CrashLoop, BadCondition, KernelTrouble, ProbesFailing},
	Check:    OnNode(findOverflows),
}

var overflows = []struct {
	kind                  evidence.KernelKind
	setting, harm, filler string
}{
	{evidence.ConntrackFull, "net.netfilter.nf_conntrack_max", "dropped packets for want of room to track connections", "opens so many connections"},
	{evidence.FileMaxReached, "fs.file-max", "refused to open files, as the node had too many open,", "opens so many files"},
	{evidence.ARPTableFull, "net.ipv4.neigh.default.gc_thresh3", "had no room for an IPv4 neighbour", "talks to so many addresses"},
	{evidence.NeighbourTableFull, "net.ipv6.neigh.default.gc_thresh3", "had no room for an IPv6 neighbour", "talks to so many addresses"},
	{evidence.TCPMemoryFull, "net.ipv4.tcp_mem", "had no memory for TCP's buffers", "leaves so much unread in its sockets"},
}

func findOverflows(e *analysis.Examination) (result Result) {
	for _, table := range overflows {
		full := kernelSaid(e.Census, table.kind)
		if tables := e.Census.Tables; tables != nil && slices.ContainsFunc(tables.Tables, func(t census.Table) bool { return t.Setting == table.setting && t.Used.Fullness() >= fullTable }) {
			continue // TableFull has it, and may know by whom.
		}
		if full.persist(e.Census) || table.kind == evidence.FileMaxReached && full.lastWithin(e.Census, recentMessage) {
			result.add(caused(blameNamed(v1alpha2.CulpritKernel, table.setting).causeThat(
				fmt.Sprintf("The kernel %s %s.", table.harm, full.howOften(e.Census)),
				fmt.Sprintf("Raise the sysctl %s, or find what %s.", table.setting, table.filler), full.quote(e)...)))
		}
	}
	return result
}
