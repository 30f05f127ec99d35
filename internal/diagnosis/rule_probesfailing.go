package diagnosis

import (
	"fmt"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ProbesFailing is a node on which the probes of many workloads fail together. One workload's are its own affair.
const ProbesFailing FindingKind = "ProbesFailing"

var probesFailing = Rule{
	Name:  ProbesFailing,
	Doc:   "A liveness or readiness probe failed in the window for 3 workloads, and for half of those that were probed. Containers that came or ended in the last 5 minutes do not count.",
	Needs: []Need{needsWorkloads},
	Check: OnNode(findFailingProbes),
}

const leastFailingWorkloads, warmUp = 3, 5 * time.Minute

func findFailingProbes(e *analysis.Examination) Result {
	probed, failing := map[string]bool{}, map[string]bool{}
	settled := e.Census.Workloads.From.Add(-warmUp)
	for _, pod := range e.Census.AllPods {
		for _, container := range pod.Containers() {
			if pod.Ours || !pod.Spec.StopBy.IsZero() || pod.Spec.Arrived.After(settled) || container.LastExit != nil && container.LastExit.Time.After(settled) {
				continue
			}
			for _, probe := range container.Probes {
				if probe.Purpose == "Startup" || probe.Runs == 0 {
					continue
				}
				if probed[pod.Workload()] = true; probe.Failures > 0 {
					failing[pod.Workload()] = true
				}
			}
		}
	}
	if len(failing) < leastFailingWorkloads || 2*len(failing) < len(probed) {
		return Result{}
	}
	return found(Finding{File: e.Folder.Path(artifact.CensusWorkloads.Pattern),
		Message: fmt.Sprintf("Probes fail for %d of the %d workloads that were probed on %s.", len(failing), len(probed), e.Name)})
}
