package diagnosis

import (
	"fmt"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// PLEGStalled is a kubelet that has stopped listing its containers.
const PLEGStalled FindingKind = "PLEGStalled"

var plegStalled = Rule{
	Name:  PLEGStalled,
	Doc:   "No relist ended between two readings of the metrics that were 10 s or more apart.",
	Needs: []Need{needsRelists},
	Check: OnNode(findStalledPLEG),
}

// stalledRelist is how long a kubelet must go without a relist, which it normally does every second.
const stalledRelist = 10 * time.Second

func findStalledPLEG(e *analysis.Examination) Result {
	if e.PLEG.Count > 0 || e.EventedPLEG {
		return Result{}
	}
	if e.MetricsWindow < stalledRelist {
		why := fmt.Sprintf("nothing shows that the two readings of the kubelet's metrics were %s apart", analysis.Seconds.Format(stalledRelist.Seconds()))
		return Result{Inconclusive: []Unchecked{{Why: why}}}
	}
	return found(Finding{
		Daemon: artifact.Kubelet, File: e.Folder.Path(artifact.MetricsFile(artifact.After)),
		Value: e.MetricsWindow.Seconds(), Unit: analysis.Seconds,
		Message: fmt.Sprintf("kubelet on %s finished no PLEG relist in %s, where one a second is normal. It is not learning of its containers' changes.",
			e.Name, analysis.Seconds.Format(e.MetricsWindow.Seconds())),
	})
}
