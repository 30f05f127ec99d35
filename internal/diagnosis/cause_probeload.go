package diagnosis

import (
	"fmt"
	"math"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// ProbeLoad is probes that run so often that they keep the daemons busy.
const ProbeLoad FindingKind = "ProbeLoad"

var probeLoad = Rule{
	Name: ProbeLoad, Family: Work,
	Doc: "Probes with a period of 3 s or less run 4 times a second on the node, or 80 times if they are not exec probes, " +
		"and running the pods costs 0.05 cores. Or exec probes of any period run 25 times a second. " +
		"The culprit has 30% of that load, or runs about an exec probe a second by itself. With no such workload it is a finding.",
	Needs:    []Need{needsWorkloads, needsWindow},
	Explains: busyness,
	Check:    OnNode(findProbeLoad),
}

const (
	// An exec probe starts runc and a process. A request over the network costs about a twentieth of that.
	requestsPerExec = 20
	// Kubernetes' default period is 10 s, so a full node of ordinary pods has no probe as frequent as this.
	frequentPeriod = 3
	// These are in exec probes a second.
	frequentProbesLimit, allProbesLimit = 4, 25
	// probeShare is of the load, and heavyProbing in exec probes a second.
	probeShare, heavyProbing = 0.3, 0.8
	leastProbeCores          = 0.05
)

func findProbeLoad(e *analysis.Examination) Result {
	c := e.Census
	frequent, all := probeCosts(c, frequentPeriod), probeCosts(c, math.MaxInt)
	load, period := frequent, frequentPeriod
	if frequent.total < frequentProbesLimit {
		if load, period = all, math.MaxInt; all.total < allProbesLimit {
			return Result{}
		}
	}
	top := load.largest()
	if top.pod == nil || c.Processes != nil && c.MachineryCores() < leastProbeCores {
		return Result{}
	}
	if top.fraction < probeShare && top.amount < heavyProbing {
		return found(Finding{Daemon: artifact.Kubelet, File: e.Folder.Path(artifact.CensusWorkloads.Pattern), Message: fmt.Sprintf(
			"The probes on %s cost as much as %.0f exec probes a second, and no one workload stands out.", e.Name, all.total)})
	}
	var runs, failures int64
	var costliest census.Probe
	for _, pod := range c.AllPods {
		for _, probe := range probesOf(pod, period) {
			if pod.Workload() == top.pod.Workload() {
				runs, failures = runs+probe.Runs, failures+probe.Failures
			}
			if pod == top.pod && execsOf(probe) > execsOf(costliest) {
				costliest = probe
			}
		}
	}
	remedy := "Raise the probes' periodSeconds."
	if costliest.Type == census.ExecProbe {
		remedy = "Raise the probes' periodSeconds, or use httpGet, tcpSocket or grpc, which start no process."
	}
	return caused(top.cause(
		fmt.Sprintf("runs %.0f %s probes a second, %s of the cost of the node's probes.", c.Workloads.PerSecond(float64(runs)), costliest.Type, percent(top.amount/all.total)),
		remedy+" "+top.look(),
		slices.Concat([]Evidence{cite(e, artifact.CensusWorkloads, fmt.Sprintf("the kubelet ran %d of them in %s, and %d failed; the period is %d s",
			runs, lasting(c.Workloads.Seconds), failures, costliest.PeriodSeconds))},
			citeMachinery(e), citeShims(e, top.pod), citeRunc(e, top.pod), citeDaemonWork(e, analysis.Probes, analysis.Exec, analysis.Shims))...))
}

// probeCosts counts in exec probes a second, and leaves out probes with a longer period.
func probeCosts(c *analysis.Census, longestPeriod int) (costs shares) {
	for _, pod := range c.AllPods {
		for _, container := range pod.Containers() {
			for _, probe := range container.Probes {
				if isSteady(probe, longestPeriod) {
					costs.add(blamePod(pod, container.Name), c.Workloads.PerSecond(execsOf(probe)))
				}
			}
		}
	}
	return costs
}

func probesOf(pod *analysis.Pod, longestPeriod int) (probes []census.Probe) {
	for _, container := range pod.Containers() {
		probes = append(probes, slices.DeleteFunc(slices.Clone(container.Probes), func(p census.Probe) bool { return !isSteady(p, longestPeriod) })...)
	}
	return probes
}

// isSteady leaves out startup probes, which are meant to be frequent and end by themselves.
func isSteady(probe census.Probe, longestPeriod int) bool {
	return probe.Purpose != "Startup" && probe.PeriodSeconds <= longestPeriod
}

func execsOf(probe census.Probe) float64 {
	if probe.Type == census.ExecProbe {
		return float64(probe.Runs)
	}
	return float64(probe.Runs) / requestsPerExec
}
