package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// The plot's area, within the viewBox that trend.html gives.
const (
	plotLeft, plotWidth = 4, 492
	plotTop, plotHeight = 6, 130
	// maxDots is how many points still get a dot with a tooltip each.
	maxDots = 200
)

// chart is a Series, laid out with time across and zero at the bottom.
type chart struct {
	analysis.Series
	Peak      analysis.Point
	Mean, Max string
	Dots      []dot
}

type dot struct {
	X, Y  string
	Label string
}

// Last is the latest point.
func (c chart) Last() analysis.Point { return c.Points[len(c.Points)-1] }

func chartOf(s analysis.Series) chart {
	c := chart{Series: s, Peak: peakOf(s)}
	start := s.Points[0].Time
	y := func(value float64) string {
		return fmt.Sprintf("%.1f", plotTop+plotHeight*(1-fractionOf(value, c.Peak.Max)))
	}
	var mean, highest []string
	for _, p := range s.Points {
		x := fmt.Sprintf("%.1f", plotLeft+plotWidth*fractionOf(p.Time.Sub(start).Seconds(), c.Last().Time.Sub(start).Seconds()))
		mean, highest = append(mean, x+","+y(p.Mean)), append(highest, x+","+y(p.Max))
		if len(s.Points) <= maxDots {
			c.Dots = append(c.Dots, dot{x, y(p.Mean), fmt.Sprintf("%s, %s: %s on average, %s on %s",
				p.Run, stamp(p.Time), s.Unit.Format(p.Mean), s.Unit.Format(p.Max), p.MaxNode)})
		}
	}
	c.Mean, c.Max = strings.Join(mean, " "), strings.Join(highest, " ")
	return c
}

func peakOf(s analysis.Series) analysis.Point {
	return slices.MaxFunc(s.Points, func(a, b analysis.Point) int { return cmp.Compare(a.Max, b.Max) })
}

// fractionOf is from 0 to 1, whatever the arguments.
func fractionOf(part, total float64) float64 {
	if total <= 0 {
		return 0
	}
	return min(max(part/total, 0), 1)
}
