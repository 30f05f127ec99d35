package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// Growing is a stack that keeps growing over a schedule's runs.
const Growing FindingKind = "Growing"

var growing = Rule{
	Name: Growing,
	Doc: "A stack grew steadily (Kendall's τ of 0.7) by a quarter, and by 8 MiB, 20 goroutines or 0.05 cores, over 4 runs " +
		"of one node with no restart between them.",
	Needs: []Need{{
		What:      "CPU, heap or goroutine profiles from a Schedule's runs",
		InHistory: func(h *analysis.History) bool { return len(h.Lifetimes)+len(h.TooShort) > 0 },
	}},
	Explains: []FindingKind{Spike},
	Check:    OverTime(findGrowth),
}

const (
	// minSteadiness is the least Kendall's τ of steady growth. A single step up scores about 0.5.
	minSteadiness = 0.7
	// minGrowth is the least ratio of the end to the start.
	minGrowth = 1.25
	// maxGrowing is how many stacks are named for one profile of one node.
	maxGrowing = 3
)

// growthFloors hold the least growth that matters, and that sampling does not explain.
var growthFloors = map[analysis.Kind]float64{analysis.CPU: 0.05, analysis.Heap: 8 << 20, analysis.Goroutine: 20}

func findGrowth(h *analysis.History) (result Result) {
	for _, lifetime := range h.Lifetimes {
		result.Findings = append(result.Findings, growthIn(h.Node, lifetime)...)
	}
	var tooShort []string
	for _, source := range h.TooShort {
		tooShort = append(tooShort, source.String())
	}
	if len(tooShort) > 0 {
		why := fmt.Sprintf("fewer than %d runs with no restart between them have %s", analysis.MinRuns, strings.Join(tooShort, ", "))
		result.Inconclusive = []Unchecked{{Why: why}}
	}
	return result
}

func growthIn(node string, l *analysis.Lifetime) (findings []Finding) {
	unit, span := l.Kind.Unit(), l.Times[len(l.Times)-1].Sub(l.Times[0])
	for _, part := range l.Parts() {
		if !keepsGrowing(part.Values, growthFloors[l.Kind]) {
			continue
		}
		f := Finding{
			Daemon: l.Daemon, File: l.File, Unit: unit, Value: part.Values[len(part.Values)-1], Baseline: part.Values[0],
			Subsystem: part.Subsystem, Stack: part.Stack, Detail: StackDetail,
		}
		where := string(part.Subsystem)
		if l.Kind != analysis.CPU {
			f.Function = analysis.SiteOf(part.Stack)
			where = fmt.Sprintf("%s (%s)", analysis.ShortName(f.Function), part.Subsystem)
		}
		f.Message = fmt.Sprintf("The %s profile on %s keeps growing in %s: from %s to %s over %d runs in %s.",
			l.Source, node, where, unit.Format(f.Baseline), unit.Format(f.Value), len(part.Values), analysis.FormatSpan(span)) + sampledSentence(l.Sampled)
		findings = append(findings, f)
	}
	slices.SortStableFunc(findings, largestExcessFirst)
	return findings[:min(len(findings), maxGrowing)]
}

// keepsGrowing wants a rise that is both large and steady. It compares the first and
// last thirds, so that one spike at the end is not growth.
func keepsGrowing(values []float64, floor float64) bool {
	third := (len(values) + 2) / 3
	start, end := analysis.Median(values[:third]), slices.Min(values[len(values)-third:])
	if end-start < floor || end < minGrowth*start {
		return false
	}
	var rises, pairs int
	for i, earlier := range values {
		for _, later := range values[i+1:] {
			rises, pairs = rises+cmp.Compare(later, earlier), pairs+1
		}
	}
	return float64(rises) >= minSteadiness*float64(pairs)
}
