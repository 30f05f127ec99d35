package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// SlowRuntime is a runtime that is slow to answer calls that should be quick.
const SlowRuntime FindingKind = "SlowRuntime"

var slowRuntime = Rule{
	Name:  SlowRuntime,
	Doc:   "The runtime's list and status calls took 0.5 s on average.",
	Needs: []Need{{What: "the kubelet's CRI call times, read twice", InNode: func(e *analysis.Examination) bool { return e.Runtime != nil }}},
	Check: OnNode(findSlowRuntime),
}

// slowCallSeconds is already too slow for the PLEG, which makes several such calls every second.
const slowCallSeconds = 0.5

func findSlowRuntime(e *analysis.Examination) Result {
	if e.Runtime.MeanSeconds < slowCallSeconds {
		return Result{}
	}
	return found(Finding{
		Daemon: artifact.Kubelet, File: e.Folder.Path(artifact.MetricsFile(artifact.After)),
		Value: e.Runtime.MeanSeconds, Unit: analysis.Seconds,
		Message: fmt.Sprintf("The runtime on %s took %s to answer the kubelet's list and status calls, on average over %s.",
			e.Name, analysis.Seconds.Format(e.Runtime.MeanSeconds), analysis.Count(e.Runtime.Count, "call")),
	})
}
