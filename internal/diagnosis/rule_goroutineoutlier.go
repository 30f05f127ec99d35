package diagnosis

import "github.com/nodeobs/node-observability-operator/internal/analysis"

// GoroutineOutlier is a daemon that has far more goroutines than on the other nodes.
const GoroutineOutlier FindingKind = "GoroutineOutlier"

var goroutineOutlier = Rule{
	Name:  GoroutineOutlier,
	Doc:   "3 times the others, and 1,000 more.",
	Needs: []Need{needsProfile(analysis.Goroutine, "a goroutine profile")},
	Check: profileOutliers(analysis.Goroutine, "has"),
}
