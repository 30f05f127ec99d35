package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// StuckTool is runc, mount or another program that a daemon runs, and that does not return.
const StuckTool FindingKind = "StuckTool"

var stuckTool = Rule{
	Name: StuckTool, Family: Hang,
	Doc: "A program that a daemon or a shim started has run through the window, or for 10 s, and only waits. It counts if it is " +
		"one step of runc's or its like, is blocked in the kernel, or the kubelet waits for a child in every dump. Helpers that are meant to stay do not.",
	Needs:    []Need{needsProcesses, needsWindow},
	Explains: also(stall, SlowTool),
	Check:    OnNode(findStuckTools),
}

// briefSteps are the commands of an OCI runtime, and of a shim, that should end at once. A lone "runc init" is a container that awaits its start.
var briefSteps = []string{"create", "start", "delete", "kill", "state", "pause", "resume", "update", "ps"}

func findStuckTools(e *analysis.Examination) (result Result) {
	kubeletWaits := kubeletWaitsForChild(e)
	stuck := waitingRuns(e.Census, stuckAge(e.Census), func(p *census.Process) bool {
		return !isPlugin(p) && (stepOf(e.Census, p) != "" || p.State == "D" && p.StateHeld ||
			kubeletWaits && e.Census.DaemonWithPID(p.Parent) == artifact.Kubelet && p.AgeSeconds < e.Census.Process(p.Parent).AgeSeconds-stuckToolSeconds)
	})
	for _, runs := range byProgram(stuck) {
		oldest := runs[0]
		b := blameProcess(e.Census, oldest.culprit())
		what := "which has not returned"
		if step := stepOf(e.Census, oldest.started); step != "" {
			what = fmt.Sprintf("whose step %q has not returned", step)
		}
		result.add(caused(b.causeThat(
			fmt.Sprintf("%s %s, %s.", waitingFor(e, runs), describe(oldest.culprit()), what), oldest.advice(),
			slices.Concat([]Evidence{oldest.cite(e)}, citeWaitingCalls(e), citeBlocked(e, e.Blocked))...)))
	}
	return result
}

// stepOf returns the brief step that a tool was started for, if any.
func stepOf(c *analysis.Census, p *census.Process) string {
	if p.Command == nil {
		return ""
	}
	if slices.Contains(p.Command.Args, "exec") {
		// A shim has runc start a command and end. Where the runtime calls runc itself, that lasts as long as the user's command.
		if parent := c.Process(p.Parent); parent != nil && parent.Role == census.RoleShim && !runsWorkload(c, p) {
			return "exec"
		}
		return ""
	}
	for _, arg := range p.Command.Args {
		if slices.Contains(briefSteps, arg) {
			return arg
		}
	}
	return ""
}

func runsWorkload(c *analysis.Census, tool *census.Process) bool {
	return slices.ContainsFunc(c.Descendants(tool), func(p *census.Process) bool { return p.Role == "" })
}

// kubeletWaitsForChild reports whether a goroutine of the kubelet's waits for a command's output in every dump.
func kubeletWaitsForChild(e *analysis.Examination) bool {
	dumps := e.Dumps[artifact.Kubelet]
	for _, g := range dumps.Groups {
		if dumps.Stuck(g) > 0 && slices.Contains(g.Stack, "os/exec.(*Cmd).Run") && g.Subsystem != analysis.Other {
			return true
		}
	}
	return false
}
