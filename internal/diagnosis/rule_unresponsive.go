package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Unresponsive is a daemon that did not answer the runner.
const Unresponsive FindingKind = "Unresponsive"

var unresponsive = Rule{
	Name:  Unresponsive,
	Doc:   "A daemon did not answer the runner in time.",
	Needs: []Need{{What: "a manifest", InNode: func(e *analysis.Examination) bool { return e.Folder.Manifest != nil }}},
	Check: OnNode(findUnresponsive),
}

func findUnresponsive(e *analysis.Examination) (result Result) {
	for _, daemon := range analysis.Daemons {
		if e.Folder.FailedWith(daemon, v1alpha2.ReasonTargetTimeout) {
			result.Findings = append(result.Findings, Finding{
				Daemon: daemon, File: e.Folder.Path(artifact.ManifestFile),
				Message: fmt.Sprintf("%s on %s did not answer in time: it may be frozen, or starved of CPU or memory.", daemon, e.Name),
			})
		}
	}
	return result
}
