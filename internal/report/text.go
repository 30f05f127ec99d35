package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// How much of each list a terminal gets. JSON has the rest.
const (
	textRows    = 20
	textShares  = 8
	textChanges = 5
	textFrames  = 8
	sparkWidth  = 48
)

// text collects lines. All that goes in passes through plain.
type text struct{ strings.Builder }

func (t *text) line(indent int, format string, args ...any) {
	t.WriteString(strings.Repeat("  ", indent) + plain(fmt.Sprintf(format, args...)) + "\n")
}

func (t *text) heading(format string, args ...any) {
	if t.Len() > 0 {
		t.WriteByte('\n')
	}
	t.line(0, format, args...)
}

func (t *text) table(rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, plain(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		t.WriteString("  " + strings.TrimRight(line, " \n") + "\n")
	}
}

func (t *text) more(n int) {
	if n > 0 {
		t.line(1, "... and %d more, which -o json lists.", n)
	}
}

func (t *text) send(w io.Writer) error {
	_, err := io.WriteString(w, t.String())
	return err
}

// Findings writes only a report's findings and notes, and the gaps that a download does not tell of.
func Findings(w io.Writer, r *diagnosis.Report) error {
	var t text
	t.findings(r.Findings, r.Notes, verdictOn(r))
	t.missing(slices.DeleteFunc(slices.Clone(r.Missing), func(g bundle.Gap) bool { return !g.FromRequest() }))
	return t.send(w)
}

// Text writes a result for a terminal.
func Text[R Result](w io.Writer, result R) error {
	var t text
	switch result := any(result).(type) {
	case *diagnosis.Report:
		t.report(result)
	case *analysis.Diff:
		t.diff(result)
	case *diagnosis.Trend:
		t.trend(result)
	}
	return t.send(w)
}

func (t *text) report(r *diagnosis.Report) {
	t.heading("Run %s: %s", r.Run.Name, describeRun(r))
	t.line(0, "Files are in %s", r.Dir)
	t.findings(r.Findings, r.Notes, verdictOn(r))
	t.heading("COLLECTION")
	t.line(1, "%s", describeRequest(r))
	if t.gaps(r.Missing); len(r.Missing) == 0 {
		t.line(1, "Nothing is missing.")
	}
	t.nodes(r)
	for _, b := range r.Profiles {
		if b.Kind == analysis.CPU {
			t.heading("%s BY SUBSYSTEM: %s", strings.ToUpper(b.String()), describeMean(b))
			t.shares(b)
		}
	}
	for _, o := range r.Outliers {
		t.heading("%s, FROM THE REST TO %s: %s", strings.ToUpper(o.String()), o.Node, describeChange(o.Comparison))
		t.changes(o.Comparison)
	}
	for _, groups := range r.Goroutines {
		t.stuck(groups)
	}
	if len(r.Scripts) > 0 {
		t.heading("SCRIPT OUTPUT")
		outputs := first(textRows, r.Scripts)
		for _, output := range outputs.Items {
			t.line(1, "%s", output.File)
		}
		t.more(outputs.More)
	}
}

func (t *text) findings(all []diagnosis.Finding, notes []string, ifNone string) {
	t.heading("FINDINGS")
	if len(all) == 0 {
		t.line(1, "%s", ifNone)
	}
	findings := first(textRows, all)
	for i, f := range findings.Items {
		t.line(1, "%d. %s", i+1, f.Message)
		if f.Detail == diagnosis.StackDetail {
			t.stack(f.Stack)
		}
		t.line(2, " %s", f.File)
	}
	t.more(findings.More)
	t.notes(notes)
}

func (t *text) notes(notes []string) {
	for _, note := range notes {
		t.line(1, "Note: %s", note)
	}
}

func (t *text) gaps(all []bundle.Gap) {
	gaps := first(textRows, gapsInTurn(all))
	for _, gap := range gaps.Items {
		t.line(1, "%s: %s: %s", subjectOf(gap), gap.Reason, gap.Message)
	}
	t.more(gaps.More)
}

func (t *text) missing(gaps []bundle.Gap) {
	if len(gaps) > 0 {
		t.heading("MISSING")
		t.gaps(gaps)
	}
}

// nodes gives each daemon a table, and the rest one more, to fit a terminal.
func (t *text) nodes(r *diagnosis.Report) {
	rows := first(textRows, rowsOf(r))
	var tables []section
	rest := section{Name: "nodes"}
	for _, s := range sectionsOf(r.Nodes) {
		if slices.Contains(analysis.Daemons, artifact.Daemon(s.Name)) {
			tables = append(tables, s)
			continue
		}
		for _, c := range s.Columns {
			if slices.Contains(analysis.Resources, c.Name) {
				c.Name += "-pressure"
			}
			rest.Columns = append(rest.Columns, c)
		}
	}
	for i, s := range append([]section{rest}, tables...) {
		table := [][]string{{"NODE"}}
		for _, node := range rows.Items {
			table = append(table, []string{node.Name})
		}
		addColumn := func(name string, textOf func(*analysis.Node) string) {
			table[0] = append(table[0], strings.ToUpper(name))
			for j, node := range rows.Items {
				table[j+1] = append(table[j+1], textOf(node.Node))
			}
		}
		if i == 0 {
			addColumn("outcome", func(n *analysis.Node) string { return n.Outcome })
		}
		for _, c := range s.Columns {
			addColumn(c.Name, func(n *analysis.Node) string { return c.Cell(n).Text })
		}
		t.heading("%s", strings.ToUpper(s.Name))
		t.table(table)
		t.more(rows.More)
	}
}

func (t *text) shares(b analysis.Breakdown) {
	if b.TooFewSamples {
		return
	}
	var rows [][]string
	for _, s := range first(textShares, b.Subsystems).Items {
		rows = append(rows, []string{b.Unit.Format(s.Value), analysis.Fraction.Format(s.Value / b.Value), s.Name})
	}
	t.table(rows)
}

func (t *text) changes(c analysis.Comparison) {
	if c.TooFewSamples || len(c.Functions) == 0 {
		return
	}
	var rows [][]string
	add := func(heading string, shares []analysis.Share, name func(string) string) {
		rows = append(rows, []string{"CHANGE", "FROM", "TO", heading})
		for _, s := range first(textChanges, shares).Items {
			rows = append(rows, []string{signed(c.Unit, s.Change()), c.Unit.Format(s.Base), c.Unit.Format(s.Value), name(s.Name)})
		}
	}
	add("SUBSYSTEM", c.Subsystems, func(name string) string { return name })
	add("FUNCTION", c.Functions, analysis.ShortName)
	t.table(rows)
}

func (t *text) stuck(groups analysis.Groups) {
	stuck := slices.DeleteFunc(slices.Clone(groups.Groups), func(g analysis.Group) bool { return !g.Stuck })
	if groups.Node == "" || len(stuck) == 0 {
		return
	}
	t.heading("STUCK IN %s", describeGroups(groups))
	for _, g := range first(textShares, stuck).Items {
		t.line(1, "%d in %s [%s]", g.Count, string(g.Subsystem), describeWait(g))
		t.stack(g.Stack)
	}
}

// stack skips the innermost frames of gRPC and the Go runtime, which all waits have in common.
func (t *text) stack(functions []string) {
	start := slices.IndexFunc(functions, func(name string) bool {
		return !strings.HasPrefix(name, "runtime.") && !strings.Contains(name, "grpc")
	})
	frames := first(textFrames, functions[max(start, 0):])
	for _, function := range frames.Items {
		t.line(3, "%s", analysis.ShortName(function))
	}
	if frames.More > 0 {
		t.line(3, "...")
	}
}

func (t *text) diff(d *analysis.Diff) {
	t.heading("From %s to %s", d.Base, d.Subject)
	t.notes(d.Notes)
	for _, c := range d.Comparisons {
		t.heading("%s: %s", strings.ToUpper(c.String()), describeChange(c))
		t.changes(c)
	}
	t.missing(d.Missing)
}

func (t *text) trend(trend *diagnosis.Trend) {
	t.heading("Schedule %s: %s", trend.Schedule, describeTrend(trend))
	t.findings(trend.Findings, trend.Notes, verdictOnTrend(trend))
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
