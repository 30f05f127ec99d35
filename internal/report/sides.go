package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// sideRow is one fact about both sides of a diff.
type sideRow struct {
	Name, From, To string
	// Differs marks a fact that may account for a change in the profiles.
	Differs bool
}

// sideRows says when each side was taken, of which nodes, and what they ran. It leaves out what neither side knows.
func sideRows(d *analysis.Diff) (rows []sideRow) {
	from, to := d.BaseSide, d.SubjectSide
	oneRun := from.Run.Folder() == to.Run.Folder()
	if !oneRun && !from.Run.Created.IsZero() && !to.Run.Created.IsZero() {
		rows = append(rows, sideRow{Name: "taken", From: stamp(from.Run.Created), To: stamp(to.Run.Created)})
	}
	fromNodes, toNodes := nodesOfSide(from), nodesOfSide(to)
	rows = append(rows, sideRow{"nodes", describeNodes(fromNodes), describeNodes(toNodes), !oneRun && !slices.Equal(fromNodes, toNodes)})

	addVersions := func(name string, pick func(artifact.Versions) string) {
		before, after := countVersions(from, pick), countVersions(to, pick)
		if len(before)+len(after) > 0 {
			same := slices.Equal(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
			rows = append(rows, sideRow{name, describeVersions(before, from), describeVersions(after, to), len(before) > 0 && len(after) > 0 && !same})
		}
	}
	addVersions("kubelet", func(v artifact.Versions) string { return v.Kubelet })
	addVersions("runtime", func(v artifact.Versions) string { return v.Runtime })
	addVersions("kernel", func(v artifact.Versions) string { return v.Kernel })
	addVersions("runner", func(v artifact.Versions) string { return v.Runner })
	return rows
}

func nodesOfSide(side analysis.Side) (names []string) {
	for _, node := range side.Nodes {
		names = append(names, node.Name)
	}
	slices.Sort(names)
	return names
}

// countVersions returns how many nodes have each known version of one program.
func countVersions(side analysis.Side, pick func(artifact.Versions) string) map[string]int {
	counts := map[string]int{}
	for _, node := range side.Nodes {
		if version := pick(node.Versions); version != "" {
			counts[version]++
		}
	}
	return counts
}

// describeVersions puts the commonest first, and gives its count unless all the side's nodes have it.
func describeVersions(counts map[string]int, side analysis.Side) string {
	if len(counts) == 0 {
		return "unknown"
	}
	versions := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, version := range versions {
		if counts[version] < len(side.Nodes) {
			versions[i] = fmt.Sprintf("%s (%s)", version, analysis.Count(counts[version], "node"))
		}
	}
	return words.SomeOf(versions)
}

func (t *text) sides(d *analysis.Diff) {
	table := [][]string{{"", "FROM", "TO", ""}}
	for _, row := range sideRows(d) {
		var mark string
		if row.Differs {
			mark = "differs"
		}
		table = append(table, []string{row.Name, row.From, row.To, mark})
	}
	t.table(table)
}
