package diagnosis

import "github.com/nodeobs/node-observability-operator/internal/analysis"

// HeapOutlier is a daemon whose heap is far larger than on the other nodes.
const HeapOutlier FindingKind = "HeapOutlier"

var heapOutlier = Rule{
	Name:  HeapOutlier,
	Doc:   "3 times the others, and 128 MiB more.",
	Needs: []Need{needsProfile(analysis.Heap, "a heap profile")},
	Check: profileOutliers(analysis.Heap, "has a heap of", 0),
}
