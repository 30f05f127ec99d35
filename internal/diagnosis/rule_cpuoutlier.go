package diagnosis

import "github.com/nodeobs/node-observability-operator/internal/analysis"

// CPUOutlier is a daemon that uses far more CPU than on the other nodes.
const CPUOutlier FindingKind = "CPUOutlier"

var cpuOutlier = Rule{
	Name:     CPUOutlier,
	Doc:      "3 times the others, and 0.1 cores more.",
	Needs:    []Need{needsCPUProfile},
	Explains: []FindingKind{HighCPU},
	Check:    profileOutliers(analysis.CPU, "uses", 0),
}
