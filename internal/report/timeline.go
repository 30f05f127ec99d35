package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

const (
	// A lane's viewBox in timeline.html is laneWidth by laneHeight, and is stretched to the page.
	laneWidth, laneHeight = 1000, 100
	// linesPerLane is how many colours page.css has for them.
	linesPerLane = 4
	// textTimelines is how many nodes' moments a terminal gets.
	textTimelines = 3
)

// drawing is a timeline, laid out as lanes that share one axis of time.
type drawing struct {
	*analysis.Timeline
	ID, Summary string
	Marks       []mark
	Lanes       []lane
	Ticks       []tick
	// Collection is where the collection began, in percent of the width. So is every other place.
	Collection string
}

// mark is a moment, with its number in the list below the lanes.
type mark struct {
	analysis.Moment
	Number   int
	When, At string
	// Row keeps marks that are close together from hiding each other.
	Row int
}

// Fired reports whether the mark is the Trigger's.
func (m mark) Fired() bool { return m.Kind == analysis.TriggerFired }

// Ruled reports whether a line through all lanes shows the mark. A rise shows in its own lane.
func (m mark) Ruled() bool {
	return m.Kind != analysis.Rose && m.Kind != analysis.Fell && m.Kind != analysis.PodAppeared
}

type tick struct{ At, Label string }

// lane is some tracks of one quantity, on one scale from zero to Top.
type lane struct {
	Title, Top string
	Lines      []line
}

type line struct{ Label, Peak, Path string }

// laneKind chooses the tracks of a lane.
type laneKind struct {
	title string
	whose func(*analysis.Track) bool
	of    []analysis.Quantity
	// least is the lowest top of its scale, so that noise stays flat. A lane in which nothing
	// comes near it is left out, and so is one without it in which nothing rose.
	least float64
}

func ofDaemon(t *analysis.Track) bool { return t.Daemon != "" }
func ofPod(t *analysis.Track) bool    { return t.Pod != nil }
func ofNode(t *analysis.Track) bool   { return !ofDaemon(t) && !ofPod(t) }

var laneKinds = []laneKind{
	{"Daemons' CPU", ofDaemon, []analysis.Quantity{analysis.CPUUse}, 0.1},
	{"Daemons' memory", ofDaemon, []analysis.Quantity{analysis.MemoryUse}, 64 << 20},
	{"Daemons' threads", ofDaemon, []analysis.Quantity{analysis.Threads}, 0},
	{"Daemons' open files", ofDaemon, []analysis.Quantity{analysis.OpenFiles}, 0},
	{"CPU", ofNode, []analysis.Quantity{analysis.CPUUse}, 1},
	{"Memory", ofNode, []analysis.Quantity{analysis.MemoryUse}, 1 << 30},
	{"Pressure", ofNode, []analysis.Quantity{analysis.CPUPressure, analysis.MemoryPressure, analysis.IOPressure}, 0.25},
	{"Forks", ofNode, []analysis.Quantity{analysis.Forks}, 0},
	{"Pods", ofNode, []analysis.Quantity{analysis.PodCount}, 0},
	{"Pods' CPU", ofPod, []analysis.Quantity{analysis.CPUUse}, 0.25},
	{"Pods' memory", ofPod, []analysis.Quantity{analysis.MemoryUse}, 128 << 20},
	{"Pods' I/O", ofPod, []analysis.Quantity{analysis.IOUse}, 5 << 20},
	{"Pods' logs", ofPod, []analysis.Quantity{analysis.LogGrowth}, 256 << 10},
	{"Pods' threads", ofPod, []analysis.Quantity{analysis.Threads}, 0},
}

func drawingsOf(r *diagnosis.Report) (drawings []drawing) {
	for i, t := range r.Timelines {
		d := drawing{Timeline: t, ID: fmt.Sprint("timeline-", i), Summary: describeTimeline(t)}
		d.Collection, d.Marks, d.Ticks = d.place(0), d.marks(), d.ticks()
		for _, kind := range laneKinds {
			if l, shown := d.lane(kind); shown {
				d.Lanes = append(d.Lanes, l)
			}
		}
		drawings = append(drawings, d)
	}
	return drawings
}

// timelineAnchor is empty for a node whose timeline is not on the page.
func (p *page) timelineAnchor(node string) string {
	if i := slices.IndexFunc(p.Timelines, func(d drawing) bool { return d.Node == node }); i >= 0 {
		return p.Timelines[i].ID
	}
	return ""
}

func (d *drawing) fraction(seconds float64) float64 {
	return fractionOf(seconds-d.FromSeconds, d.ToSeconds-d.FromSeconds)
}

func (d *drawing) place(seconds float64) string {
	return fmt.Sprintf("%.2f%%", 100*d.fraction(seconds))
}

// marks puts each into the first row that has room, or else into the one whose last mark is furthest away.
func (d *drawing) marks() (marks []mark) {
	const width = 0.018
	lastInRow := []float64{-1, -1, -1, -1}
	for i, m := range first(pageRows, d.Moments).Items {
		at := d.fraction(m.Seconds)
		row := slices.IndexFunc(lastInRow, func(last float64) bool { return at-last >= width })
		if row < 0 {
			row = slices.Index(lastInRow, slices.Min(lastInRow))
		}
		lastInRow[row] = at
		marks = append(marks, mark{Moment: m, Number: i + 1, When: offset(m.Seconds), At: d.place(m.Seconds), Row: row})
	}
	return marks
}

// Rows is how many rows the marks take.
func (d drawing) Rows() (rows int) {
	for _, m := range d.Marks {
		rows = max(rows, m.Row+1)
	}
	return rows
}

// ticks are round times, at most 16 of them.
func (d *drawing) ticks() (ticks []tick) {
	step := 15.0
	for (d.ToSeconds-d.FromSeconds)/step > 16 {
		step *= 2
	}
	for n := math.Ceil(d.FromSeconds / step); n*step <= d.ToSeconds; n++ {
		ticks = append(ticks, tick{At: d.place(n * step), Label: offset(n * step)})
	}
	return ticks
}

func (d *drawing) lane(kind laneKind) (l lane, shown bool) {
	rose := func(t *analysis.Track) bool {
		return slices.ContainsFunc(d.Moments, func(m analysis.Moment) bool { return m.Track == t })
	}
	tracks := slices.DeleteFunc(slices.Clone(d.Tracks), func(t *analysis.Track) bool {
		return !kind.whose(t) || !slices.Contains(kind.of, t.Quantity) || ofPod(t) && t.Values.Peak() == 0
	})
	if len(tracks) > linesPerLane {
		weight := func(t *analysis.Track) float64 {
			if rose(t) {
				return math.Inf(1)
			}
			return t.Values.Peak()
		}
		slices.SortStableFunc(tracks, func(a, b *analysis.Track) int {
			return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(b.Values.Peak(), a.Values.Peak()))
		})
		tracks = tracks[:linesPerLane]
	}
	var peak float64
	for _, t := range tracks {
		peak = max(peak, t.Values.Peak())
	}
	if !slices.ContainsFunc(tracks, rose) && (kind.least == 0 || peak < kind.least/20) {
		return lane{}, false
	}
	top := max(peak, kind.least, d.roomOf(tracks[0], peak))
	l = lane{Title: kind.title, Top: kind.of[0].Format(top)}
	for _, t := range tracks {
		label := t.Whose()
		if len(kind.of) > 1 {
			label = strings.TrimSuffix(string(t.Quantity), " pressure")
		}
		l.Lines = append(l.Lines, line{Label: label, Peak: t.Quantity.Format(t.Values.Peak()), Path: d.path(t.Values, top)})
	}
	return l, true
}

// roomOf returns how high a track could go, so that a steady line at the top of its lane does not look like one at its limit.
func (d *drawing) roomOf(t *analysis.Track, peak float64) float64 {
	switch {
	case ofNode(t) && t.Quantity == analysis.CPUUse:
		return float64(d.History.Node.CPUs)
	case ofNode(t) && t.Quantity == analysis.MemoryUse:
		return float64(d.History.Node.TotalMemoryBytes)
	case t.Quantity.IsPressure():
		return min(1.25*peak, 1)
	}
	return 1.25 * peak
}

// path draws each value across its step, and leaves a gap where it is unknown.
func (d *drawing) path(values history.Series, top float64) string {
	var path strings.Builder
	x := func(i int) float64 { return laneWidth * d.fraction(d.History.Times[i]) }
	const lifted = -1
	pen := lifted
	for i, value := range values {
		y := lifted
		if history.Known(value) {
			y = int(math.Round(laneHeight * (1 - fractionOf(value, top))))
		}
		switch {
		case y == pen:
		case pen == lifted:
			fmt.Fprintf(&path, "M%.0f %d", x(i), y)
		case y == lifted:
			fmt.Fprintf(&path, "H%.0f", x(i))
		default:
			fmt.Fprintf(&path, "H%.0fV%d", x(i), y)
		}
		pen = y
	}
	if pen != lifted {
		fmt.Fprintf(&path, "H%.0f", x(len(values)))
	}
	return path.String()
}

// offset writes a time from the collection's beginning, such as -1:05.
func offset(seconds float64) string {
	whole, sign := int64(math.Round(math.Abs(seconds))), "+"
	if whole == 0 {
		sign = ""
	} else if seconds < 0 {
		sign = "-"
	}
	return fmt.Sprintf("%s%d:%02d", sign, whole/60, whole%60)
}

func describeTimeline(t *analysis.Timeline) string {
	return fmt.Sprintf("from %s; the collection began at 0:00, which was %s", offset(t.FromSeconds), t.Began.UTC().Format("15:04:05 MST"))
}

// timelines lists the moments of the first few nodes on which more happened than the Trigger's firing.
func (t *text) timelines(r *diagnosis.Report) {
	eventful := slices.DeleteFunc(slices.Clone(r.Timelines), func(timeline *analysis.Timeline) bool {
		return timeline.Node != r.Run.Trigger.Node && !slices.ContainsFunc(timeline.Moments, func(m analysis.Moment) bool { return m.Kind != analysis.TriggerFired })
	})
	for _, timeline := range first(textTimelines, eventful).Items {
		t.heading("THE MINUTES BEFORE, ON %s: %s", timeline.Node, describeTimeline(timeline))
		moments := mainMoments(timeline.Moments, textRows)
		if more := len(timeline.Moments) - len(moments); more > 0 {
			t.line(1, "... leaving out %d more, which -o json lists:", more)
		}
		for _, m := range moments {
			t.line(1, "%6s  %s", offset(m.Seconds), m.Says)
		}
		if len(moments) == 0 {
			t.line(1, "Nothing changed clearly.")
		}
	}
}

// mainMoments keeps the last moments, which led up to the collection. Events give way first: a sick node has many,
// each placed at its last repeat, and they would hide how the trouble began.
func mainMoments(all []analysis.Moment, most int) (kept []analysis.Moment) {
	excess := len(all) - most
	for _, m := range all {
		if m.Kind == analysis.EventSeen && excess > 0 {
			excess--
		} else {
			kept = append(kept, m)
		}
	}
	return kept[max(excess, 0):]
}
