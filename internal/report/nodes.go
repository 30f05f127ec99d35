package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// sampledMark follows the cores of a profile that is not the daemon's own, and sampledLegend says so.
const sampledMark, sampledLegend = "*", "* Sampled through the kernel, as the daemon gave no CPU profile of its own."

// column is one of the numbers in the table of nodes.
type column struct {
	Name   string
	format func(float64) string
	// value is nil where it is unknown.
	value func(*analysis.Node) *float64
	// words takes the place of value and format in a column that holds no numbers.
	words func(*analysis.Node) string
	// sampled, if set, reports whether the value is from a profile that was sampled through the kernel.
	sampled func(*analysis.Node) bool
}

// section is columns under one heading.
type section struct {
	Name    string
	Columns []column
}

// cell is a column's value for a node.
type cell struct {
	Text  string
	Value *float64
	// Words says that the column holds no numbers.
	Words bool
}

// hasSampled reports whether any of the rows has a cell with the sampledMark.
func (s section) hasSampled(rows []row) bool {
	return slices.ContainsFunc(s.Columns, func(c column) bool {
		return c.sampled != nil && slices.ContainsFunc(rows, func(r row) bool { return c.sampled(r.Node) })
	})
}

// Words reports whether the column holds no numbers.
func (c column) Words() bool { return c.words != nil }

// Cell is exported for the page's template.
func (c column) Cell(node *analysis.Node) cell {
	if c.Words() {
		return cell{Text: c.words(node), Words: true}
	}
	switch value := c.value(node); {
	case value == nil:
		return cell{Text: "-"}
	case c.sampled != nil && c.sampled(node):
		return cell{Text: c.format(*value) + sampledMark, Value: value}
	default:
		return cell{Text: c.format(*value), Value: value}
	}
}

// sectionsOf leaves out what is unknown on every node.
func sectionsOf(nodes []*analysis.Node) (sections []section) {
	var all []section
	for _, daemon := range analysis.Daemons {
		all = append(all, section{string(daemon), daemonColumns(daemon)})
	}
	pressure := section{Name: "pressure"}
	for _, resource := range analysis.Resources {
		pressure.Columns = append(pressure.Columns, column{Name: resource, format: analysis.Fraction.Format, value: func(n *analysis.Node) *float64 {
			value, known := n.Pressure[resource]
			return ifKnown(value, known)
		}})
	}
	all = append(all, pressure, section{"pods and latency", []column{
		{Name: "pods", format: whole, value: func(n *analysis.Node) *float64 { return n.Pods }},
		{Name: "PLEG", format: analysis.Seconds.Format, value: func(n *analysis.Node) *float64 { return meanOf(n.PLEG) }},
		{Name: "runtime", format: analysis.Seconds.Format, value: func(n *analysis.Node) *float64 { return meanOf(n.Runtime) }},
	}})
	for _, s := range all {
		s.Columns = slices.DeleteFunc(s.Columns, func(c column) bool {
			return !slices.ContainsFunc(nodes, func(n *analysis.Node) bool { return c.value(n) != nil })
		})
		if len(s.Columns) > 0 {
			sections = append(sections, s)
		}
	}
	return sections
}

// withOneRuntime joins the sections of several runtimes. A node has only one, so half of their cells would be empty.
func withOneRuntime(sections []section) []section {
	isRuntime := func(s section) bool {
		return s.Name != string(artifact.Kubelet) && slices.Contains(analysis.Daemons, artifact.Daemon(s.Name))
	}
	runtimes := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !isRuntime(s) })
	if len(runtimes) < 2 {
		return sections
	}
	runtimeOf := func(n *analysis.Node) section {
		for _, s := range runtimes {
			if n.Daemons[artifact.Daemon(s.Name)] != nil {
				return s
			}
		}
		return section{Name: "-"}
	}
	joined := section{"runtime", []column{{Name: "name", words: func(n *analysis.Node) string { return runtimeOf(n).Name }}}}
	for _, c := range daemonColumns("") {
		same := func(other column) bool { return other.Name == c.Name }
		c.value = func(n *analysis.Node) *float64 {
			own := runtimeOf(n).Columns
			if i := slices.IndexFunc(own, same); i >= 0 {
				return own[i].value(n)
			}
			return nil
		}
		if c.sampled != nil {
			c.sampled = func(n *analysis.Node) bool { return hasSampledCPU(n, artifact.Daemon(runtimeOf(n).Name)) }
		}
		if slices.ContainsFunc(runtimes, func(s section) bool { return slices.ContainsFunc(s.Columns, same) }) {
			joined.Columns = append(joined.Columns, c)
		}
	}
	at := slices.IndexFunc(sections, isRuntime)
	return slices.Insert(slices.DeleteFunc(sections, isRuntime), at, joined)
}

func daemonColumns(name artifact.Daemon) []column {
	of := func(field func(*analysis.Daemon) *float64) func(*analysis.Node) *float64 {
		return func(n *analysis.Node) *float64 {
			if daemon := n.Daemons[name]; daemon != nil {
				return field(daemon)
			}
			return nil
		}
	}
	profiled := func(kind analysis.Kind) func(*analysis.Node) *float64 {
		return of(func(d *analysis.Daemon) *float64 {
			m, known := d.Profiles[kind]
			return ifKnown(m.Value, known)
		})
	}
	return []column{
		{Name: "cores", format: cores, value: profiled(analysis.CPU), sampled: func(n *analysis.Node) bool { return hasSampledCPU(n, name) }},
		{Name: "user", format: cores, value: of(func(d *analysis.Daemon) *float64 { return d.UserCores })},
		{Name: "system", format: cores, value: of(func(d *analysis.Daemon) *float64 { return d.SystemCores })},
		{Name: "RSS", format: analysis.Bytes.Format, value: of(func(d *analysis.Daemon) *float64 { return d.RSSBytes })},
		{Name: "heap", format: analysis.Bytes.Format, value: profiled(analysis.Heap)},
		{Name: "goroutines", format: whole, value: of(func(d *analysis.Daemon) *float64 { return d.Goroutines })},
	}
}

func hasSampledCPU(n *analysis.Node, daemon artifact.Daemon) bool {
	m, _ := n.Measure(analysis.Source{Daemon: daemon, Kind: analysis.CPU})
	return m.Sampled
}

func cores(value float64) string { return fmt.Sprintf("%.3f", value) }

func whole(value float64) string { return fmt.Sprintf("%.0f", value) }

func ifKnown(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return &value
}

func meanOf(latency *analysis.Latency) *float64 {
	if latency == nil {
		return nil
	}
	return ifKnown(latency.MeanSeconds, latency.Count > 0)
}

// row is a node, and whether a cause or a finding names it.
type row struct {
	*analysis.Node
	Named bool
}

// rowsOf puts the nodes with causes first, then those with findings, and then those whose daemons use the most CPU.
func rowsOf(r *diagnosis.Report) []row {
	rank := map[string]int{}
	for i, f := range slices.Backward(r.Findings) {
		rank[f.Node] = len(r.Findings) - i
	}
	for i, c := range slices.Backward(r.Causes) {
		for _, node := range c.Nodes() {
			rank[node] = len(r.Findings) + len(r.Causes) - i
		}
	}
	rows := make([]row, len(r.Nodes))
	for i, node := range r.Nodes {
		rows[i] = row{node, rank[node.Name] > 0}
	}
	busy := func(r row) (sum float64) {
		for _, name := range analysis.Daemons {
			if daemon := r.Daemons[name]; daemon != nil {
				sum += daemon.Profiles[analysis.CPU].Value
			}
		}
		return sum
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(rank[b.Name], rank[a.Name]), cmp.Compare(busy(b), busy(a)))
	})
	return rows
}
