package analysis

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// traits are what two nodes must share for their numbers to compare. An empty one is unknown.
type traits struct {
	// kubelet is the name of the kubelet's process. On a k3s server that is k3s-server, which also
	// runs the API server and the datastore, and on an agent it is k3s-agent.
	kubelet string
	// role tells the control plane from the workers. It is all that does so on RKE2, whose kubelet is a
	// process of its own, and for k3s in a container, where servers and agents are both called k3s.
	role string
}

func traitsOf(n *Node) (t traits) {
	if kubelet := n.Daemons[artifact.Kubelet]; kubelet != nil {
		t.kubelet = kubelet.Command
	}
	switch {
	case slices.Contains(n.Roles, "control-plane") || slices.Contains(n.Roles, "controlplane") || slices.Contains(n.Roles, "master"):
		t.role = "control-plane"
	case slices.Contains(n.Roles, "etcd"):
		t.role = "etcd"
	case n.rolesKnown:
		// Most workers have no label that says so.
		t.role = "worker"
	}
	return t
}

// completed fills in each unknown trait on which all those agree that t could be like. So a node
// that was collected through a relay, which cannot see its processes, still has its peers.
// It returns false if they disagree, as the node could then be of either sort.
func (t traits) completed(all []traits) (traits, bool) {
	fits := func(a, b string) bool { return a == "" || b == "" || a == b }
	whole := t
	for _, other := range all {
		if !fits(t.kubelet, other.kubelet) || !fits(t.role, other.role) {
			continue
		}
		if !fits(whole.kubelet, other.kubelet) || !fits(whole.role, other.role) {
			return t, false
		}
		whole = traits{cmp.Or(whole.kubelet, other.kubelet), cmp.Or(whole.role, other.role)}
	}
	return whole, true
}

// groupsOf numbers the groups of like nodes from 1. Traits that fit several groups are in none, and so map to 0.
func groupsOf(all []traits) map[traits]int {
	groups, numbers := map[traits]int{}, map[traits]int{}
	for _, t := range all {
		if whole, ok := t.completed(all); ok {
			if numbers[whole] == 0 {
				numbers[whole] = len(numbers) + 1
			}
			groups[t] = numbers[whole]
		}
	}
	return groups
}

// Standing is how some readings compare, each with those of its node's like.
type Standing struct {
	// Sure and Unsure are as [StandOut] returns them.
	Sure, Unsure []Reading
	// Compared are the nodes that had the reading of a like node to be held against.
	Compared []*Node
}

// StandOut holds each reading against those of the nodes that are like its own: that have the
// same role, and the same program for a kubelet. Call it after [Fleet.Compare].
func (f *Fleet) StandOut(readings []Reading, floor float64) (s Standing) {
	byGroup := make([][]Reading, len(f.traits)+1)
	for _, r := range readings {
		group := f.groupOf(r.Node)
		byGroup[group] = append(byGroup[group], r)
	}
	for _, alike := range byGroup[1:] {
		if len(alike) < 2 {
			continue
		}
		sure, unsure := StandOut(alike, floor)
		s.Sure, s.Unsure = append(s.Sure, sure...), append(s.Unsure, unsure...)
		for _, r := range alike {
			s.Compared = append(s.Compared, r.Node)
		}
	}
	slices.SortStableFunc(s.Sure, func(a, b Reading) int { return cmp.Compare(b.Excess(), a.Excess()) })
	return s
}

func (f *Fleet) groupOf(n *Node) int { return f.likeGroups[traitsOf(n)] }
