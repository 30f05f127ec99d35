package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func (t *text) trend(trend *diagnosis.Trend) {
	t.line(0, "%s", verdictOnTrend(trend))
	t.line(0, "Schedule %s: %s", trend.Schedule, describeTrend(trend))
	causes := first(textCauses, trend.Causes)
	for i, c := range causes.Items {
		t.heading("%d. %s on %s, %s", i+1, c.Kind, describeWhere(c.Cause), describeRecurrence(c.Runs, c.LastRun))
		t.cause(c.Cause)
	}
	t.more(causes.More)
	explained, others := splitOverTime(trend)
	t.findings("FINDINGS OVER TIME", others)
	t.findings("FINDINGS OF SINGLE RUNS", findingsOfRuns(trend))
	t.findings(explainedHeading, explained)
	t.runs(trend.ByRun)
	if len(trend.Notes) > 0 {
		t.WriteByte('\n')
	}
	t.notes(trend.Notes)
	t.heading("THE AVERAGE NODE OVER TIME")
	rows := [][]string{{"PROFILE", "FIRST", "LAST", "TREND", "HIGHEST NODE"}}
	for _, s := range trend.Series {
		peak := peakOf(s)
		rows = append(rows, []string{
			s.String() + describeSeries(s), s.Unit.Format(s.Points[0].Mean), s.Unit.Format(s.Points[len(s.Points)-1].Mean), sparkline(s.Points),
			fmt.Sprintf("%s, %s at %s", peak.MaxNode, s.Unit.Format(peak.Max), stamp(peak.Time)),
		})
	}
	t.table(rows)
	t.missing(trend.Missing)
}

func (t *text) runs(all []diagnosis.RunResult) {
	runs := runsToShow(all, textRows)
	rows := [][]string{{"TIME", "RUN", "VERDICT", "CAUSES AND FINDINGS"}}
	for _, run := range runs.Items {
		var found []string
		for _, c := range run.Causes {
			found = append(found, fmt.Sprintf("%s (%s) on %s", c.Kind, c.Culprit, describeNodes(c.Nodes())))
		}
		for _, f := range run.Findings {
			found = append(found, fmt.Sprintf("%s on %s", f.Kind, f.Node))
		}
		shown := first(textPerRun, found)
		summary := strings.Join(shown.Items, "; ")
		if more := shown.More + run.More; more > 0 {
			summary += fmt.Sprintf("; and %d more", more)
		}
		rows = append(rows, []string{stamp(run.Created), run.Run, verdictOfRun(run), summary})
	}
	t.heading("RUNS")
	t.table(rows)
	t.more(runs.More)
}

// sparkline draws the means from zero up. With more points than room, a mark is the highest of several.
func sparkline(points []analysis.Point) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	heights := make([]float64, min(len(points), sparkWidth))
	for i, p := range points {
		at := i * len(heights) / len(points)
		heights[at] = max(heights[at], p.Mean)
	}
	marks, top := make([]rune, len(heights)), slices.Max(heights)
	for i, height := range heights {
		marks[i] = levels[int(fractionOf(height, top)*float64(len(levels)-1)+0.5)]
	}
	return string(marks)
}
