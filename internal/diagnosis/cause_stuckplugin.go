package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// StuckPlugin is a CNI plugin that does not return.
const StuckPlugin FindingKind = "StuckPlugin"

var stuckPlugin = Rule{
	Name: StuckPlugin, Family: Hang,
	Doc:      "A CNI plugin has run through the window, or for 10 s, and only waits. The culprit is the innermost plugin of a chain.",
	Needs:    []Need{needsProcesses, needsWindow},
	Explains: also(stall, SlowTool),
	Check:    OnNode(findStuckPlugins),
}

func isPlugin(p *census.Process) bool { return p.Command != nil && p.Command.CNI != "" }

func findStuckPlugins(e *analysis.Examination) (result Result) {
	for _, runs := range byProgram(waitingRuns(e.Census, stuckAge(e.Census), isPlugin)) {
		oldest := runs[0]
		plugin := oldest.plugin()
		result.add(caused(blamePlugin(plugin).causeThat(
			fmt.Sprintf("%s the CNI plugin %s, whose %s has not returned.", waitingFor(e, runs), describe(plugin), plugin.Command.CNI),
			"Check the network's agent on this node, and what it hands out addresses from. "+oldest.advice(),
			slices.Concat([]Evidence{oldest.cite(e)}, citeWaitingCalls(e), citeOperation(e, "run_podsandbox"))...)))
	}
	return result
}

// plugin returns the innermost plugin of a chain. What else they start, such as iptables, is only evidence.
func (r stuckRun) plugin() *census.Process {
	for _, p := range slices.Backward(r.below) {
		if isPlugin(p) && p.Command.IsPlugin && !slices.Contains(plumbing, programOf(p)) {
			return p
		}
	}
	return r.started
}

func blamePlugin(p *census.Process) blame {
	b := blameNamed(v1alpha2.CulpritPlugin, programOf(p))
	b.PID, b.who = int32(p.PID), "The CNI plugin "+describe(p)
	return b
}
