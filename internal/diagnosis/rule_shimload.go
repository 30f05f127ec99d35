package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// ShimLoad is runc and a shim that work hard for one pod. It is no cause, as the pod need not be who asks
// for the work: a client may run commands in it or copy files out of it, and a shim may spin by itself.
const ShimLoad FindingKind = "ShimLoad"

var shimLoad = Rule{
	Name:  ShimLoad,
	Doc:   "runc and the shim use 0.5 cores for one pod, which came a minute or more before the window and neither went nor restarted in it.",
	Needs: []Need{needsNodeCPU, needsProcesses, needsWindow},
	Check: OnNode(findShimLoad),
}

// shimLoadCores is what about five exec probes a second cost.
const shimLoadCores = 0.5

// findShimLoad names only the costliest pod.
func findShimLoad(e *analysis.Examination) Result {
	var top *analysis.Pod
	var used analysis.PodCPU
	for _, pod := range e.Census.AllPods {
		if own := e.Samples.OfPod(pod); own.Overhead() > used.Overhead() && !pod.Ours && ranThroughout(e.Census, pod) {
			top, used = pod, own
		}
	}
	if used.Overhead() < shimLoadCores {
		return Result{}
	}
	f := Finding{
		File: e.Folder.Path(artifact.NodeCPUProfile.Pattern), Value: used.Overhead(), Unit: analysis.Cores,
		Message: fmt.Sprintf("On %s, runc uses about %s for %s, and its shim %s.", e.Name, inCores(used.RuncCores), top, inCores(used.ShimCores)),
	}
	if used.RuncCores > used.ShimCores {
		f.Message += " Something keeps starting commands in it: a probe, or a client of exec."
	} else {
		f.Message += " A shim passes on what the pod and its exec sessions write, and answers for its stats."
	}
	return found(f)
}

// ranThroughout is false for a pod that has reason to keep runc busy.
func ranThroughout(c *analysis.Census, pod *analysis.Pod) bool {
	if pod.Cgroup == nil || !pod.Cgroup.Appeared.IsZero() || !pod.Cgroup.Vanished.IsZero() {
		return false
	}
	// A pod's containers start one after another, for some time after its cgroup is made.
	const settling = 60
	if spec := pod.Spec; spec != nil && (!spec.StopBy.IsZero() || c.End().Sub(spec.Arrived).Seconds() < c.Seconds()+settling) {
		return false
	}
	return !slices.ContainsFunc(pod.Containers(), func(c census.WorkloadContainer) bool { return c.Restarts.Growth > 0 })
}
