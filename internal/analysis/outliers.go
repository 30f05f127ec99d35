package analysis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	// outlierRatio is how many times the other nodes' median an outlier has at least.
	outlierRatio = 3
	// outlierSigmas is how far it is above them, in sampling errors and in the fleet's own
	// spread. Among 5,000 healthy nodes, chance goes that far in under one report of 100.
	outlierSigmas = 5
	// minFleetForSpread is the fewest nodes whose spread can be estimated.
	minFleetForSpread = 5
	// madToSigma scales a median absolute deviation to a normal distribution's σ.
	madToSigma = 1.4826
	// maxDetailed is how many nodes get graphs, or goroutine groups, of their own.
	maxDetailed  = 10
	highPressure = 0.25
)

// outlierRules hold, for each kind of profile that is searched, the least excess that matters to a node.
var outlierRules = map[Kind]struct {
	finding FindingKind
	floor   float64
	verb    string
}{
	CPU:       {CPUOutlier, 0.1, "uses"},
	Heap:      {HeapOutlier, 128 << 20, "has a heap of"},
	Goroutine: {GoroutineOutlier, 1000, "has"},
}

// Outlier is a node's profile, alone and against the mean of the nodes that are not outliers.
type Outlier struct {
	Node string `json:"node"`
	Comparison
	Alone *Frame `json:"-"`
}

// reading is one node's value of something.
type reading struct {
	node            *Node
	value, variance float64
	// median is that of the other nodes.
	median float64
}

func (r reading) excess() float64 { return r.value - r.median }

// standOut returns the readings that are far above the others, the farthest first.
// Those that sampling error could explain are unsure.
func standOut(readings []reading, floor float64) (sure, unsure []reading) {
	if len(readings) < 2 {
		return nil, nil
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(b.value, a.value) })
	spread := spreadOf(readings)
	for i, r := range readings {
		// The middle two of the others, which are one and the same if their number is odd.
		upper, lower := otherThan(readings, i, (len(readings)-2)/2), otherThan(readings, i, (len(readings)-1)/2)
		r.median = (upper.value + lower.value) / 2
		switch {
		case r.value < outlierRatio*r.median || r.excess() < max(floor, outlierSigmas*spread):
		case r.excess() < outlierSigmas*math.Sqrt(r.variance+upper.variance):
			unsure = append(unsure, r)
		default:
			sure = append(sure, r)
		}
	}
	return sure, unsure
}

// otherThan returns what readings[index] would be without readings[skipped].
func otherThan(readings []reading, skipped, index int) reading {
	if index >= skipped {
		index++
	}
	return readings[index]
}

func spreadOf(readings []reading) float64 {
	if len(readings) < minFleetForSpread {
		return 0
	}
	values := valuesOf(readings)
	middle := median(values)
	for i, value := range values {
		values[i] = math.Abs(value - middle)
	}
	return madToSigma * median(values)
}

func valuesOf(readings []reading) []float64 {
	values := make([]float64, len(readings))
	for i, r := range readings {
		values[i] = r.value
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// findOutliers takes the outliers out of fleet, to compare them with what remains. It
// reads their profiles again, which costs less than keeping every node's.
func (r *Report) findOutliers(ctx context.Context, fleet *sum) error {
	var readings []reading
	for _, node := range r.Nodes {
		if m, ok := node.measure(fleet.Source); ok {
			readings = append(readings, reading{node: node, value: m.Value, variance: m.variance})
		}
	}
	sure, unsure := standOut(readings, outlierRules[fleet.Kind].floor)
	if len(unsure) > 0 {
		names := make([]string, len(unsure))
		for i, u := range unsure {
			names[i] = u.node.Name
			r.NotChecked = append(r.NotChecked, Unchecked{outlierRules[fleet.Kind].finding, u.node.Name, fmt.Sprintf("%s has too few samples", fleet.Source)})
		}
		r.note("%s looks high on %s, but there are too few samples to tell. Profile for longer.", fleet.Source, someOf(names))
	}

	var detailed []*sum
	err := inOrder(ctx, sure, func(o reading) *measured { return (&reader{nodeFolder: o.node.folder}).measure(fleet.Source) }, func(m *measured) {
		alone := newSum(fleet.Source)
		if m != nil {
			fleet.remove(m)
		}
		if m != nil && len(r.Outliers)+len(detailed) < maxDetailed {
			alone.add(m)
		}
		detailed = append(detailed, alone)
	})
	if err != nil {
		return err
	}
	for i, o := range sure {
		finding := outlierFinding(o, fleet, len(readings)-1)
		if alone := detailed[i]; alone.nodes > 0 {
			outlier := Outlier{Node: o.node.Name, Comparison: alone.compare(fleet), Alone: alone.breakdown().Flame}
			r.Outliers = append(r.Outliers, outlier)
			if !outlier.TooFewSamples {
				finding.nameFunction(outlier.Functions, o.excess())
			}
		}
		r.Findings = append(r.Findings, finding)
	}
	return nil
}

func outlierFinding(o reading, rest *sum, peers int) Finding {
	rule, unit := outlierRules[rest.Kind], rest.Kind.Unit()
	f := Finding{
		Kind: rule.finding, Node: o.node.Name, Daemon: rest.Daemon, File: o.node.folder.path(rest.file()),
		Value: o.value, Baseline: o.median, Unit: unit,
		Message: fmt.Sprintf("%s on %s %s %s, %s.", rest.Daemon, o.node.Name, rule.verb, unit.Format(o.value), o.against(peers, unit)),
	}
	own, _ := o.node.measure(rest.Source)
	if rest.Kind.tooFew(own.Samples) {
		f.Message += fmt.Sprintf(" Its %s are too few to say where the time goes. Profile for longer.", Count(own.Samples, "sample"))
		return f
	}
	usual := map[Subsystem]float64{}
	for name, value := range rest.subsystems {
		usual[name] = value * rest.perNode()
	}
	f.Subsystem, f.Share = largestExcess(own.Subsystems, usual)
	f.Message += fmt.Sprintf(" %s of the excess is in %s.", Fraction.Format(f.Share), f.Subsystem)
	return f
}

// nameFunction adds the function that gained most, if it has a quarter of the excess or more.
func (f *Finding) nameFunction(functions []Share, excess float64) {
	if len(functions) > 0 && functions[0].Change() >= excess/4 {
		f.Function = functions[0].Name
		f.Message += fmt.Sprintf(" %s alone adds %s.", ShortName(f.Function), f.Unit.Format(functions[0].Change()))
	}
}

func (r reading) against(peers int, unit Unit) string {
	others := fmt.Sprintf("the median of the %d other nodes", peers)
	if peers == 1 {
		others = "the other node"
	}
	// A ratio to next to nothing is large by chance.
	if r.value > 200*r.median {
		return fmt.Sprintf("against %s for %s", unit.Format(r.median), others)
	}
	return fmt.Sprintf("%.0f times %s (%s)", r.value/r.median, others, unit.Format(r.median))
}

// largestExcess returns the subsystem that is furthest above its usual value, and its fraction of all excess.
func largestExcess(own, usual map[Subsystem]float64) (largest Subsystem, share float64) {
	var most, total float64
	for _, name := range slices.Sorted(maps.Keys(own)) {
		excess := max(own[name]-usual[name], 0)
		if total += excess; excess > most {
			largest, most = name, excess
		}
	}
	if total == 0 {
		return Other, 1
	}
	return largest, most / total
}

func (r *Report) findPressure(resource string) {
	var readings []reading
	for _, node := range r.Nodes {
		if value, ok := node.Pressure[resource]; ok {
			readings = append(readings, reading{node: node, value: value})
		}
	}
	if len(readings) == 0 {
		return
	}
	if usual := median(valuesOf(readings)); usual >= highPressure {
		r.note("Pressure on %s is high: on the median node, tasks waited for it for %s of the window.", resource, Fraction.Format(usual))
	}
	outliers, _ := standOut(readings, highPressure)
	for _, o := range outliers {
		r.Findings = append(r.Findings, Finding{
			Kind: PressureOutlier, Node: o.node.Name, File: o.node.folder.path(artifact.FactsFile(artifact.After)),
			Value: o.value, Baseline: o.median, Unit: Fraction,
			Message: fmt.Sprintf("Tasks on %s waited for %s for %s of the window, %s.", o.node.Name, resource, Fraction.Format(o.value), o.against(len(readings)-1, Fraction)),
		})
	}
}
