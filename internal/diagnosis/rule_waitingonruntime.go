package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// WaitingOnRuntime is calls of the kubelet's that its runtime does not answer.
const WaitingOnRuntime FindingKind = "WaitingOnRuntime"

var waitingOnRuntime = Rule{
	Name: WaitingOnRuntime,
	Doc: "A kubelet goroutine is in the same CRI call in every dump. Pulls, checkpoints, event streams, `StopContainer` and " +
		"`ExecSync` never count. Calls that create, start or remove, and `StopPodSandbox`, count after a minute.",
	Needs: []Need{{What: "the kubelet's goroutine dumps", InNode: func(e *analysis.Examination) bool { return e.Dumps[artifact.Kubelet].Count > 0 }}},
	Check: OnNode(findUnansweredCalls),
}

var (
	// longCalls last as long as a download, a grace period or a user's command does.
	longCalls = []string{"GetContainerEvents", "PullImage", "StopContainer", "ExecSync", "CheckpointContainer"}
	// slowCalls take seconds on a healthy node, so they count only after a minute.
	slowCalls = []string{"RunPodSandbox", "StopPodSandbox", "RemovePodSandbox", "CreateContainer", "StartContainer", "RemoveContainer", "RemoveImage"}
)

func findUnansweredCalls(e *analysis.Examination) Result {
	dumps := e.Dumps[artifact.Kubelet]
	return Result{Findings: unansweredCalls(e.Name, dumps), Inconclusive: dumpsTooClose(artifact.Kubelet, dumps)}
}

// unansweredCalls makes one finding for all of them, or none.
func unansweredCalls(node string, d analysis.Dumps) []Finding {
	var w waiters
	for _, g := range d.Groups.Sorted() {
		call := analysis.RuntimeCall(g.Stack)
		if call != "" && !slices.Contains(longCalls, call) && (g.WaitMinutes > 0 || !slices.Contains(slowCalls, call)) {
			w.add(g, d)
		}
	}
	if w.count == 0 {
		return nil
	}
	// The PLEG comes first, since its stall is what turns the node NotReady.
	if i := slices.IndexFunc(w.groups, func(g *analysis.Group) bool { return g.Subsystem == analysis.PLEG }); i > 0 {
		w.groups[0], w.groups[i] = w.groups[i], w.groups[0]
	}
	f := w.finding(node, artifact.Kubelet, d, "for the container runtime")
	for _, g := range w.groups {
		if call := fmt.Sprintf("%s (%s)", analysis.RuntimeCall(g.Stack), g.Subsystem); !slices.Contains(f.Calls, call) {
			f.Calls = append(f.Calls, call)
		}
	}
	f.Message += fmt.Sprintf(" Unanswered: %s.", words.SomeOf(f.Calls))
	return []Finding{f}
}
