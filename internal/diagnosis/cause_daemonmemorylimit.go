package diagnosis

import (
	"fmt"
	"path"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// DaemonMemoryLimit is a daemon whose own cgroup has too little memory for it.
const DaemonMemoryLimit FindingKind = "DaemonMemoryLimit"

var daemonMemoryLimit = Rule{
	Name: DaemonMemoryLimit, Family: Starvation,
	Doc:      "A cgroup that a daemon is in has a limit on memory, and its working set is at 95% of that, or the kernel killed a process in it within the window. Or its log has the daemon killed at such a limit, within a minute of the window.",
	Needs:    []Need{needsPods},
	Explains: also(breakage, SlowDisk, SlowTool, BlockedInKernel, PressureOutlier),
	Check:    OnNode(findDaemonMemoryLimits),
}

const daemonMemoryFull = 0.95

func findDaemonMemoryLimits(e *analysis.Examination) (result Result) {
	raise := func(cgroup string) string {
		return fmt.Sprintf("Raise or remove the limit of the cgroup %s, which is MemoryMax in a systemd unit.", cgroup)
	}
	for _, g := range e.Census.Pods.Groups {
		if !boundsADaemon(g) || g.Memory.Limit == 0 || g.Memory.Fullness() < daemonMemoryFull && g.OOMKills == 0 {
			continue
		}
		result.add(caused(blameDaemon(g.Daemons[0]).cause(fmt.Sprintf("is short of memory at a limit of %s.", inBytes(g.Memory.Limit)), raise(g.Path),
			cite(e, artifact.CensusPods, fmt.Sprintf("%s uses %s, and had %s in the window", g.Path, inBytes(g.Memory.Now), analysis.Count(g.OOMKills, "OOM kill"))))))
	}
	// systemd makes a unit's cgroup anew at each start, and so its counters forget the kill that ended the last.
	for _, daemon := range e.Census.Daemons() {
		kills := kernelSaid(e.Census, evidence.OOMKill).where(func(m *evidence.KernelMessage) bool {
			return m.OOM.LimitedCgroup != "" && m.PodUID() == "" &&
				m.Task.Name == string(daemon.Name) && path.Base(m.Cgroup) == homeOf(e.Census, daemon)
		})
		if kills.lastWithin(e.Census, recentMessage) {
			result.add(caused(blameDaemon(daemon.Name).cause(
				fmt.Sprintf("was killed at its cgroup's limit on memory %s.", kills.howOften(e.Census)), raise(kills.last().OOM.LimitedCgroup), kills.quote(e)...)))
		}
	}
	return result
}

// homeOf returns the last part of a daemon's cgroup, which tells it from a namesake such as Docker's containerd.
// A daemon that is between two starts is taken to have the unit of its own name.
func homeOf(c *analysis.Census, daemon census.Daemon) string {
	if p := c.Process(daemon.PID); p != nil && p.Cgroup != "" {
		return path.Base(p.Cgroup)
	}
	return string(daemon.Name) + ".service"
}
