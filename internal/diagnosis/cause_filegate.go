package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// FileGate is a scanner that must permit each opening of a file, and does not answer.
const FileGate FindingKind = "FileGate"

var fileGate = Rule{
	Name: FileGate, Family: Hang,
	Doc: "A daemon, a shim or a tool waits through the window for permission to open a file, and only one workload or program " +
		"has asked fanotify to vet files.",
	Needs:    []Need{needsProcesses, needsWindow},
	Explains: also(stall, StuckPlugin, StuckTool, SlowTool),
	Check:    OnNode(findFileGate),
}

func findFileGate(e *analysis.Examination) Result {
	waiter := waiterAtGate(e)
	if waiter == nil {
		return Result{}
	}
	var gates shares
	for _, p := range e.Census.AllProcesses() {
		if p.VetsFiles {
			gates.add(blameProcess(e.Census, &p), 1)
		}
	}
	if len(gates.groups) != 1 {
		return Result{Inconclusive: []Unchecked{{Why: fmt.Sprintf("%s waits for fanotify, but %d programs vet files", describe(waiter), len(gates.groups))}}}
	}
	b := gates.groups[0].blame
	return caused(b.cause(
		fmt.Sprintf("vets the files that others open, and does not answer: %s waits for its permission.", describe(waiter)),
		"Restart it, and exclude the runtime's and the kubelet's files from its scans. "+b.look(),
		slices.Concat([]Evidence{cite(e, artifact.CensusProcesses, "no other program has a fanotify group that asks for permission")},
			citeBlocked(e, e.Blocked), citeWaitingCalls(e))...))
}

// waiterAtGate returns a daemon, a shim or a tool that stayed in fanotify's wait for an answer, or nil.
func waiterAtGate(e *analysis.Examination) *census.Process {
	isGate := func(function string) bool { return strings.HasPrefix(function, "fanotify_") }
	for _, task := range e.Blocked {
		if p := e.Census.Process(task.PID); p != nil && analysis.IsMachinery(p.Role) && isGate(task.WaitsIn) {
			return p
		}
	}
	for _, p := range e.Census.AllProcesses() {
		if analysis.IsMachinery(p.Role) && p.StateHeld && isGate(p.WaitsIn) {
			return &p
		}
	}
	return nil
}
