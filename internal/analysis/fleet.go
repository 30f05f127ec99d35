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

	// NodeCPU is the mean of the nodes that have it, or nil. Compare sets it.
	NodeCPU *Breakdown

	// traits has each combination that some node has, and sums the profiles of the nodes that have it.
	traits []traits
	sums   map[traits]sums
	// likeGroups says which of the traits count as alike. Compare sets it.
	likeGroups map[traits]int
	groups     map[artifact.Daemon]GroupSet
}

// FleetProfile is one Source over all the nodes that have it.
type FleetProfile struct {
	// Breakdown is of the average node, outliers included.
	Breakdown
	// Outliers are the nodes that are far above their like, the farthest first.
	Outliers []HighNode
	// Unsure are those that look high, but whose samples are too few to tell.
	Unsure []Reading
	// Compared are the nodes that have a like with this profile.
	Compared []*Node
}

// HighNode is a node whose profile is far above the others'.
type HighNode struct {
	Reading
	// Usual is each subsystem's value on the average like node that is no outlier.
	Usual map[Subsystem]float64
	// Detail is nil once a fleet has MaxDetailed of them.
	Detail *Outlier
}

// Outlier is a node's profile, alone and against the mean of the like nodes that are not outliers.
type Outlier struct {
	Node string `json:"node"`
	Comparison
	Alone *Frame `json:"-"`
}

// Add adds a node's numbers. The order of the nodes decides the last digits of the sums.
func (f *Fleet) Add(e *Examination) {
	if f.sums == nil {
		f.sums, f.groups = map[traits]sums{}, map[artifact.Daemon]GroupSet{}
	}
	f.Nodes = append(f.Nodes, e.Node)
	t := traitsOf(e.Node)
	if f.sums[t] == nil {
		f.traits, f.sums[t] = append(f.traits, t), sums{}
	}
	f.sums[t].add(e.profiles)
	if e.Samples != nil {
		f.sums[t].add([]*measured{e.Samples.measured})
	}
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
	f.likeGroups = groupsOf(f.traits)
	for _, source := range sourcesOf(Kinds...) {
		total := f.sumOf(source, func(traits) bool { return true })
		if total == nil {
			continue
		}
		p := &FleetProfile{Breakdown: total.breakdown()}
		if floor, searched := outlierFloors[source.Kind]; searched {
			standing := f.StandOut(f.readingsOf(source), floor)
			p.Unsure, p.Compared = standing.Unsure, standing.Compared
			if err := f.addOutliers(ctx, p, standing.Sure); err != nil {
				return err
			}
		}
		f.Profiles = append(f.Profiles, p)
	}
	// A node has as much to do as its pods give it, so the whole of it is never an outlier.
	if total := f.sumOf(NodeCPU, func(traits) bool { return true }); total != nil {
		f.NodeCPU = new(total.breakdown())
		f.NodeCPU.Subsystems = f.NodeCPU.Subsystems[:min(len(f.NodeCPU.Subsystems), mostFleetProcesses)]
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
		// Against a part of a dump, a whole one would stand out.
		if m, ok := node.Measure(source); ok && !node.Folder.IsPartial(source.File()) {
			readings = append(readings, m.reading(node))
		}
	}
	return readings
}

// sumOf adds up a source over the nodes whose traits are wanted. It is nil if none of them has it.
func (f *Fleet) sumOf(source Source, wanted func(traits) bool) *sum {
	var parts []*sum
	for _, t := range f.traits {
		if part := f.sums[t][source]; part != nil && wanted(t) {
			parts = append(parts, part)
		}
	}
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	total := newSum(source)
	for _, part := range parts {
		total.addSum(part)
	}
	return total
}

// addOutliers subtracts each outlier from the sum of its like, and compares the first few with what remains.
// It reads their profiles a second time, which costs less than keeping every node's in memory.
func (f *Fleet) addOutliers(ctx context.Context, p *FleetProfile, outliers []Reading) error {
	rest := map[int]*sum{}
	for _, o := range outliers {
		if group := f.groupOf(o.Node); rest[group] == nil {
			rest[group] = f.sumOf(p.Source, func(t traits) bool { return f.likeGroups[t] == group })
		}
	}
	var alone []*sum
	maxDetails := MaxDetailed - len(f.Details())
	err := InOrder(ctx, outliers, func(o Reading) *measured {
		m := measure(o.Node.Folder.NewReader(), p.Source)
		if m != nil {
			m.unseen = o.unseen
		}
		return m
	}, func(m *measured) {
		own := newSum(p.Source)
		if m != nil {
			rest[f.groupOf(outliers[len(alone)].Node)].remove(m)
			if len(alone) < maxDetails {
				own.add(m)
			}
		}
		alone = append(alone, own)
	})
	if err != nil {
		return err
	}
	for i, o := range outliers {
		others := rest[f.groupOf(o.Node)]
		high := HighNode{Reading: o, Usual: map[Subsystem]float64{}}
		for name, value := range others.subsystems {
			high.Usual[name] = value * others.perNode()
		}
		if own := alone[i]; own.nodes > 0 {
			high.Detail = &Outlier{Node: o.Node.Name, Comparison: own.compare(others), Alone: own.breakdown().Flame}
		}
		p.Outliers = append(p.Outliers, high)
	}
	return nil
}
