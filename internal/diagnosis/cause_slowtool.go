package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// SlowTool is a CNI plugin, runc or a hook that returns, but only after seconds of waiting.
const SlowTool FindingKind = "SlowTool"

var slowTool = Rule{
	Name: SlowTool, Family: Hang,
	Doc: "The kubelet's calls to make or stop a sandbox, or to create, start or probe a container, take 3 s on average while the daemons are nearly idle. " +
		"As the window ends, a CNI plugin or one step of runc's has only waited for half a second or more.",
	Needs:    []Need{needsProcesses, needsOperations, needsWindow},
	Explains: slowness,
	Check:    OnNode(findSlowTool),
}

const slowStartSeconds, leastToolWait = 3, 0.5

func findSlowTool(e *analysis.Examination) Result {
	// A node that starts many pods at once has slow calls too, as its tools take turns.
	if !nearlyIdle(e) {
		return Result{}
	}
	for _, run := range waitingRuns(e.Census, leastToolWait, func(p *census.Process) bool { return isPlugin(p) || stepOf(e.Census, p) != "" }) {
		for _, operation := range operationsServedBy(e.Census, run.started) {
			mean := e.Operations[operation].MeanSeconds
			if mean < slowStartSeconds {
				continue
			}
			b := blameProcess(e.Census, run.culprit())
			if isPlugin(run.started) {
				b = blamePlugin(run.plugin())
			}
			return caused(b.cause(
				fmt.Sprintf("is slow: it waits without using CPU, and the kubelet's %s takes %s on average.", operation, analysis.Seconds.Format(mean)),
				"Find out what it waits for. While one runs, on the node: strace -f -p $(pgrep -n -f "+shell.Command(b.Name)+")",
				append([]Evidence{run.cite(e)}, citeOperation(e, operation)...)...))
		}
	}
	return Result{}
}

// operationsServedBy names the kubelet's calls that wait for a tool, as its metrics do.
func operationsServedBy(c *analysis.Census, tool *census.Process) []string {
	switch step := stepOf(c, tool); {
	case isPlugin(tool) && tool.Command.CNI == "DEL":
		return []string{"stop_podsandbox"}
	case isPlugin(tool):
		return []string{"run_podsandbox"}
	case step == "exec":
		return []string{"exec_sync"}
	case step == "create", step == "start":
		return []string{"start_container", "create_container", "run_podsandbox"}
	}
	return nil
}
