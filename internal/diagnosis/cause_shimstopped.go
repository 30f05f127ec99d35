package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// ShimStopped is a shim that cannot answer the runtime.
const ShimStopped FindingKind = "ShimStopped"

var shimStopped = Rule{
	Name: ShimStopped, Family: Hang,
	Doc:      "A signal or a debugger holds a pod's containerd-shim or conmon through the window.",
	Needs:    []Need{needsProcesses},
	Explains: also(stall, StuckTool, Zombies),
	Check:    OnNode(findStoppedShims),
}

func findStoppedShims(e *analysis.Examination) (result Result) {
	all := e.Census.AllProcesses()
	for i := range all {
		p := &all[i] // The address of a copy would put each of the node's processes on the heap.
		if p.Role != census.RoleShim || !isStopped(p) {
			continue
		}
		does := "is stopped by a signal or a debugger."
		if pod := podServedBy(e.Census, p); pod != nil {
			does = fmt.Sprintf("is stopped by a signal or a debugger, so the runtime cannot reach %s.", pod)
		}
		result.add(caused(blameProcess(e.Census, p).cause(does, resumeAdvice(p), append(
			[]Evidence{cite(e, artifact.CensusProcesses, fmt.Sprintf("it was in state %s at both readings, and used no CPU", p.State))}, citeWaitingCalls(e)...)...)))
	}
	return result
}

// podServedBy returns the pod that a shim or a tool works for, if that is known.
func podServedBy(c *analysis.Census, p *census.Process) *analysis.Pod {
	if p.Command != nil && p.Command.ForPodUID != "" {
		return c.Pod(p.Command.ForPodUID)
	}
	for _, below := range c.Descendants(p) {
		if pod := c.Pod(below.PodUID); pod != nil {
			return pod
		}
	}
	return c.Pod(p.PodUID)
}
