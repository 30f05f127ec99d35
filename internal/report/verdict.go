package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// verdictOn sums a report up in one line.
func verdictOn(r *diagnosis.Report) string {
	switch {
	case r.IsLoose():
		return verdictOnLoose(r)
	case len(r.Causes) > 0:
		return causesFound(r.Causes)
	case len(r.Findings) > 0:
		return symptomsOnly(r.Findings) + censusCaveat(r)
	case r.Verdict == diagnosis.Healthy:
		return "Nothing stands out." + censusCaveat(r)
	case !r.Judged() && r.NodeCPU != nil:
		return "No verdict: the nodes' CPU is shown, but the rules need a daemon's profile, a goroutine dump or a census to judge by."
	case !r.Judged():
		return "No verdict: no node left a profile, a goroutine dump or a census to judge by."
	}
	return partialVerdict(r.Missing, r.NotChecked) + censusCaveat(r)
}

func causesFound(causes []diagnosis.Cause) string {
	top := fmt.Sprintf("%s on %s", causes[0].Culprit, describeNodes(causes[0].Nodes()))
	if len(causes) == 1 {
		return "Cause found: " + top + "."
	}
	return fmt.Sprintf("%d causes found. The first is %s.", len(causes), top)
}

func symptomsOnly(findings []diagnosis.Finding) string {
	nodes := map[string]bool{}
	for _, f := range findings {
		nodes[f.Node] = true
	}
	return fmt.Sprintf("Symptoms only: %s on %s, and no cause was found.", analysis.Count(len(findings), "finding"), describeNodes(slices.Sorted(maps.Keys(nodes))))
}

// censusCaveat keeps a verdict from seeming to clear pods and processes that nobody looked at.
func censusCaveat(r *diagnosis.Report) string {
	without := r.WithoutCensus()
	switch len(without) {
	case 0:
		return ""
	case len(r.Nodes):
		return " Pods and processes were not checked: the run has no census of them."
	}
	return fmt.Sprintf(" Pods and processes were not checked on %s: there is no census of them.", describeNodes(without))
}

// describeNodes names a few nodes, and counts many.
func describeNodes(nodes []string) string {
	const most = 3
	if len(nodes) > most {
		return analysis.Count(len(nodes), "node")
	}
	return words.SomeOf(nodes)
}

// verdictOnDiff names the profiles that differ, in one line.
func verdictOnDiff(d *analysis.Diff) string {
	var differing []string
	for _, c := range d.Comparisons {
		if c.TotalDiffers() {
			differing = append(differing, fmt.Sprintf("%s (%s)", c.Source, signed(c.Unit, c.Value-c.Base.Value)))
		} else if c.Differs() {
			differing = append(differing, fmt.Sprintf("%s (divided differently)", c.Source))
		}
	}
	compared := analysis.Count(len(d.Comparisons), "profile")
	switch {
	case len(differing) > 0:
		return fmt.Sprintf("Differences in %d of %s: %s.", len(differing), compared, words.SomeOf(differing))
	case len(d.Notes) > 0 || slices.ContainsFunc(d.Missing, bundle.Gap.LimitsVerdict):
		return fmt.Sprintf("No difference that matters in the %s that could be compared. Something is missing.", compared)
	}
	return fmt.Sprintf("No difference that matters in %s.", compared)
}

// verdictOnTrend sums a trend up in one line.
func verdictOnTrend(t *diagnosis.Trend) string {
	var causes []diagnosis.Cause
	for _, c := range t.Causes {
		causes = append(causes, c.Cause)
	}
	findings, caveat := slices.Clone(t.Findings), ""
	for _, f := range recurringFindings(t.ByRun) {
		findings = append(findings, f.Finding)
	}
	if n := countRuns(t, func(r diagnosis.RunResult) bool { return !r.Census && !r.Skipped }); n > 0 {
		caveat = fmt.Sprintf(" Pods and processes were not checked in %s, for lack of a census.", analysis.Count(n, "run"))
	}
	switch {
	case len(causes) > 0:
		n := countRuns(t, func(r diagnosis.RunResult) bool { return len(r.Causes) > 0 })
		return fmt.Sprintf("%s Runs with a cause: %d of %d.", causesFound(causes), n, len(t.ByRun))
	case len(findings) > 0:
		return symptomsOnly(findings) + caveat
	case t.Verdict == diagnosis.Healthy && t.LookedForGrowth():
		return "Nothing keeps growing. No run has a cause or a finding." + caveat
	case t.Verdict == diagnosis.Healthy:
		return "No run has a cause or a finding." + caveat
	case !t.Judged():
		return "No verdict on growth: no node has profiles in enough runs." + caveat
	}
	return partialVerdict(t.Missing, t.NotChecked) + caveat
}

func countRuns(t *diagnosis.Trend, counts func(diagnosis.RunResult) bool) (n int) {
	for _, run := range t.ByRun {
		if counts(run) {
			n++
		}
	}
	return n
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
		if !u.Lacking {
			nodes[u.Node] = true
		}
	}
	const verdict = "No findings in what could be checked, and no verdict on the rest"
	if nodes[""] || len(nodes) == 0 {
		return verdict + "."
	}
	return fmt.Sprintf("%s: something is missing or was not checked on %s.", verdict, words.SomeOf(slices.Sorted(maps.Keys(nodes))))
}
