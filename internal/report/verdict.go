package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// verdictOn returns what to say of a report that has no findings.
func verdictOn(r *diagnosis.Report) string {
	switch {
	case r.Verdict == diagnosis.Healthy:
		return "Nothing stands out."
	case !r.Judged():
		return "No verdict: no node left a profile or a goroutine dump to judge by."
	}
	return partialVerdict(r.Missing, r.NotChecked)
}

func verdictOnTrend(t *diagnosis.Trend) string {
	switch {
	case t.Verdict == diagnosis.Healthy:
		return "Nothing keeps growing."
	case !t.Judged():
		return "No verdict: no node has enough profiles to judge by."
	}
	return partialVerdict(t.Missing, t.NotChecked)
}

// partialVerdict names the nodes that an absence of findings does not clear.
func partialVerdict(missing []bundle.Gap, notChecked []diagnosis.Unchecked) string {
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
	return fmt.Sprintf("%s: something is missing or was not checked on %s.", verdict, words.SomeOf(slices.Sorted(maps.Keys(nodes))))
}
