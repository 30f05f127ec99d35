package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// ManyConnections is a client that opens connections to a daemon and does not close them.
const ManyConnections FindingKind = "ManyConnections"

var manyConnections = Rule{
	Name: ManyConnections, Family: Work,
	Doc:      "One client holds 500 connections to a daemon, and 5 for each of the node's pods.",
	Needs:    []Need{needsProcesses},
	Explains: also(busyness, FileLimit, Leak, DaemonLeak),
	Check:    OnNode(findManyConnections),
}

// A log collector may follow every container through the kubelet, hence the allowance for each pod.
const leastConnections, connectionsPerPod = 500, 5

func findManyConnections(e *analysis.Examination) (result Result) {
	for _, daemon := range e.Census.Daemons() {
		var open shares
		for _, peer := range daemon.Clients {
			if b, _, outside := blameClient(e.Census, peer); outside {
				open.add(b, float64(peer.Open))
			}
		}
		if top := open.largest(); top.amount >= float64(max(leastConnections, connectionsPerPod*len(e.Census.AllPods))) {
			result.add(caused(top.cause(
				fmt.Sprintf("holds %s connections to %s open.", number(int64(top.amount)), daemon.Name),
				"Have it close or reuse its connections. Restarting it frees them. "+top.look(),
				cite(e, artifact.CensusProcesses, fmt.Sprintf("they are %s of those that the clients of %s have", percent(top.fraction), daemon.Name)))))
		}
	}
	return result
}
