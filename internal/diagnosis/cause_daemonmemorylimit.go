package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// DaemonMemoryLimit is a daemon whose own cgroup has too little memory for it.
const DaemonMemoryLimit FindingKind = "DaemonMemoryLimit"

var daemonMemoryLimit = Rule{
	Name: DaemonMemoryLimit, Family: Starvation,
	Doc:      "A cgroup that a daemon is in has a limit on memory, and its working set is at 95% of that, or the kernel killed a process in it within the window.",
	Needs:    []Need{needsPods},
	Explains: also(breakage, SlowDisk, SlowTool, BlockedInKernel, PressureOutlier),
	Check:    OnNode(findDaemonMemoryLimits),
}

const daemonMemoryFull = 0.95

func findDaemonMemoryLimits(e *analysis.Examination) (result Result) {
	for _, g := range e.Census.Pods.Groups {
		if !boundsADaemon(g) || g.Memory.Limit == 0 || g.Memory.Fullness() < daemonMemoryFull && g.OOMKills == 0 {
			continue
		}
		result.add(caused(blameDaemon(g.Daemons[0]).cause(
			fmt.Sprintf("is short of memory at a limit of %s.", inBytes(g.Memory.Limit)),
			fmt.Sprintf("Raise or remove the limit of the cgroup %s, which is MemoryMax in a systemd unit.", g.Path),
			cite(e, artifact.CensusPods, fmt.Sprintf("%s uses %s, and had %s in the window", g.Path, inBytes(g.Memory.Now), analysis.Count(g.OOMKills, "OOM kill"))))))
	}
	return result
}
