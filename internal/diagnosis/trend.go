package diagnosis

import (
	"context"
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// Trend is a schedule's runs over time.
type Trend struct {
	Schedule string         `json:"schedule"`
	Runs     []artifact.Run `json:"runs"`
	Verdict  Verdict        `json:"verdict"`
	// Findings name what keeps growing.
	Findings   []Finding         `json:"findings"`
	Notes      []string          `json:"notes"`
	Missing    []bundle.Gap      `json:"missing"`
	NotChecked []Unchecked       `json:"notChecked"`
	Series     []analysis.Series `json:"series"`
	// Coverage says for each rule which nodes it was applied to, and why not to the others.
	Coverage []Coverage `json:"-"`

	judged bool
}

// DiagnoseTrend reads a schedule's runs, and applies those of the rules that look over time.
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
		Schedule: schedule, Runs: numbers.Runs, Missing: numbers.Missing, Series: numbers.Series,
		Findings: d.rankedFindings(), Notes: append([]string{}, d.Notes...), NotChecked: d.Inconclusive, Coverage: d.coverage(), judged: judged,
	}
	if judged {
		t.Notes = append(t.Notes, notesOn(t.NotChecked)...)
	} else {
		t.Notes = append(t.Notes, fmt.Sprintf("There are too few runs to tell growth from chance: it takes %d of the same node with no restart between them.", analysis.MinRuns))
	}
	t.Verdict = verdictOn(judged, t.Findings, t.Missing, t.NotChecked)
	return t, nil
}

// Judged reports whether any node has enough runs to tell growth from chance.
func (t *Trend) Judged() bool { return t.judged }
