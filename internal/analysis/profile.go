package analysis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// Kind is a kind of pprof profile, spelled as in file names.
type Kind string

// The kinds.
const (
	CPU       Kind = "cpu"
	Heap      Kind = "heap"
	Goroutine Kind = "goroutine"
	Allocs    Kind = "allocs"
	Block     Kind = "block"
	Mutex     Kind = "mutex"
)

// Kinds and Daemons are in the order of results.
var (
	Kinds   = []Kind{CPU, Heap, Goroutine, Allocs, Block, Mutex}
	Daemons = []artifact.Daemon{artifact.Kubelet, artifact.Containerd, artifact.CRIO}
)

// measures says how each kind's samples become a number that compares between profiles.
var measures = map[Kind]struct {
	file *artifact.Kind
	unit Unit
	// scale converts the samples' unit. A timed profile is then divided by its duration.
	scale float64
	// sampled says that each sample stands for the profile's period.
	sampled bool
	// waits says that stacks end in the scheduler, so that their innermost function tells nothing.
	waits bool
}{
	CPU:       {file: artifact.CPUProfile, unit: Cores, scale: 1e-9, sampled: true},
	Heap:      {file: artifact.HeapProfile, unit: Bytes, scale: 1, sampled: true},
	Goroutine: {file: artifact.GoroutineProfile, unit: Goroutines, scale: 1, waits: true},
	Allocs:    {file: artifact.AllocsProfile, unit: BytesPerSecond, scale: 1, sampled: true},
	Block:     {file: artifact.BlockProfile, unit: Waiters, scale: 1e-9, waits: true},
	Mutex:     {file: artifact.MutexProfile, unit: Waiters, scale: 1e-9, waits: true},
}

// Unit returns the unit of the kind's values.
func (k Kind) Unit() Unit { return measures[k].unit }

// Source is one kind of profile of one daemon, or [NodeCPU].
type Source struct {
	Daemon artifact.Daemon `json:"daemon"`
	Kind   Kind            `json:"profile"`
}

// NodeCPU is the kernel's samples of a whole node. Its subsystems are the processes.
var NodeCPU = Source{Daemon: "node", Kind: CPU}

// allSources returns every profile that can be merged and compared.
func allSources() []Source { return append(sourcesOf(Kinds...), NodeCPU) }

func (s Source) fileKind() *artifact.Kind {
	if s == NodeCPU {
		return artifact.NodeCPUProfile
	}
	return measures[s.Kind].file
}

func (s Source) String() string {
	if s.Kind == CPU {
		return fmt.Sprintf("%s CPU", s.Daemon)
	}
	return fmt.Sprintf("%s %s", s.Daemon, s.Kind)
}

// File returns the profile's path within a node's folder.
func (s Source) File() string { return artifact.ProfileFile(s.Daemon, string(s.Kind)) }

func sourcesOf(kinds ...Kind) (sources []Source) {
	for _, kind := range kinds {
		for _, daemon := range Daemons {
			sources = append(sources, Source{daemon, kind})
		}
	}
	return sources
}

// Measure is the size of one profile.
type Measure struct {
	// Value is in the kind's Unit.
	Value float64 `json:"value"`
	// Total is the sum of the samples as pprof prints it: nanoseconds, bytes or goroutines.
	Total   int64   `json:"total"`
	Seconds float64 `json:"seconds,omitempty"`
	// Samples is set for CPU.
	Samples int64 `json:"samples,omitempty"`
	// Sampled says that the kernel's samples stand in for a CPU profile that the daemon did not give.
	Sampled bool `json:"sampled,omitempty"`
	// Subsystems divides Value.
	Subsystems map[Subsystem]float64 `json:"subsystems"`

	// variance is that of Value, from sampling alone.
	variance float64
	// unseen is how much more /proc shows than a daemon's own CPU profile.
	unseen float64
}

func (m Measure) reading(node *Node) Reading {
	return Reading{Node: node, Value: m.Value, Variance: m.variance, sampled: m.Sampled, unseen: m.unseen}
}

// stack is a list of functions, innermost first, and its share of a Measure's Value.
type stack struct {
	functions []string
	subsystem Subsystem
	value     float64
	// owner is set for NodeCPU, whose stacks have their process in place of an outermost function.
	owner *owner
}

// measured is a profile in comparable units.
type measured struct {
	Source
	Measure
	stacks []stack
	// partial says that it was made from only a part of a loose dump.
	partial bool
	// outside and lacks are for NodeCPU: see [WholeNode] and [Samples].
	outside float64
	lacks   []string
}

// lengthTolerance is how much shorter than was asked for a whole profile may be.
const lengthTolerance = 500 * time.Millisecond

// readProfile returns nil if the node has no such profile that can be used. A timed
// profile that is shorter than was asked for is used, and gets a gap.
func readProfile(r *bundle.Reader, source Source) *evidence.Profile {
	p := evidence.ReadProfile(r, source.fileKind(), source.Daemon)
	if p == nil {
		return nil
	}
	// A diagnosis takes NodeCPU unasked, and does not wait for it.
	askedFor := source != NodeCPU || slices.Contains(r.Request.Profiles, string(v1alpha2.ProfileNodeCPU))
	if length := time.Duration(p.DurationNanos); askedFor && p.Timed && length < r.Duration()-lengthTolerance {
		r.Gaps = append(r.Gaps, bundle.Gap{Node: r.Name, File: r.Path(source.File()), Reason: bundle.CutShort, Message: fmt.Sprintf(
			"The %s profile was cut short: it covers %s of the %d s that were asked for.", source, Seconds.Format(length.Seconds()), r.Request.DurationSeconds)})
	}
	return p
}

// measure returns nil if the node has no such profile that can be used.
func measure(r *bundle.Reader, source Source) *measured {
	p := readProfile(r, source)
	if p == nil {
		return nil
	}
	if source != NodeCPU {
		m := measureProfile(p, source)
		m.Sampled, m.partial = isSampled(r.Node, p, source), r.IsPartial(source.File())
		return m
	}
	tidyStacks(p)
	m := measureProfile(p, source)
	m.lacks = slices.DeleteFunc(p.Comments, func(comment string) bool { return strings.HasPrefix(comment, artifact.LostRecordsComment) })
	return m
}

func measureAll(r *bundle.Reader, kinds ...Kind) []*measured {
	return measureEach(r, sourcesOf(kinds...))
}

func measureEach(r *bundle.Reader, sources []Source) (profiles []*measured) {
	for _, source := range sources {
		if m := measure(r, source); m != nil {
			profiles = append(profiles, m)
		}
	}
	return profiles
}

func measureProfile(p *evidence.Profile, source Source) *measured {
	how := measures[source.Kind]
	m := &measured{Source: source, Measure: Measure{Subsystems: map[Subsystem]float64{}}}
	scale := how.scale
	if p.Timed {
		m.Seconds = time.Duration(p.DurationNanos).Seconds()
		scale /= m.Seconds
	}
	subsystemOf := processOf
	if source != NodeCPU {
		subsystemOf = classifierOf(source.Daemon).forOneProfile(p.Profile)
	}
	m.stacks = make([]stack, 0, len(p.Sample))
	for _, sample := range p.Sample {
		// Most of a heap profile's stacks have nothing in use.
		if amount := sample.Value[p.Column]; amount > 0 {
			s := stack{functions: evidence.FunctionsOf(sample), subsystem: subsystemOf(sample), value: float64(amount) * scale}
			if source == NodeCPU {
				if s.subsystem == artifact.OutsideProcess {
					m.outside += s.value
					continue
				}
				s.functions, s.owner = append(s.functions, string(s.subsystem)), ownerOf(sample)
			}
			m.stacks = append(m.stacks, s)
			m.Subsystems[s.subsystem] += s.value
			m.Total += amount
		}
	}
	m.Value = float64(m.Total) * scale
	if how.sampled && p.Period > 0 {
		// Samples arrive as a Poisson process, whose variance is its mean.
		m.variance = m.Value * float64(p.Period) * scale
		if source.Kind == CPU {
			m.Samples = m.Total / p.Period
		}
	}
	return m
}
