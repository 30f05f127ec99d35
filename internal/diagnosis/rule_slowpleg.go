package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// SlowPLEG is a kubelet that takes long to list its containers.
const SlowPLEG FindingKind = "SlowPLEG"

var slowPLEG = Rule{
	Name:  SlowPLEG,
	Doc:   "Relists took 1 s on average.",
	Needs: []Need{needsRelists},
	Check: OnNode(findSlowPLEG),
}

// slowRelistSeconds is the time between a healthy kubelet's relists.
const slowRelistSeconds = 1

func findSlowPLEG(e *analysis.Examination) Result {
	if e.PLEG.MeanSeconds < slowRelistSeconds {
		return Result{}
	}
	return found(Finding{
		Daemon: artifact.Kubelet, File: e.Folder.Path(artifact.MetricsFile(artifact.After)),
		Value: e.PLEG.MeanSeconds, Unit: analysis.Seconds,
		Message: fmt.Sprintf("kubelet on %s took %s for a PLEG relist, on average over %s.",
			e.Name, analysis.Seconds.Format(e.PLEG.MeanSeconds), analysis.Count(e.PLEG.Count, "relist")),
	})
}
