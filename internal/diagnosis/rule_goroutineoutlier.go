package diagnosis

import "github.com/nodeobs/node-observability-operator/internal/analysis"

// GoroutineOutlier is a daemon that has far more goroutines than on the other nodes.
const GoroutineOutlier FindingKind = "GoroutineOutlier"

var goroutineOutlier = Rule{
	Name:  GoroutineOutlier,
	Doc:   "3 times the others, and 1,000 more. A node is allowed 40 for each pod that it has more than they do.",
	Needs: []Need{needsProfile(analysis.Goroutine, "a goroutine profile")},
	Check: profileOutliers(analysis.Goroutine, "has", goroutinesPerPod),
}
