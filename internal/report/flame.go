package report

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// maxFrameName cuts the names of generic functions, which can run to kilobytes.
const maxFrameName = 200

// flames is the data that page.js draws. The graphs share one list of names.
type flames struct {
	Names  []string `json:"names"`
	Graphs []graph  `json:"graphs"`

	indexOf map[string]int
}

// graph is one flame graph.
type graph struct {
	ID       string        `json:"id"`
	Title    string        `json:"-"`
	Caption  string        `json:"-"`
	Unit     analysis.Unit `json:"unit"`
	Compared bool          `json:"compared"`
	// Frames has each caller before its callees. A frame is its name's index, its depth, its value and its base.
	Frames [][4]float32 `json:"frames"`
}

func (f *flames) add(g graph, root *analysis.Frame) {
	if root.Value+root.Base == 0 {
		return
	}
	var flatten func(*analysis.Frame, int)
	flatten = func(frame *analysis.Frame, depth int) {
		g.Frames = append(g.Frames, [4]float32{float32(f.name(frame.Name)), float32(depth), float32(frame.Value), float32(frame.Base)})
		for _, child := range frame.Children {
			flatten(child, depth+1)
		}
	}
	flatten(root, 0)
	f.Graphs = append(f.Graphs, g)
}

func (f *flames) name(function string) int {
	index, known := f.indexOf[function]
	if !known {
		index = len(f.Names)
		f.indexOf[function] = index
		f.Names = append(f.Names, spelled(fmt.Sprintf("%.*s", maxFrameName, function)))
	}
	return index
}

func newFlames() *flames { return &flames{indexOf: map[string]int{}} }

func flamesOfReport(r *diagnosis.Report) *flames {
	f := newFlames()
	for i, o := range r.Outliers {
		title := fmt.Sprintf("%s on %s", o.Source, o.Node)
		f.add(graph{ID: outlierID(i), Title: title + ", against the rest", Caption: describeChange(o.Comparison), Unit: o.Unit, Compared: true}, o.Flame)
		f.add(graph{ID: outlierID(i) + "-alone", Title: title, Caption: o.Unit.Format(o.Value) + describeSampled(o.Sampled, o.Nodes, "node"), Unit: o.Unit}, o.Alone)
	}
	for i, n := range r.NodeFlames {
		f.add(graph{ID: nodeFlameID(i), Title: fmt.Sprintf("%s on %s", n.Source, n.Node), Caption: describeMean(n.Breakdown), Unit: n.Unit}, n.Flame)
	}
	if b := r.NodeCPU; b != nil {
		f.add(graph{ID: sourceID(b.Source), Title: fmt.Sprintf("%s, all nodes", b.Source), Caption: describeMean(*b), Unit: b.Unit}, b.Flame)
	}
	for _, b := range r.Profiles {
		f.add(graph{ID: sourceID(b.Source), Title: fmt.Sprintf("%s, all nodes", b.Source), Caption: describeMean(b), Unit: b.Unit}, b.Flame)
	}
	return f
}

func flamesOfDiff(d *analysis.Diff) *flames {
	f := newFlames()
	for _, c := range d.Comparisons {
		f.add(graph{ID: sourceID(c.Source), Title: c.String(), Caption: describeChange(c), Unit: c.Unit, Compared: true}, c.Flame)
	}
	return f
}

func outlierID(index int) string { return fmt.Sprintf("outlier-%d", index) }

func nodeFlameID(index int) string { return fmt.Sprintf("node-flame-%d", index) }

func sourceID(s analysis.Source) string { return fmt.Sprintf("%s-%s", s.Daemon, s.Kind) }
