// Package report lays out a report, a trend or a diff: as text, as JSON, and as one HTML file
// that needs nothing else. It knows no rule by name. Names and output from a run's files
// stay text in all three.
package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

const (
	// maxText bounds any one name or message that is shown.
	maxText = 1000
)

// Result is what can be rendered.
type Result interface {
	*diagnosis.Report | *analysis.Diff | *diagnosis.Trend
}

// plain makes text one line that does nothing but show: controls, and the marks that
// reverse the direction of writing, are spelled as in Go.
func plain(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return spelled(text)
}

// plainLines is plain for text of several lines, and of any length.
func plainLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = spelled(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

func spelled(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// excerpt is the start of a list.
type excerpt[T any] struct {
	Items []T
	// More is how many are left out.
	More int
}

func first[T any](n int, items []T) excerpt[T] {
	n = min(n, len(items))
	return excerpt[T]{items[:n], len(items) - n}
}

// gapsInTurn takes a gap of each reason in turn, so that an excerpt shows every reason.
func gapsInTurn(gaps []bundle.Gap) []bundle.Gap {
	var turns [][]bundle.Gap
	seen := map[string]int{}
	for _, gap := range gaps {
		if seen[gap.Reason] == len(turns) {
			turns = append(turns, nil)
		}
		turns[seen[gap.Reason]] = append(turns[seen[gap.Reason]], gap)
		seen[gap.Reason]++
	}
	return slices.Concat(turns...)
}

func subjectOf(gap bundle.Gap) string {
	switch {
	case gap.File == "" && gap.Node == "":
		return "the run"
	case gap.File == "":
		return gap.Node
	case !strings.Contains(gap.File, gap.Node):
		return gap.File + ", " + gap.Node
	}
	return gap.File
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

func describeRun(r *diagnosis.Report) string {
	parts := []string{analysis.Count(len(r.Nodes), "node")}
	if !r.Run.Created.IsZero() {
		parts = append(parts, stamp(r.Run.Created))
	}
	if r.Run.Schedule != "" {
		parts = append(parts, "from the schedule "+r.Run.Schedule)
	}
	return strings.Join(parts, ", ")
}

func describeRequest(r *diagnosis.Report) string {
	asked := r.Request
	var parts []string
	if len(asked.Profiles) > 0 {
		parts = append(parts, strings.Join(asked.Profiles, ", ")+" of "+strings.Join(asked.Targets, " and "))
	}
	if len(asked.Scripts) > 0 {
		parts = append(parts, "the scripts "+strings.Join(asked.Scripts, ", "))
	}
	if len(parts) == 0 {
		return "Neither a manifest nor run.json says what was asked for."
	}
	return fmt.Sprintf("Asked for %s, over %d s.", strings.Join(parts, ", and "), asked.DurationSeconds)
}

func describeTrend(t *diagnosis.Trend) string {
	if len(t.Runs) == 0 {
		return "no runs"
	}
	return fmt.Sprintf("%s, %s to %s", analysis.Count(len(t.Runs), "run"), stamp(t.Runs[0].Created), stamp(t.Runs[len(t.Runs)-1].Created))
}

func describeMean(b analysis.Breakdown) string {
	text := b.Unit.Format(b.Value)
	if b.Nodes > 1 {
		text += fmt.Sprintf(" on the average of %d nodes", b.Nodes)
	}
	if b.Kind == analysis.CPU {
		text += ", from " + analysis.Count(b.Samples, "sample")
	}
	text += describeSampled(b.Sampled, b.Nodes, "node")
	if b.TooFewSamples {
		text += ": too few to divide"
	}
	return text
}

// describeSampled says how many of some CPU profiles are not the daemon's own, if any.
func describeSampled(sampled, all int, noun string) string {
	switch sampled {
	case 0:
		return ""
	case all:
		return ", sampled through the kernel"
	}
	return fmt.Sprintf(", sampled through the kernel for %d of %s", sampled, analysis.Count(all, noun))
}

// describeSeries is describeSampled for all the profiles of a series.
func describeSeries(s analysis.Series) string {
	var sampled, all int
	for _, p := range s.Points {
		sampled, all = sampled+p.Sampled, all+p.Nodes
	}
	return describeSampled(sampled, all, "profile")
}

func describeChange(c analysis.Comparison) string {
	text := fmt.Sprintf("%s → %s per node", c.Unit.Format(c.Base.Value), c.Unit.Format(c.Value))
	switch {
	case c.Value == c.Base.Value:
		text += ", no change"
	case c.WithinNoise:
		text += ", within sampling noise"
	default:
		text += ", " + signed(c.Unit, c.Value-c.Base.Value)
	}
	if c.Mixed {
		text += fmt.Sprintf("; sampled through the kernel on %d of %d nodes, so only subsystems are compared", c.Sampled+c.Base.Sampled, c.Nodes+c.Base.Nodes)
	} else {
		text += describeSampled(c.Sampled, c.Nodes, "node")
	}
	if c.TooFewSamples {
		text += fmt.Sprintf("; %s, too few to divide", analysis.Count(c.Busier().Samples, "sample"))
	}
	return text
}

func signed(unit analysis.Unit, change float64) string {
	if change > 0 {
		return "+" + unit.Format(change)
	}
	return unit.Format(change)
}

func describeGroups(g analysis.Groups) string {
	where := "all nodes"
	if g.Node != "" {
		where = g.Node
	}
	return fmt.Sprintf("%s on %s: %s", g.Daemon, where, analysis.Count(g.Total, "goroutine"))
}

func describeWait(g analysis.Group) string {
	var parts []string
	if g.State != "" {
		parts = append(parts, g.State)
	}
	if g.WaitMinutes > 0 {
		parts = append(parts, fmt.Sprintf("up to %d min", g.WaitMinutes))
	}
	if g.Unmoved > 0 {
		parts = append(parts, fmt.Sprintf("%d in every dump", g.Unmoved))
	}
	return strings.Join(parts, ", ")
}
