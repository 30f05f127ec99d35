package diagnosis

import (
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// A call to start or stop a pod that would be stuck on most nodes is only slow on some.

// awaitsItsFirstPod reports whether the kubelet is in its first minute and has no pod yet. It then starts all of them at once, from
// cold caches. A kubelet that has only restarted finds its pods running.
func awaitsItsFirstPod(e *analysis.Examination) bool {
	kubelet := e.Daemons[artifact.Kubelet]
	if kubelet == nil || kubelet.Started.IsZero() || e.Pods == nil {
		return false
	}
	return *e.Pods == 0 && e.Census.End().Sub(kubelet.Started).Abs() < time.Minute
}

// usualForTheNode reports whether a wait is under twice what this node takes to make a sandbox. That call sets the pace,
// because the time of a stop includes the pod's grace period.
func usualForTheNode(e *analysis.Examination, waited time.Duration) bool {
	return waited < 2*e.UsualSandboxStart
}
