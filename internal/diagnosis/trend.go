package diagnosis

import (
	"context"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// Trend is a schedule's runs over time.
type Trend struct {
	Schedule string         `json:"schedule"`
	Runs     []artifact.Run `json:"runs"`
	Verdict  Verdict        `json:"verdict"`
	// Causes are those of all runs, each once.
	Causes []RecurringCause `json:"causes"`
	// ByRun has each run's own causes and findings, in the order of Runs.
	ByRun []RunResult `json:"byRun"`
	// Findings are those that take several runs to see, such as growth.
	Findings   []Finding         `json:"findings"`
	Notes      []string          `json:"notes"`
	Missing    []bundle.Gap      `json:"missing"`
	NotChecked []Unchecked       `json:"notChecked"`
	Series     []analysis.Series `json:"series"`
	// Coverage says for each rule which nodes it was applied to, and why not to the others.
	Coverage []Coverage `json:"-"`

	judged bool
}

// DiagnoseTrend reads a schedule's runs. It applies the rules that look over time to all of
// them together, and the other rules to each.
func DiagnoseTrend(ctx context.Context, schedule string, runs []*bundle.Run, rules []Rule) (*Trend, error) {
	d, judged := newDriver(rules, true), false
	numbers, err := analysis.Follow(ctx, runs, func(h *analysis.History) {
		judged = judged || len(h.Lifetimes) > 0
		d.checkHistory(h)
	})
	if err != nil {
		return nil, err
	}
	t := &Trend{
		Schedule: schedule, Missing: numbers.Missing, Series: numbers.Series,
		Findings: d.rankedFindings(), Notes: append([]string{}, d.Notes...), NotChecked: d.Inconclusive, Coverage: d.coverage(), judged: judged,
	}
	for _, run := range numbers.Runs {
		t.Runs = append(t.Runs, run.Run)
	}
	overTime := len(t.NotChecked)
	if judged {
		t.Notes = append(t.Notes, notesOn(t.NotChecked)...)
	} else {
		t.note("There are too few runs to tell growth from chance: it takes %d of the same node with no restart between them.", analysis.MinRuns)
	}
	if err := t.addRuns(ctx, numbers.Runs, rules, maxTrendFolders); err != nil {
		return nil, err
	}
	for _, note := range notesOn(t.NotChecked[overTime:]) {
		t.note("In some runs, %s", note)
	}
	t.Verdict = t.verdict()
	return t, nil
}

// verdict is that of the worst run, unless the runs together show more.
func (t *Trend) verdict() Verdict {
	someRun := func(v Verdict) bool {
		return slices.ContainsFunc(t.ByRun, func(r RunResult) bool { return r.Verdict == v })
	}
	switch {
	case someRun(CauseFound):
		return CauseFound
	case someRun(SymptomsOnly):
		return SymptomsOnly
	}
	return verdictOn(t.judged && !someRun(NoVerdict), t.Findings, t.Missing, t.NotChecked)
}

// Judged reports whether any node has enough runs to tell growth from chance.
func (t *Trend) Judged() bool { return t.judged }

// LookedForGrowth is false if the caller left that rule out.
func (t *Trend) LookedForGrowth() bool {
	return slices.ContainsFunc(t.Coverage, func(c Coverage) bool { return c.Rule == Growing })
}

func (t *Trend) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}
