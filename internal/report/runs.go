package report

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// recurringFinding is a finding as the latest run that has it gives it.
type recurringFinding struct {
	diagnosis.Finding
	lastRun string
	runs    int
}

// recurringFindings lists each finding of a trend's runs once, with those of the newest run first.
func recurringFindings(runs []diagnosis.RunResult) (findings []recurringFinding) {
	type identity struct {
		kind   diagnosis.FindingKind
		node   string
		daemon artifact.Daemon
		// nth tells apart one run's findings that agree in the rest, such as pressure on two resources.
		nth int
	}
	indexOf := map[identity]int{}
	for _, run := range slices.Backward(runs) {
		inRun := map[identity]int{}
		for _, f := range run.Findings {
			subject := identity{kind: f.Kind, node: f.Node, daemon: f.Daemon}
			id := identity{f.Kind, f.Node, f.Daemon, inRun[subject]}
			inRun[subject]++
			if _, seen := indexOf[id]; !seen {
				indexOf[id], findings = len(findings), append(findings, recurringFinding{Finding: f, lastRun: run.Run})
			}
			findings[indexOf[id]].runs++
		}
	}
	return findings
}

// findingsOfRuns adds to each message which runs it is of.
func findingsOfRuns(t *diagnosis.Trend) (findings []diagnosis.Finding) {
	for _, f := range recurringFindings(t.ByRun) {
		f.Message += fmt.Sprintf(" Seen %s.", describeRecurrence(f.runs, f.lastRun))
		findings = append(findings, f.Finding)
	}
	return findings
}

// splitOverTime tells the findings over time that a cause accounts for from the others. A cause
// accounts for one whose file it cites, as it does for the spike in the run that has the cause.
func splitOverTime(t *diagnosis.Trend) (explained, others []diagnosis.Finding) {
	cited := map[string]bool{}
	for _, run := range t.ByRun {
		for _, c := range run.Causes {
			for _, e := range c.Evidence {
				cited[e.File] = true
			}
		}
	}
	for _, f := range t.Findings {
		if cited[f.File] {
			explained = append(explained, f)
		} else {
			others = append(others, f)
		}
	}
	return explained, others
}

func describeRecurrence(runs int, last string) string {
	if runs == 1 {
		return "in the run " + last
	}
	return fmt.Sprintf("in %s, last in %s", analysis.Count(runs, "run"), last)
}

// runsToShow keeps the order of time. Of too many, it prefers those with a cause, then those with a finding, and then the newest.
func runsToShow(all []diagnosis.RunResult, n int) excerpt[diagnosis.RunResult] {
	var indexes []int
	for i := range slices.Backward(all) {
		indexes = append(indexes, i)
	}
	weight := func(i int) int { return 2*min(len(all[i].Causes), 1) + min(len(all[i].Findings), 1) }
	slices.SortStableFunc(indexes, func(a, b int) int { return weight(b) - weight(a) })
	chosen := first(n, indexes)
	slices.Sort(chosen.Items)
	runs := excerpt[diagnosis.RunResult]{More: chosen.More}
	for _, i := range chosen.Items {
		runs.Items = append(runs.Items, all[i])
	}
	return runs
}

func verdictOfRun(run diagnosis.RunResult) string {
	if run.Skipped {
		return "not searched"
	}
	return string(run.Verdict)
}
