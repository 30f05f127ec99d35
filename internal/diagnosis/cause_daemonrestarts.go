package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// DaemonRestarts is a daemon that ends again and again.
const DaemonRestarts FindingKind = "DaemonRestarts"

var daemonRestarts = Rule{
	Name: DaemonRestarts, Family: OwnFault,
	Doc:      "A daemon's process ends twice in the window. One restart is only a finding.",
	Needs:    []Need{needsProcesses},
	Explains: also(slowness, Restarted, RuntimeFailing, StuckStop, CPUOutlier, UnexplainedCPU),
	Check:    OnNode(findRestartLoops),
}

func findRestartLoops(e *analysis.Examination) (result Result) {
	// A kubelet exits when it finds no runtime, so where both restart the runtime is the deeper cause.
	for _, daemon := range slices.Backward(e.Census.Daemons()) {
		ends := daemon.Lives
		if daemon.PID != 0 {
			ends--
		}
		if ends < 2 {
			continue
		}
		b := blameDaemon(daemon.Name)
		return caused(b.cause(
			fmt.Sprintf("ended %d times in %s, and is started again each time.", ends, lasting(e.Census.Processes.Seconds)),
			"Its last lines before each end say why. "+b.look(),
			append([]Evidence{cite(e, artifact.CensusProcesses, fmt.Sprintf("%d of its processes were seen in the window", daemon.Lives))},
				citeLog(e, daemon.Name, "panic", "fatal", "command failed")...)...))
	}
	return result
}
