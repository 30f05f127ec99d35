package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// column is one of the numbers in the table of nodes.
type column struct {
	Name   string
	format func(float64) string
	// value is nil where it is unknown.
	value func(*analysis.Node) *float64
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
}

// Cell is exported for the page's template.
func (c column) Cell(node *analysis.Node) cell {
	if value := c.value(node); value != nil {
		return cell{c.format(*value), value}
	}
	return cell{Text: "-"}
}

// sectionsOf leaves out what is unknown on every node.
func sectionsOf(nodes []*analysis.Node) (sections []section) {
	var all []section
	for _, daemon := range analysis.Daemons {
		all = append(all, section{string(daemon), daemonColumns(daemon)})
	}
	pressure := section{Name: "pressure"}
	for _, resource := range analysis.Resources {
		pressure.Columns = append(pressure.Columns, column{resource, analysis.Fraction.Format, func(n *analysis.Node) *float64 {
			value, known := n.Pressure[resource]
			return ifKnown(value, known)
		}})
	}
	all = append(all, pressure, section{"pods and latency", []column{
		{"pods", whole, func(n *analysis.Node) *float64 { return n.Pods }},
		{"PLEG", analysis.Seconds.Format, func(n *analysis.Node) *float64 { return meanOf(n.PLEG) }},
		{"runtime", analysis.Seconds.Format, func(n *analysis.Node) *float64 { return meanOf(n.Runtime) }},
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
		{"cores", cores, profiled(analysis.CPU)},
		{"user", cores, of(func(d *analysis.Daemon) *float64 { return d.UserCores })},
		{"system", cores, of(func(d *analysis.Daemon) *float64 { return d.SystemCores })},
		{"RSS", analysis.Bytes.Format, of(func(d *analysis.Daemon) *float64 { return d.RSSBytes })},
		{"heap", analysis.Bytes.Format, profiled(analysis.Heap)},
		{"goroutines", whole, of(func(d *analysis.Daemon) *float64 { return d.Goroutines })},
	}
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

// row is a node, and whether a finding names it.
type row struct {
	*analysis.Node
	Named bool
}

// rowsOf puts the nodes with findings first, and then those whose daemons use the most CPU.
func rowsOf(r *diagnosis.Report) []row {
	rank := map[string]int{}
	for i, f := range slices.Backward(r.Findings) {
		rank[f.Node] = len(r.Findings) - i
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
