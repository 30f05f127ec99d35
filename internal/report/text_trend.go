package report

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func (t *text) trend(trend *diagnosis.Trend) {
	t.line(0, "%s", verdictOnTrend(trend))
	t.line(0, "Schedule %s: %s", trend.Schedule, describeTrend(trend))
	t.findings("FINDINGS", trend.Findings)
	t.notes(trend.Notes)
	t.heading("THE AVERAGE NODE OVER TIME")
	rows := [][]string{{"PROFILE", "FIRST", "LAST", "TREND", "HIGHEST NODE"}}
	for _, s := range trend.Series {
		peak := peakOf(s)
		rows = append(rows, []string{
			s.String(), s.Unit.Format(s.Points[0].Mean), s.Unit.Format(s.Points[len(s.Points)-1].Mean), sparkline(s.Points),
			fmt.Sprintf("%s, %s at %s", peak.MaxNode, s.Unit.Format(peak.Max), stamp(peak.Time)),
		})
	}
	t.table(rows)
	t.missing(trend.Missing)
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
