package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// verdictNodes is how many nodes a verdict names.
const verdictNodes = 5

// verdictOn returns what to say of a report that has no findings.
func verdictOn(r *analysis.Report) string {
	switch {
	case r.Verdict == analysis.Healthy:
		return "Nothing stands out."
	case !r.Judged():
		return "No verdict: no node left a profile or a goroutine dump to judge by."
	}
	return partialVerdict(r.Missing, r.NotChecked)
}

func verdictOnTrend(t *analysis.Trend) string {
	switch {
	case t.Verdict == analysis.Healthy:
		return "Nothing keeps growing."
	case !t.Judged():
		return "No verdict: no node has enough profiles to judge by."
	}
	return partialVerdict(t.Missing, t.NotChecked)
}

// partialVerdict names the nodes that an absence of findings does not clear.
func partialVerdict(missing []analysis.Gap, notChecked []analysis.Unchecked) string {
	nodes := map[string]bool{}
	for _, gap := range missing {
		if gap.LimitsVerdict() {
			nodes[gap.Node] = true
		}
	}
	for _, u := range notChecked {
		nodes[u.Node] = true
	}
	const verdict = "No findings in what could be checked, and no verdict on the rest"
	if nodes[""] || len(nodes) == 0 {
		return verdict + " of the run."
	}
	names := first(verdictNodes, slices.Sorted(maps.Keys(nodes)))
	named := strings.Join(names.Items, ", ")
	if names.More > 0 {
		named += fmt.Sprintf(" and %d more", names.More)
	}
	return fmt.Sprintf("%s: something is missing or was not checked on %s.", verdict, named)
}
