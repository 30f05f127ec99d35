package analysis

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	unknownFunction = "(unknown)"
	// maxFrames bounds a profile's stacks, all told. A small file can name one long list
	// of inlined calls many times over.
	maxFrames = 4 << 20
	// maxNameBytes bounds the names of those frames, as groups and trends spell each stack out.
	maxNameBytes = 512 << 20
	// maxDepth is that of the deepest stack. Go records at most 1,024 frames.
	maxDepth = 2048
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
	sampleType string
	unit       Unit
	// scale converts the samples' unit. A rate is then divided by the profile's duration.
	scale float64
	rate  bool
	// sampled says that each sample stands for the profile's period.
	sampled bool
	// waits says that stacks end in the scheduler, so that their innermost function tells nothing.
	waits bool
}{
	CPU:       {sampleType: "cpu", unit: Cores, scale: 1e-9, rate: true, sampled: true},
	Heap:      {sampleType: "inuse_space", unit: Bytes, scale: 1, sampled: true},
	Goroutine: {sampleType: "goroutine", unit: Goroutines, scale: 1, waits: true},
	Allocs:    {sampleType: "alloc_space", unit: BytesPerSecond, scale: 1, rate: true, sampled: true},
	Block:     {sampleType: "delay", unit: Waiters, scale: 1e-9, rate: true, waits: true},
	Mutex:     {sampleType: "delay", unit: Waiters, scale: 1e-9, rate: true, waits: true},
}

// Unit returns the unit of the kind's values.
func (k Kind) Unit() Unit { return measures[k].unit }

// Source is one kind of profile of one daemon.
type Source struct {
	Daemon artifact.Daemon `json:"daemon"`
	Kind   Kind            `json:"profile"`
}

func (s Source) String() string {
	if s.Kind == CPU {
		return fmt.Sprintf("%s CPU", s.Daemon)
	}
	return fmt.Sprintf("%s %s", s.Daemon, s.Kind)
}

func (s Source) file() string { return artifact.ProfileFile(s.Daemon, string(s.Kind)) }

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
	// Subsystems divides Value.
	Subsystems map[Subsystem]float64 `json:"subsystems"`

	// variance is that of Value, from sampling alone.
	variance float64
}

// stack is a list of functions, innermost first, and its share of a Measure's Value.
type stack struct {
	functions []string
	subsystem Subsystem
	value     float64
}

// measured is a profile in comparable units.
type measured struct {
	Source
	Measure
	stacks []stack
}

// measure returns nil if the node has no such profile that can be used.
func (r *reader) measure(source Source) (m *measured) {
	r.load(source.file(), maxProfileSize, func(data []byte) error {
		p, err := parseProfile(data, source.Kind)
		if err == nil {
			m = measureProfile(p, source)
			r.checkLength(source, time.Duration(p.DurationNanos))
		}
		return err
	})
	return m
}

func (r *reader) measureAll(kinds ...Kind) (profiles []*measured) {
	for _, source := range sourcesOf(kinds...) {
		if m := r.measure(source); m != nil {
			profiles = append(profiles, m)
		}
	}
	return profiles
}

// unpackers are klauspost's, which are faster than the standard library's.
var unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}

func unpack(into *bytes.Buffer, packed []byte) error {
	unpacker := unpackers.Get().(*gzip.Reader)
	defer unpackers.Put(unpacker)
	if err := unpacker.Reset(bytes.NewReader(packed)); err != nil {
		return fmt.Errorf("it is not a pprof profile: %w", err)
	}
	into.Reset()
	if _, err := into.ReadFrom(io.LimitReader(unpacker, maxProfileSize+1)); err != nil {
		return fmt.Errorf("it is cut short or damaged: %w", err)
	}
	if into.Len() > maxProfileSize {
		return fmt.Errorf("it unpacks to more than the limit of %d MiB", maxProfileSize>>20)
	}
	return nil
}

// parseProfile is profile.ParseData with limits, and a check that the profile is of the kind.
func parseProfile(packed []byte, kind Kind) (*profile.Profile, error) {
	unpacked := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(unpacked)
	if err := unpack(unpacked, packed); err != nil {
		return nil, err
	}
	data := unpacked.Bytes()
	var size profileSize
	if size.add(data, wholeProfile); size.entries > maxEntries || size.numbers > maxNumbers {
		return nil, fmt.Errorf("it is over the limit of %d entries, or of %d numbers in its lists", maxEntries, maxNumbers)
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not a pprof profile: %w", err)
	case valueIndex(p, kind) < 0:
		return nil, fmt.Errorf("it is not a %s profile: it has no samples of type %s", kind, measures[kind].sampleType)
	case measures[kind].rate && p.DurationNanos <= 0:
		return nil, errors.New("it does not say how long it ran")
	}
	return p, checkFrames(p)
}

func checkFrames(p *profile.Profile) error {
	var frames, nameBytes int
	for _, sample := range p.Sample {
		depth := 0
		for _, location := range sample.Location {
			depth += max(len(location.Line), 1)
		}
		if frames += depth; frames > maxFrames || depth > maxDepth {
			return fmt.Errorf("its stacks are over the limit of %d frames each, or %d in all", maxDepth, maxFrames)
		}
		for _, location := range sample.Location {
			for _, line := range location.Line {
				nameBytes += len(line.Function.Name)
			}
		}
		if nameBytes > maxNameBytes {
			return fmt.Errorf("its stacks, written out, are over the limit of %d MiB", maxNameBytes>>20)
		}
	}
	return nil
}

func valueIndex(p *profile.Profile, kind Kind) int {
	return slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == measures[kind].sampleType })
}

func measureProfile(p *profile.Profile, source Source) *measured {
	how, index := measures[source.Kind], valueIndex(p, source.Kind)
	m := &measured{Source: source, Measure: Measure{Subsystems: map[Subsystem]float64{}}}
	scale := how.scale
	if how.rate {
		m.Seconds = time.Duration(p.DurationNanos).Seconds()
		scale /= m.Seconds
	}
	subsystemOf := classifierOf(source.Daemon).forOneProfile()
	for _, sample := range p.Sample {
		// Most of a heap profile's stacks have nothing in use.
		if amount := sample.Value[index]; amount > 0 {
			s := stack{functions: functionsOf(sample), subsystem: subsystemOf(sample), value: float64(amount) * scale}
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

func functionsOf(sample *profile.Sample) []string {
	functions := make([]string, 0, len(sample.Location)*3/2)
	for _, location := range sample.Location {
		if len(location.Line) == 0 {
			functions = append(functions, fmt.Sprintf("%#x", location.Address))
		}
		for _, line := range location.Line {
			functions = append(functions, line.Function.Name)
		}
	}
	if len(functions) == 0 {
		return []string{unknownFunction}
	}
	return functions
}
