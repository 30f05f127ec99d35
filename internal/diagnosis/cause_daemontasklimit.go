package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// DaemonTaskLimit is a daemon whose own cgroup keeps it, its shims and its tools from starting threads.
const DaemonTaskLimit FindingKind = "DaemonTaskLimit"

var daemonTaskLimit = Rule{
	Name: DaemonTaskLimit, Family: Starvation,
	Doc:      "A cgroup that a daemon is in has a limit on tasks, and was refused one in the window. One that is only near its limit is left to `TaskLimit`.",
	Needs:    []Need{needsPods},
	Explains: also(breakage, ToolCrashes),
	Check:    OnNode(findDaemonTaskLimits),
}

func findDaemonTaskLimits(e *analysis.Examination) (result Result) {
	for _, g := range e.Census.Pods.Groups {
		if boundsADaemon(g) && g.Tasks.Limit > 0 && g.RefusedForks > 0 {
			result.add(caused(blameDaemon(g.Daemons[0]).cause(
				fmt.Sprintf("may have only %s threads and processes with its shims and tools, and was refused %s more.", number(g.Tasks.Limit), number(g.RefusedForks)),
				raiseTasksMax(g), cite(e, artifact.CensusPods, fmt.Sprintf("%s had %s as the window ended", g.Path, number(g.Tasks.Now))))))
		}
	}
	return result
}

func raiseTasksMax(g census.Group) string {
	return fmt.Sprintf("Raise the limit of the cgroup %s, which is TasksMax in a systemd unit.", g.Path)
}
