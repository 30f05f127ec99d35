package bundletest

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Fleet is a run whose nodes are named n1, n2 and so on.
func Fleet(nodes ...Files) Run {
	run := Run{Nodes: map[string]Files{}}
	for i, files := range nodes {
		run.Nodes[fmt.Sprintf("n%d", i+1)] = files
	}
	return run
}

// Busy is a node whose kubelet uses 0.05 cores in the PLEG, and so many in container stats and in probes.
func Busy(stats, probes float64) Files {
	return KubeletCPU(Values{PLEG: 0.05, Stats: stats, Probes: probes})
}

// Readings is a relayed node, with only its kubelet's metrics. Its kubelet has been slow before the window, and pulls an image in it.
func Readings(relists, relistSeconds, callSeconds, startMoved float64) Files {
	text := func(times float64) []byte {
		return fmt.Appendf(nil, `# TYPE kubelet_pleg_relist_duration_seconds histogram
kubelet_pleg_relist_duration_seconds_bucket{le="+Inf"} 1
kubelet_pleg_relist_duration_seconds_sum %g
kubelet_pleg_relist_duration_seconds_count %g
kubelet_runtime_operations_duration_seconds_sum{operation_type="list_containers"} %g
kubelet_runtime_operations_duration_seconds_count{operation_type="list_containers"} %g
kubelet_runtime_operations_duration_seconds_sum{operation_type="pull_image"} %g
kubelet_runtime_operations_duration_seconds_count{operation_type="pull_image"} %g
kubelet_running_pods 12
process_start_time_seconds %f
`, 900+times*relists*relistSeconds, 100+times*relists, times*10*callSeconds, times*10, times*300, times, 1.7e9+times*startMoved)
	}
	return Files{artifact.MetricsFile(artifact.Before): text(0), artifact.MetricsFile(artifact.After): text(1)}
}
