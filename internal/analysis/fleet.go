package analysis

import (
	"context"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// MaxDetailed is how many nodes get graphs, or goroutine groups, of their own.
const MaxDetailed = 10

// outlierFloors hold, for each kind of profile that is searched for outliers, the least excess that matters to a node.
var outlierFloors = map[Kind]float64{CPU: 0.1, Heap: 128 << 20, Goroutine: 1000}

// Fleet is the numbers of a run's nodes together. Start from the zero value, add each node,
// and then call [Fleet.Compare]. Its memory grows with the variety of stacks, not with their number.
type Fleet struct {
	Nodes []*Node
	// Profiles has an entry for each Source that some node has. Compare sets it.
	Profiles []*FleetProfile

	sums   sums
	groups map[artifact.Daemon]GroupSet
}

// FleetProfile is one Source over all the nodes that have it.
type FleetProfile struct {
	// Breakdown is of the average node, outliers included.
	Breakdown
	// Outliers are the nodes that are far above the others, the farthest first.
	Outliers []HighNode
	// Unsure are those that look high, but whose samples are too few to tell.
	Unsure []Reading
	// Usual is each subsystem's value on the average node that is no outlier.
	Usual map[Subsystem]float64
}

// HighNode is a node whose profile is far above the others'.
type HighNode struct {
	Reading
	// Detail is nil once a fleet has MaxDetailed of them.
	Detail *Outlier
}

// Outlier is a node's profile, alone and against the mean of the nodes that are not outliers.
type Outlier struct {
	Node string `json:"node"`
	Comparison
	Alone *Frame `json:"-"`
}

// Add adds a node's numbers. The order of the nodes decides the last digits of the sums.
func (f *Fleet) Add(e *Examination) {
	if f.sums == nil {
		f.sums, f.groups = sums{}, map[artifact.Daemon]GroupSet{}
	}
	f.Nodes = append(f.Nodes, e.Node)
	f.sums.add(e.profiles)
	for daemon, set := range e.groups {
		if f.groups[daemon] == nil {
			f.groups[daemon] = GroupSet{}
		}
		f.groups[daemon].addNode(set)
	}
}

// Goroutines returns a daemon's largest groups over all nodes, if any node has its goroutines.
func (f *Fleet) Goroutines(daemon artifact.Daemon) (Groups, bool) {
	set, found := f.groups[daemon]
	return set.Largest("", daemon), found
}

// Compare averages the nodes' profiles and finds the outliers. Call it once, after the
// last node was added. It fails only when ctx ends.
func (f *Fleet) Compare(ctx context.Context) error {
	for _, source := range sourcesOf(Kinds...) {
		total := f.sums[source]
		if total == nil {
			continue
		}
		p := &FleetProfile{Breakdown: total.breakdown()}
		if floor, searched := outlierFloors[source.Kind]; searched {
			var sure []Reading
			sure, p.Unsure = StandOut(f.readingsOf(source), floor)
			if err := p.addOutliers(ctx, sure, total, MaxDetailed-len(f.Details())); err != nil {
				return err
			}
		}
		f.Profiles = append(f.Profiles, p)
	}
	return nil
}

// Details returns those that the outliers have, in the order of Profiles.
func (f *Fleet) Details() (details []Outlier) {
	for _, p := range f.Profiles {
		for _, high := range p.Outliers {
			if high.Detail != nil {
				details = append(details, *high.Detail)
			}
		}
	}
	return details
}

func (f *Fleet) readingsOf(source Source) (readings []Reading) {
	for _, node := range f.Nodes {
		if m, ok := node.Measure(source); ok {
			readings = append(readings, Reading{Node: node, Value: m.Value, Variance: m.variance})
		}
	}
	return readings
}

// addOutliers subtracts the outliers from total, and compares the first few with what remains.
// It reads their profiles a second time, which costs less than keeping every node's in memory.
func (p *FleetProfile) addOutliers(ctx context.Context, outliers []Reading, total *sum, maxDetails int) error {
	var alone []*sum
	err := InOrder(ctx, outliers, func(o Reading) *measured { return measure(o.Node.Folder.NewReader(), p.Source) }, func(m *measured) {
		own := newSum(p.Source)
		if m != nil {
			total.remove(m)
			if len(alone) < maxDetails {
				own.add(m)
			}
		}
		alone = append(alone, own)
	})
	if err != nil {
		return err
	}
	p.Usual = map[Subsystem]float64{}
	for name, value := range total.subsystems {
		p.Usual[name] = value * total.perNode()
	}
	for i, o := range outliers {
		high := HighNode{Reading: o}
		if own := alone[i]; own.nodes > 0 {
			high.Detail = &Outlier{Node: o.Node.Name, Comparison: own.compare(total), Alone: own.breakdown().Flame}
		}
		p.Outliers = append(p.Outliers, high)
	}
	return nil
}
