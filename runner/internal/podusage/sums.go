//go:build linux

package podusage

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

func within(group, above string) bool { return group == above || strings.HasPrefix(group, above+"/") }

// ioByGroup adds up the processes' I/O for each group and those above it. It stands in where the groups count none.
func ioByGroup(closing *proctree.Snapshot, changes []census.Process) map[string]int64 {
	sums := map[string]int64{}
	for i, p := range closing.Processes {
		if changes[i].IOBytes == 0 || p.Group == "" {
			continue
		}
		for group := p.Group; len(group) > 1; group = path.Dir(group) {
			sums[group] += changes[i].IOBytes
		}
		sums["/"] += changes[i].IOBytes
	}
	return sums
}

// addUp orders the groups, and gives those above the pods the OOM kills that version 1 counts only below.
func addUp(file *census.Pods) {
	slices.SortFunc(file.Groups, func(a, b census.Group) int { return cmp.Compare(a.Path, b.Path) })
	var kills int64
	for i := range file.Pods {
		kills += file.Pods[i].OOMKills
	}
	file.Node.OOMKills = max(file.Node.OOMKills, kills)
	for i := range file.Groups {
		if group := &file.Groups[i]; group.HoldsPods {
			group.OOMKills = max(group.OOMKills, kills)
		}
	}
}
