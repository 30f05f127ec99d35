package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// censusSubjects says what each file of a census lets the rules look at.
var censusSubjects = []struct {
	kind    *artifact.Kind
	subject string
}{
	{artifact.CensusPods, "pods"},
	{artifact.CensusProcesses, "processes"},
	{artifact.CensusTables, "kernel tables"},
	{artifact.CensusFileSystems, "file systems"},
	{artifact.CensusLogs, "logs"},
}

// describeChecked says in one line what a verdict of no findings rests on.
func describeChecked(r *diagnosis.Report) string {
	var subjects []string
	for _, daemon := range analysis.Daemons {
		if slices.ContainsFunc(r.Nodes, func(n *analysis.Node) bool { return n.Daemons[daemon] != nil }) {
			subjects = append(subjects, string(daemon))
		}
	}
	for _, c := range censusSubjects {
		file := c.kind.Path(artifact.Key{})
		if slices.ContainsFunc(r.Nodes, func(n *analysis.Node) bool { return n.Folder != nil && n.Folder.Has(file) }) {
			subjects = append(subjects, c.subject)
		}
	}
	return fmt.Sprintf("Checked %s by %s: %s.", analysis.Count(len(r.Nodes), "node"), analysis.Count(len(r.Checked), "rule"), strings.Join(subjects, ", "))
}

// summarizeGaps gives the reasons of some gaps, and their nodes, in at most one line.
func summarizeGaps(gaps []bundle.Gap) []string {
	nodes := map[string][]string{}
	for _, gap := range gaps {
		nodes[gap.Reason] = append(nodes[gap.Reason], cmp.Or(gap.Node, "the run"))
	}
	if len(nodes) == 0 {
		return nil
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(nodes)) {
		parts = append(parts, fmt.Sprintf("%s (%s)", reason, describeNodes(slices.Compact(slices.Sorted(slices.Values(nodes[reason]))))))
	}
	return []string{"Evidence is missing: " + words.SomeOf(parts) + "."}
}

// joinAlike makes one gap of a node's files that are missing for the same reason, as all of a newer census's are.
func joinAlike(gaps []bundle.Gap) (joined []bundle.Gap) {
	files := map[bundle.Gap][]string{}
	for _, gap := range gaps {
		file := gap.File
		if gap.File = ""; files[gap] == nil {
			joined = append(joined, gap)
		}
		files[gap] = append(files[gap], file)
	}
	for i, gap := range joined {
		if joined[i].File = files[gap][0]; len(files[gap]) > 1 {
			joined[i].File += fmt.Sprintf(" and %d more", len(files[gap])-1)
		}
	}
	return joined
}

// lack is one reason why rules were not applied, with the rules and the nodes that it holds for.
type lack struct {
	why          string
	rules, nodes []string
}

// lacksOf groups by reason what was not checked for want of evidence. The reason that
// stopped the most rules comes first. What was inconclusive has a note instead.
func lacksOf(notChecked []diagnosis.Unchecked) (lacks []lack) {
	rules, nodes := map[string]map[string]bool{}, map[string]map[string]bool{}
	for _, u := range notChecked {
		if !u.Lacking {
			continue
		}
		if rules[u.Why] == nil {
			rules[u.Why], nodes[u.Why] = map[string]bool{}, map[string]bool{}
		}
		rules[u.Why][string(u.Rule)], nodes[u.Why][u.Node] = true, true
	}
	for why := range rules {
		lacks = append(lacks, lack{why, slices.Sorted(maps.Keys(rules[why])), slices.Sorted(maps.Keys(nodes[why]))})
	}
	slices.SortFunc(lacks, func(a, b lack) int { return cmp.Or(len(b.rules)-len(a.rules), cmp.Compare(a.why, b.why)) })
	return lacks
}

func describeLack(l lack) string {
	return fmt.Sprintf("Not checked on %s, as %s: %s", describeNodes(l.nodes), l.why, strings.Join(l.rules, ", "))
}

// summarizeLacks gives a line to what holds for all of a run's nodes, and one to what holds for some.
func summarizeLacks(lacks []lack, allNodes int) (lines []string) {
	var everywhere, elsewhere []lack
	nodes := map[string]bool{}
	for _, l := range lacks {
		if len(l.nodes) == allNodes {
			everywhere = append(everywhere, l)
			continue
		}
		elsewhere = append(elsewhere, l)
		for _, node := range l.nodes {
			nodes[node] = true
		}
	}
	if len(everywhere) > 0 {
		lines = append(lines, "Not checked: "+describeReasons(everywhere))
	}
	if len(elsewhere) > 0 {
		where := describeNodes(slices.Sorted(maps.Keys(nodes)))
		if slices.ContainsFunc(elsewhere, func(l lack) bool { return len(l.nodes) < len(nodes) }) {
			where = "some of " + where
		}
		lines = append(lines, fmt.Sprintf("Not checked on %s: %s", where, describeReasons(elsewhere)))
	}
	return lines
}

// describeReasons spells out the first reasons, and counts the rules that the others stopped.
func describeReasons(lacks []lack) string {
	const mostReasons, mostNames = 2, 2
	var parts []string
	shown := first(mostReasons, lacks).Items
	for _, l := range shown {
		rules := analysis.Count(len(l.rules), "rule")
		if len(l.rules) <= mostNames {
			rules = words.SomeOf(l.rules)
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", rules, l.why))
	}
	others := map[string]bool{}
	for _, l := range lacks[len(shown):] {
		for _, rule := range l.rules {
			others[rule] = true
		}
	}
	if len(others) > 0 {
		parts = append(parts, fmt.Sprintf("and %d for other reasons", len(others)))
	}
	return strings.Join(parts, ", ") + "."
}

func namesOf(kinds []diagnosis.FindingKind) (names []string) {
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return names
}
