package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// NoNetwork is a runtime that finds no CNI configuration that it can use.
const NoNetwork FindingKind = "NoNetwork"

var noNetwork = Rule{
	Name: NoNetwork, Family: Hang,
	Doc: "The Node is not Ready for want of a CNI configuration. That has lasted 5 minutes, or a pod still has an address from before. " +
		"A new node, whose network's agent is on its way, does not count.",
	Needs:    []Need{needsConditions, needsWorkloads},
	Explains: []FindingKind{RuntimeFailing, StuckStop, SlowPodStarts, BadCondition},
	Check:    OnNode(findNoNetwork),
}

const networkSetUpTime = 5 * time.Minute

func findNoNetwork(e *analysis.Examination) Result {
	c := e.Census
	hadNetwork := slices.ContainsFunc(c.Workloads.Pods, func(pod census.Workload) bool {
		return !pod.HostNetwork && len(pod.IPs) > 0 && pod.HasSandbox != nil && *pod.HasSandbox
	})
	for _, ready := range c.Cluster.Conditions {
		if ready.Type != "Ready" || ready.Status != "False" || !strings.Contains(ready.Message, "NetworkPluginNotReady") {
			continue
		}
		if hadNetwork || !ready.Since.IsZero() && c.End().Sub(ready.Since.Time) >= networkSetUpTime {
			return caused(blameNamed(v1alpha2.CulpritPlugin, "CNI").causeThat(
				fmt.Sprintf("%s finds no CNI configuration that it can use, so the node is not Ready and new pods get no network.", runtimeOf(e)),
				"Check the network's agent on this node, which as a rule writes it. To see what there is, on the node: ls -l /etc/cni/net.d",
				cite(e, artifact.CensusCluster, "the Node has "+describeCondition(ready))))
		}
	}
	return Result{}
}
