package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

const (
	topFunctions = 15
	// minSamples is the fewest CPU samples whose split means something: a share of one
	// half is then known to within 10 points, 19 times in 20.
	minSamples = 100
	// noiseSigmas is how many standard errors a difference between two chosen sides must exceed.
	noiseSigmas = 3
	// A sum of NodeCPU that reaches maxSampledFrames keeps only the heaviest keptFrames. An
	// interrupt can land anywhere in any stack, so their variety grows with every node.
	maxSampledFrames, keptFrames = 150_000, 30_000
)

// Share is the part of a profile that belongs to a subsystem or a function.
type Share struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Base is what Value is compared with, in a Comparison.
	Base float64 `json:"base,omitempty"`
}

// Change returns how far Value is above Base.
func (s Share) Change() float64 { return s.Value - s.Base }

// Mean is the average of some nodes' profiles.
type Mean struct {
	Nodes int     `json:"nodes"`
	Value float64 `json:"value"`
	// Samples is the total of the nodes' CPU samples.
	Samples int64 `json:"samples,omitempty"`
	// Sampled counts the nodes whose profile is from the kernel's samples, and not the daemon's own.
	Sampled int `json:"sampled,omitempty"`
}

// Breakdown says where the average node's value goes, or where two sides differ most.
type Breakdown struct {
	Source
	Unit Unit `json:"unit"`
	Mean
	// TooFewSamples warns that the shares are mostly chance.
	TooFewSamples bool    `json:"tooFewSamples,omitempty"`
	Subsystems    []Share `json:"subsystems"`
	Functions     []Share `json:"functions"`
	Flame         *Frame  `json:"-"`
}

// Comparison is a Breakdown against a base.
type Comparison struct {
	Breakdown
	Base Mean `json:"base"`
	// WithinNoise says that sampling alone could explain the difference of the totals.
	WithinNoise bool `json:"withinNoise"`
	// Mixed says that some of the profiles are sampled and some are the daemon's own. There are then no
	// Functions, and the Flame has only subsystems.
	Mixed bool `json:"mixed,omitempty"`

	// variance and baseVariance are those of the two sides' means, from sampling alone.
	variance, baseVariance float64
	// unseen is what the average node's profile has missed, on the side where that is more.
	unseen float64
}

// leastChange is the smallest difference that is worth a reader's time. Two healthy nodes differ
// by less, and goroutines are counted exactly, so sampling alone would let every one of them show.
var leastChange = map[Kind]float64{CPU: 0.005, Heap: 8 << 20, Goroutine: 20, Allocs: 64 << 10, Block: 0.001, Mutex: 0.001}

func (c Comparison) leastChange() float64 {
	if c.Mixed {
		return max(mixedCores, mixedShare*c.Busier().Value+c.unseen)
	}
	return leastChange[c.Kind]
}

// Notable returns those of the comparison's shares whose change is large enough to matter, and that
// sampling does not explain. There can be some even if the totals are alike, as work can move between subsystems.
func (c Comparison) Notable(shares []Share) []Share {
	// A share has its part of the samples, and so the same part of the variance.
	partOf := func(variance, part, total float64) float64 { return variance * part / max(total, residue) }
	return slices.DeleteFunc(slices.Clone(shares), func(s Share) bool {
		noise := noiseSigmas * math.Sqrt(partOf(c.variance, s.Value, c.Value)+partOf(c.baseVariance, s.Base, c.Base.Value))
		return c.TooFewSamples || math.Abs(s.Change()) <= noise || math.Abs(s.Change()) < c.leastChange()
	})
}

// TotalDiffers is [Comparison.Notable] for the totals.
func (c Comparison) TotalDiffers() bool {
	return !c.WithinNoise && math.Abs(c.Value-c.Base.Value) >= c.leastChange()
}

// Differs reports whether the totals differ, or any part of them does.
func (c Comparison) Differs() bool {
	return c.TotalDiffers() || len(c.Notable(c.Subsystems))+len(c.Notable(c.Functions)) > 0
}

// Busier returns the side with the higher value, whose samples have to explain the difference.
func (c Comparison) Busier() Mean {
	if c.Base.Value > c.Value {
		return c.Base
	}
	return c.Mean
}

// TooFew reports whether a profile of this kind has too few samples to divide into subsystems.
func (k Kind) TooFew(samples int64) bool { return k == CPU && samples < minSamples }

// sum adds up one Source's profiles from several nodes.
type sum struct {
	Source
	nodes      int
	sampled    int
	samples    int64
	variance   float64
	unseen     float64
	subsystems map[Subsystem]float64
	tree       Frame
	// frames is at least the number in the tree.
	frames int
	// innermost has the time of each function of a CPU profile, which stays exact when the tree loses frames.
	innermost map[string]float64
	// partial says that its profiles are all from parts of dumps. Otherwise none is.
	partial bool
}

func newSum(source Source) *sum {
	return &sum{Source: source, subsystems: map[Subsystem]float64{}, innermost: map[string]float64{}}
}

func (s *sum) add(m *measured)    { s.addTimes(m, 1) }
func (s *sum) remove(m *measured) { s.addTimes(m, -1) }

func (s *sum) addTimes(m *measured, times int) {
	weight := float64(times)
	if s.nodes += times; m.Sampled {
		s.sampled += times
	}
	s.samples += int64(times) * m.Samples
	s.variance += weight * m.variance
	s.unseen += weight * m.unseen
	for _, stack := range m.stacks {
		s.subsystems[stack.subsystem] += weight * stack.value
		s.frames += s.tree.add(stack.functions, weight*stack.value)
		if s.Kind == CPU {
			s.innermost[stack.functions[0]] += weight * stack.value
		}
	}
	if s.Source == NodeCPU && s.frames > maxSampledFrames {
		kept := s.tree.heaviest(keptFrames)
		s.tree, s.frames = Frame{}, keptFrames
		s.tree.overlay(kept, 1, 0)
	}
}

func (s *sum) addSum(other *sum) {
	s.nodes, s.samples, s.variance = s.nodes+other.nodes, s.samples+other.samples, s.variance+other.variance
	s.sampled, s.unseen, s.frames = s.sampled+other.sampled, s.unseen+other.unseen, s.frames+other.frames
	for name, value := range other.innermost {
		s.innermost[name] += value
	}
	for name, value := range other.subsystems {
		s.subsystems[name] += value
	}
	s.tree.overlay(&other.tree, 1, 0)
}

func (s *sum) perNode() float64 { return 1 / float64(s.nodes) }

func (s *sum) mean() Mean {
	return Mean{Nodes: s.nodes, Value: max(s.tree.Value, 0) * s.perNode(), Samples: s.samples, Sampled: s.sampled}
}

func (s *sum) meanVariance() float64 { return max(s.variance, 0) * s.perNode() * s.perNode() }

func (s *sum) breakdown() Breakdown { return s.breakdownAgainst(nil) }

func (s *sum) compare(base *sum) Comparison {
	c := Comparison{Breakdown: s.breakdownAgainst(base), Base: base.mean(), variance: s.meanVariance(), baseVariance: base.meanVariance()}
	c.TooFewSamples = s.Kind.TooFew(c.Busier().Samples)
	c.WithinNoise = math.Abs(c.Value-c.Base.Value) <= noiseSigmas*math.Sqrt(c.variance+c.baseVariance)
	if sampled := s.sampled + base.sampled; sampled > 0 && sampled < s.nodes+base.nodes {
		c.Mixed, c.Functions, c.Flame = true, []Share{}, bySubsystem(c)
		c.unseen = max(s.unseen*s.perNode(), base.unseen*base.perNode())
	}
	return c
}

// breakdownAgainst takes a nil base for none.
func (s *sum) breakdownAgainst(base *sum) Breakdown {
	tree, subsystems := &Frame{Name: "all"}, map[string]Share{}
	tree.overlay(&s.tree, s.perNode(), 0)
	for name, value := range s.subsystems {
		subsystems[string(name)] = Share{Value: value * s.perNode()}
	}
	if base != nil {
		tree.overlay(&base.tree, 0, base.perNode())
		for name, value := range base.subsystems {
			subsystems[string(name)] = Share{Value: subsystems[string(name)].Value, Base: value * base.perNode()}
		}
	}
	functions := ranked(s.functionsAgainst(base, tree))
	return Breakdown{
		Source:        s.Source,
		Unit:          s.Kind.Unit(),
		Mean:          s.mean(),
		TooFewSamples: s.Kind.TooFew(s.samples),
		Subsystems:    ranked(subsystems),
		Functions:     slices.Clone(functions[:min(len(functions), topFunctions)]),
		Flame:         tree.pruned(),
	}
}

// functionsAgainst takes the tree that has both sides.
func (s *sum) functionsAgainst(base *sum, tree *Frame) map[string]Share {
	if s.Kind != CPU {
		return tree.byFunction(measures[s.Kind].waits)
	}
	functions := map[string]Share{}
	for name, value := range s.innermost {
		functions[name] = Share{Value: value * s.perNode()}
	}
	if base != nil {
		for name, value := range base.innermost {
			functions[name] = Share{Value: functions[name].Value, Base: value * base.perNode()}
		}
	}
	return functions
}

// ranked names the shares that changed, and puts the largest change first.
func ranked(byName map[string]Share) []Share {
	shares := []Share{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		share := Share{Name: name, Value: withoutResidue(byName[name].Value), Base: withoutResidue(byName[name].Base)}
		if share.Change() != 0 {
			shares = append(shares, share)
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(math.Abs(b.Change()), math.Abs(a.Change())) })
	return shares
}

func withoutResidue(value float64) float64 { return max(math.Round(value/residue), 0) / (1 / residue) }

// sums holds a sum for each Source that has been seen.
type sums map[Source]*sum

// add counts the parts of dumps only until there is a whole one, as they would pull the mean down.
func (s sums) add(profiles []*measured) {
	for _, m := range profiles {
		if s[m.Source] == nil || s[m.Source].partial && !m.partial {
			s[m.Source] = newSum(m.Source)
			s[m.Source].partial = m.partial
		}
		if s[m.Source].partial == m.partial {
			s[m.Source].add(m)
		}
	}
}
