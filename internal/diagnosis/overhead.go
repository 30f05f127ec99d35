package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// The functions here cite what is spent on a pod's behalf. A cause must be the same without the kernel's samples
// of the whole node, as the runner that puts it in the Run's status does not read that file.

// leastCited is the CPU that is worth a line of evidence.
const leastCited = 0.01

// citeShims says what the shims spend for a pod and its copies. Only the census knows whom a shim works for.
func citeShims(e *analysis.Examination, culprit *analysis.Pod) []Evidence {
	c, workload := e.Census, culprit.Workload()
	var cores float64
	for _, p := range c.AllProcesses() {
		if pod := c.PodOfShim(&p); pod != nil && pod.Workload() == workload {
			cores += c.Processes.PerSecond(p.CPUSeconds)
		}
	}
	if cores < leastCited {
		return nil
	}
	return []Evidence{cite(e, artifact.CensusProcesses, "the shims of this workload use "+inCores(cores))}
}

// citeRunc says how much of the time of runc, or its like, is for a pod and its copies.
func citeRunc(e *analysis.Examination, culprit *analysis.Pod) []Evidence {
	if e.Samples == nil {
		return nil
	}
	var cores float64
	workload := culprit.Workload()
	for _, pod := range e.Census.AllPods {
		if pod.Workload() == workload {
			cores += e.Samples.OfPod(pod).RuncCores
		}
	}
	if cores < leastCited {
		return nil
	}
	return []Evidence{cite(e, artifact.NodeCPUProfile,
		fmt.Sprintf("runc uses %s, and about %s of that is for this workload", inCores(e.Samples.RuncCores), percent(cores/e.Samples.RuncCores)))}
}

// citePlugins says what it costs to give pods their network and take it away.
func citePlugins(e *analysis.Examination) []Evidence {
	if e.Samples == nil || e.Samples.PluginCores < leastCited {
		return nil
	}
	return []Evidence{cite(e, artifact.NodeCPUProfile, "the CNI plugins use "+inCores(e.Samples.PluginCores))}
}

// citeBusiestProcess says what runs in a pod, even if no process of it lasts. It takes nil for a culprit that is no pod.
func citeBusiestProcess(e *analysis.Examination, pod *analysis.Pod) []Evidence {
	if e.Samples == nil || pod == nil {
		return nil
	}
	used := e.Samples.OfPod(pod)
	if used.Cores < leastCited {
		return nil
	}
	return []Evidence{cite(e, artifact.NodeCPUProfile,
		fmt.Sprintf("the busiest process of %s is %s, and %s of the pod's time is in the kernel", pod, used.Process, percent(used.KernelCores/used.Cores)))}
}
