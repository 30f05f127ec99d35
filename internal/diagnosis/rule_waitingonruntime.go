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
	Doc: "A kubelet goroutine is in the same CRI call in every dump. A call that creates, starts or removes counts if the dumps span 5 s, " +
		"a pull if it barely progresses, and `StopContainer` once a pod is past its grace period. Checkpoints, event streams and `ExecSync` never count.",
	Needs: []Need{needsKubeletDumps},
	Check: OnNode(findUnansweredCalls),
}

var (
	// openEndedCalls last as long as a stream or a user's command does.
	openEndedCalls = []string{"GetContainerEvents", "ExecSync", "CheckpointContainer"}
	// slowCalls take a second or two on a healthy node, so they need a longer look than the others.
	slowCalls = []string{"RunPodSandbox", "StopPodSandbox", "RemovePodSandbox", "CreateContainer", "StartContainer", "RemoveContainer", "RemoveImage"}
)

// unansweredCalls returns the kubelet's calls that have been under way for longer than they should.
func unansweredCalls(e *analysis.Examination) []analysis.WaitingCall {
	dumps := e.Dumps[artifact.Kubelet]
	return slices.DeleteFunc(dumps.WaitingCalls(), func(call analysis.WaitingCall) bool {
		switch {
		case call.Method == "PullImage":
			_, stalled := pullSpeed(e)
			return !stalled || !longEnough(e.Census.Seconds())
		case call.Method == "StopContainer":
			return len(overduePods(e.Census)) == 0
		case slices.Contains(slowCalls, call.Method):
			return call.Minutes == 0 && !longEnough(dumps.Window.Seconds())
		}
		return slices.Contains(openEndedCalls, call.Method)
	})
}

func findUnansweredCalls(e *analysis.Examination) Result {
	dumps := e.Dumps[artifact.Kubelet]
	return Result{Findings: findingOnCalls(e.Name, dumps, unansweredCalls(e)), Inconclusive: dumpsTooClose(artifact.Kubelet, dumps)}
}

// findingOnCalls makes one finding for all of them, or none.
func findingOnCalls(node string, d analysis.Dumps, calls []analysis.WaitingCall) []Finding {
	if len(calls) == 0 {
		return nil
	}
	var w waiters
	for _, g := range d.Groups.Sorted() {
		if method := analysis.RuntimeCall(g.Stack); slices.ContainsFunc(calls, func(call analysis.WaitingCall) bool { return call.Method == method }) {
			w.add(g, d)
		}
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
