package report

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// versionGroup is the nodes that run the same versions of everything.
type versionGroup struct {
	artifact.Versions
	Nodes []string
}

// Cells returns the versions of the kubelet, the runtime, the kernel and the runner.
func (g versionGroup) Cells() []string {
	return []string{cmp.Or(g.Kubelet, "-"), cmp.Or(g.Runtime, "-"), cmp.Or(g.Kernel, "-"), cmp.Or(g.Runner, "-")}
}

// versionsOf puts the largest group first, and leaves out the nodes whose versions are unknown.
func versionsOf(nodes []*analysis.Node) (groups []versionGroup) {
	indexOf := map[artifact.Versions]int{}
	for _, node := range nodes {
		if node.Versions == (artifact.Versions{}) {
			continue
		}
		i, seen := indexOf[node.Versions]
		if !seen {
			i, indexOf[node.Versions] = len(groups), len(groups)
			groups = append(groups, versionGroup{Versions: node.Versions})
		}
		groups[i].Nodes = append(groups[i].Nodes, node.Name)
	}
	slices.SortStableFunc(groups, func(a, b versionGroup) int { return len(b.Nodes) - len(a.Nodes) })
	return groups
}
