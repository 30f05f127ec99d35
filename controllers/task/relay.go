package task

import (
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// maxRelays is how many hosts are tried: a node that is full, or has just died, still shows Ready.
const maxRelays = 2

// relayed reports whether the Task is collected from another node.
func relayed(t *task) bool {
	return t.Status.Executor == v1alpha2.ExecutorRelay || t.Spec.Plan.Executor == v1alpha2.ExecutorRelay
}

// mayRelay reports whether a relay is still to be tried, and would get anything that was asked for.
func mayRelay(seen *observed) bool {
	if seen.task.Finished() || seen.cancelled() {
		return false
	}
	if relayed(seen.task) {
		return len(seen.task.Status.FailedRelays)+1 < maxRelays
	}
	c := &seen.plan().Collection
	onlyNodeCPU := slices.Equal(c.Profiles, []v1alpha2.Profile{v1alpha2.ProfileNodeCPU})
	return seen.plan().Executor == v1alpha2.ExecutorAuto && slices.Contains(c.Targets, v1alpha2.TargetKubelet) && !onlyNodeCPU
}

// relayHost picks another node that is Ready and within the administrator's reach, or
// nil. It avoids the full ones, and a cordoned one is the last resort. The pick follows from
// the Task's name, which spreads relays over the fleet.
func relayHost(t *task, all []corev1.Node, config *v1alpha2.NodeObservabilitySpec, full sets.Set[string]) (host *corev1.Node) {
	reach, err := settings.Reach(config)
	if err != nil {
		return nil
	}
	var best uint64
	for i := range all {
		node := &all[i]
		if node.Name == t.Spec.NodeName || slices.Contains(t.Status.FailedRelays, node.Name) ||
			!nodes.Usable(node) || !reach.Matches(labels.Set(node.Labels)) {
			continue
		}
		lot := uint64(crc32.ChecksumIEEE([]byte(node.Name + "/" + t.Name)))
		if full.Has(node.Name) {
			lot += 1 << 32
		}
		if node.Spec.Unschedulable {
			lot += 1 << 33
		}
		if host == nil || lot < best {
			host, best = node, lot
		}
	}
	return host
}
