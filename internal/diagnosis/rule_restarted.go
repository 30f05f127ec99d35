package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Restarted is a daemon that restarted or stopped while it was profiled.
const Restarted FindingKind = "Restarted"

var restarted = Rule{
	Name: Restarted,
	Doc:  "A daemon's process changed during the window.",
	Needs: []Need{{
		What:   "a manifest, or two readings of /proc or of the metrics",
		InNode: func(e *analysis.Examination) bool { return e.Folder.Manifest != nil || e.ReadTwice },
	}},
	Check: OnNode(findRestarts),
}

func findRestarts(e *analysis.Examination) (result Result) {
	for _, daemon := range analysis.Daemons {
		if file := restartFile(e.Node, daemon); file != "" {
			result.Findings = append(result.Findings, Finding{
				Daemon: daemon, File: e.Folder.Path(file),
				Message: fmt.Sprintf("%s on %s restarted or stopped during the window. Its log says why.", daemon, e.Name),
			})
		}
	}
	return result
}

// restartFile returns the file that shows a daemon's restart, or "" if none does.
func restartFile(node *analysis.Node, daemon artifact.Daemon) string {
	if d := node.Daemons[daemon]; d != nil && d.RestartFile != "" {
		return d.RestartFile
	}
	if node.Folder.FailedWith(daemon, v1alpha2.ReasonTargetRestarted) {
		return artifact.ManifestFile
	}
	return ""
}
