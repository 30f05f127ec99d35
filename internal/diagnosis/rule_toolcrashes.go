package diagnosis

import (
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// ToolCrashes is a segfault or a trap in a program that has the name of a daemon, a shim or a tool. It is never a cause,
// as the process is gone, and a workload can give its own any name.
const ToolCrashes FindingKind = "ToolCrashes"

var toolCrashes = Rule{
	Name:  ToolCrashes,
	Doc:   "In the last 10 minutes the kernel logged a segfault or a trap in a process with the name of a daemon, a shim, runc or its like, or iptables.",
	Needs: []Need{needsKernelLog},
	Check: OnNode(findToolCrashes),
}

// machineryNames are cut to the kernel's 15 bytes.
var machineryNames = []string{"kubelet", "containerd", "crio", "containerd-shim", "conmon", "runc", "crun", "runsc", "youki", "iptables", "ip6tables", "iptables-restor", "nft"}

func findToolCrashes(e *analysis.Examination) (result Result) {
	crashes := kernelSaid(e.Census, evidence.ProcessCrashed)
	for _, name := range machineryNames {
		// runc names its stages like runc:[2:INIT].
		if own := crashes.where(func(m *evidence.KernelMessage) bool {
			return m.Task.Name == name || strings.HasPrefix(m.Task.Name, name+":[")
		}); len(own) > 0 {
			result.add(found(own.finding(e, ", under the name "+name+",")))
		}
	}
	return result
}
