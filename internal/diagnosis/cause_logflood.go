package diagnosis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// LogFlood is a workload that writes far more log than anyone reads.
const LogFlood FindingKind = "LogFlood"

var logFlood = Rule{
	Name: LogFlood, Family: Work,
	Doc:      "A workload writes 2 MiB of log a second. Or it writes half of the node's, and the runtime spends 0.1 cores on logs.",
	Needs:    []Need{needsPods, needsWindow},
	Explains: also(busyness, SlowDisk),
	Rises:    []analysis.Quantity{analysis.LogGrowth},
	Check:    OnNode(findLogFlood),
}

const (
	// floodBytes a second are 170 GiB a day.
	floodBytes = 2 << 20
	// The runtime pays for each line, so short lines keep it busy with fewer bytes.
	floodCores = 0.1
)

func findLogFlood(e *analysis.Examination) (result Result) {
	var written shares
	for _, pod := range e.Census.AllPods {
		if pod.Cgroup == nil {
			continue
		}
		for _, container := range slices.Sorted(maps.Keys(pod.Cgroup.LogBytes)) {
			written.add(blamePod(pod, container), e.Census.Pods.PerSecond(float64(pod.Cgroup.LogBytes[container])))
		}
	}
	costly := coresIn(e, runtimeOf(e), analysis.ContainerLogs) >= floodCores
	for _, s := range written.ranked() {
		if s.amount < floodBytes && (!costly || s.fraction < 0.5) {
			break
		}
		grew := cite(e, artifact.CensusPods, fmt.Sprintf("the log of its container %s grew by %s in %s",
			s.Container, inBytes(s.pod.Cgroup.LogBytes[s.Container]), lasting(e.Census.Pods.Seconds)))
		result.add(caused(s.cause(
			fmt.Sprintf("writes %s of log a second, %s of the node's.", inBytes(s.amount), percent(s.fraction)),
			"Lower its log level. To see what it writes: "+s.logs(),
			slices.Concat([]Evidence{grew}, citeDaemonWork(e, analysis.ContainerLogs), citeShims(e, s.pod))...)))
	}
	return result
}
