package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// SlowPodStarts is pods that take long to start, pulls and init containers aside.
const SlowPodStarts FindingKind = "SlowPodStarts"

var slowPodStarts = Rule{
	Name:  SlowPodStarts,
	Doc:   "The sandboxes that were made in the window took 10 s on average.",
	Needs: []Need{needsOperations},
	Check: OnNode(findSlowPodStarts),
}

// slowSandboxSeconds is twice what Kubernetes' objective allows for a pod's whole start.
const slowSandboxSeconds = 10

func findSlowPodStarts(e *analysis.Examination) Result {
	sandboxes := e.Operations["run_podsandbox"]
	if sandboxes.MeanSeconds < slowSandboxSeconds {
		return Result{}
	}
	message := fmt.Sprintf("The runtime on %s took %s to make a pod's sandbox, on average over %s.",
		e.Name, analysis.Seconds.Format(sandboxes.MeanSeconds), analysis.Count(sandboxes.Count, "call"))
	if e.PodStarts != nil && e.PodStarts.Count > 0 {
		message += fmt.Sprintf(" Pods took %s from their creation until they ran.", analysis.Seconds.Format(e.PodStarts.MeanSeconds))
	}
	return found(Finding{
		Daemon: artifact.Kubelet, File: e.Folder.Path(artifact.MetricsFile(artifact.After)),
		Value: sandboxes.MeanSeconds, Unit: analysis.Seconds, Message: message,
	})
}
