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
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// How much of each list a terminal gets. JSON has the rest.
const (
	textRows     = 20
	textShares   = 8
	textChanges  = 5
	textFrames   = 8
	textUsage    = 10
	textCauses   = 10
	textPerRun   = 3
	kindsPerLine = 8
	sparkWidth   = 48
)

// idleCores is the CPU below which it does not matter how a daemon divides it.
const idleCores = 0.05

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
	if r.IsLoose() {
		t.looseReport(r)
		return
	}
	t.line(0, "%s", verdictOn(r))
	t.line(0, "Run %s: %s", r.Run.Name, describeRun(r))
	t.line(0, "Files are in %s", r.Dir)
	t.causes(r.Causes)
	explained, others := r.SplitFindings()
	t.findings(findingsHeading(r.Causes), others)
	t.findings(explainedHeading, explained)
	t.timelines(r)
	t.coverage(r)
	t.heading("COLLECTION")
	t.line(1, "%s", describeRequest(r))
	if t.gaps(r.Missing); len(r.Missing) == 0 {
		t.line(1, "Nothing is missing.")
	}
	t.nodes(r)
	t.versions(r.Nodes)
	for _, table := range usageTables(r, textUsage) {
		t.usage(table)
	}
	t.subsystems(cpuProfilesOf(r))
	for _, o := range r.Outliers {
		t.outlier(o)
	}
	for _, groups := range r.Goroutines {
		t.stuck(groups)
	}
	t.scripts(r)
}

func (t *text) outlier(o analysis.Outlier) {
	t.heading("%s, FROM THE REST TO %s: %s", strings.ToUpper(o.String()), o.Node, describeChange(o.Comparison))
	t.changes(o.Comparison)
}

// coverage lists the rules that were applied, and those that were not.
func (t *text) coverage(r *diagnosis.Report) {
	t.heading("CHECKS")
	label := "Checked:"
	for kinds := range slices.Chunk(r.Checked, kindsPerLine) {
		t.line(1, "%-8s %s", label, strings.Join(namesOf(kinds), ", "))
		label = ""
	}
	lacks := first(textRows, lacksOf(r.NotChecked))
	for _, lack := range lacks.Items {
		t.line(1, "%s", describeLack(lack))
	}
	t.more(lacks.More)
	for _, note := range r.Notes {
		t.line(1, "Note: %s", note)
	}
}

func (t *text) notes(notes []string) {
	for _, note := range notes {
		t.line(0, "Note: %s", note)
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
		if i == 0 && r.IsLoose() {
			continue // Loose files have figures only of daemons.
		} else if i == 0 {
			addColumn("outcome", func(n *analysis.Node) string { return n.Outcome })
		}
		for _, c := range s.Columns {
			addColumn(c.Name, func(n *analysis.Node) string { return c.Cell(n).Text })
		}
		t.heading("%s", strings.ToUpper(s.Name))
		if t.table(table); s.hasSampled(rows.Items) {
			t.line(1, "%s", sampledLegend)
		}
		t.more(rows.More)
	}
}

func (t *text) versions(nodes []*analysis.Node) {
	groups := first(textRows, versionsOf(nodes))
	if len(groups.Items) == 0 {
		return
	}
	rows := [][]string{{"KUBELET", "RUNTIME", "KERNEL", "RUNNER", "NODES"}}
	for _, g := range groups.Items {
		rows = append(rows, append(g.Cells(), words.SomeOf(g.Nodes)))
	}
	t.heading("VERSIONS")
	t.table(rows)
	t.more(groups.More)
}

func (t *text) usage(table usageTable) {
	rows := [][]string{nil}
	for _, name := range table.Columns {
		rows[0] = append(rows[0], strings.ToUpper(name))
	}
	for _, row := range table.Rows {
		var cells []string
		for _, c := range row.Cells {
			cells = append(cells, c.Text)
		}
		rows = append(rows, cells)
	}
	t.heading("%s", strings.ToUpper(table.Title))
	t.table(rows)
	if table.Legend != "" {
		t.line(1, "%s", table.Legend)
	}
}

// subsystems divides the CPU of the daemons that use enough of it to matter.
func (t *text) subsystems(profiles []analysis.Breakdown) {
	for _, b := range profiles {
		switch {
		case b.Source == analysis.NodeCPU && b.Nodes == 1: // The table of processes has said it.
		case b.TooFewSamples:
			t.heading("%s: %s", strings.ToUpper(b.String()), describeMean(b))
		case b.Value < idleCores:
			t.heading("%s: %s: close to idle", strings.ToUpper(b.String()), describeMean(b))
		default:
			var rows [][]string
			for _, s := range first(textShares, b.Subsystems).Items {
				rows = append(rows, []string{b.Unit.Format(s.Value), analysis.Fraction.Format(s.Value / b.Value), s.Name})
			}
			t.heading("%s BY %s: %s", strings.ToUpper(b.String()), divisionOf(b.Source), describeMean(b))
			t.table(rows)
		}
	}
}

func (t *text) changes(c analysis.Comparison) {
	var rows [][]string
	add := func(heading string, shares []analysis.Share, name func(string) string) {
		if shares = c.Notable(shares); len(shares) == 0 {
			return
		}
		rows = append(rows, []string{"CHANGE", "FROM", "TO", heading})
		for _, s := range first(textChanges, shares).Items {
			rows = append(rows, []string{signed(c.Unit, s.Change()), c.Unit.Format(s.Base), c.Unit.Format(s.Value), name(s.Name)})
		}
	}
	add(divisionOf(c.Source), c.Subsystems, func(name string) string { return name })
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

// diff gives a table to each profile that differs, and then a line to each of the others.
func (t *text) diff(d *analysis.Diff) {
	t.line(0, "%s", verdictOnDiff(d))
	t.line(0, "From %s to %s", d.Base, d.Subject)
	t.sides(d)
	t.notes(d.Notes)
	var alike []string
	for _, c := range d.Comparisons {
		summary := strings.ToUpper(c.String()) + ": " + describeChange(c)
		if !c.Differs() {
			alike = append(alike, summary)
			continue
		}
		t.heading("%s", summary)
		t.changes(c)
	}
	if len(alike) > 0 {
		t.WriteByte('\n')
	}
	for _, summary := range alike {
		t.line(0, "%s", summary)
	}
	t.missing(d.Missing)
}
