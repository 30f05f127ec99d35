// Package evidence has a typed parser for each kind of file that a report reads, one in each
// file. Parse functions take bytes. Read functions take a node's [bundle.Reader], which
// verifies the file and keeps a gap if it cannot be used. Every parser has limits, which
// docs/reports.md lists, and none judges what it reads. [Recognize] is for a file whose name tells nothing.
package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence/pproffile"
)

// UnknownFunction stands for the stack of a sample that has none.
const UnknownFunction = "(unknown)"

const (
	// MaxProfileSize bounds a profile, packed or unpacked. A busy kubelet's is 1 or 2 MiB.
	MaxProfileSize = 32 << 20
	// maxFrames bounds a profile's stacks, all told. A small file can name one long list
	// of inlined calls many times over.
	maxFrames = 4 << 20
	// maxNameBytes bounds the names of those frames, as groups and trends spell each stack out.
	maxNameBytes = 512 << 20
	// maxDepth is that of the deepest stack. Go records at most 1,024 frames.
	maxDepth = 2048
)

// profileTypes says which of its types of sample each kind of profile is read for.
var profileTypes = map[*artifact.Kind]struct {
	sampleType string
	timed      bool
}{
	artifact.CPUProfile:       {"cpu", true},
	artifact.NodeCPUProfile:   {"cpu", true},
	artifact.HeapProfile:      {"inuse_space", false},
	artifact.GoroutineProfile: {"goroutine", false},
	artifact.AllocsProfile:    {"alloc_space", true},
	artifact.BlockProfile:     {"delay", true},
	artifact.MutexProfile:     {"delay", true},
}

// Profile is a pprof profile that is known to be of one kind.
type Profile struct {
	*profile.Profile
	// Column is the index, among a sample's values, of the one that the kind is read for.
	Column int
	// Timed says that the samples add up over the profile's duration, which is above zero.
	// The other kinds show one moment.
	Timed bool
}

// ReadProfile returns nil if the node has no such profile that can be used.
func ReadProfile(r *bundle.Reader, kind *artifact.Kind, daemon artifact.Daemon) (p *Profile) {
	r.Load(kind.Path(artifact.Key{Daemon: daemon}), MaxProfileSize, func(data []byte) (err error) {
		p, err = ParseProfileOfKind(data, kind)
		return err
	})
	return p
}

// ParseProfileOfKind reads a gzipped pprof profile, and checks that it is of the kind. Besides
// its size it limits its entries and frames, so that a small file cannot take much memory.
func ParseProfileOfKind(packed []byte, kind *artifact.Kind) (*Profile, error) {
	unpacked := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(unpacked)
	if err := pproffile.Unpack(unpacked, packed, MaxProfileSize); err != nil {
		return nil, err
	}
	p, err := decodeProfile(unpacked.Bytes())
	if err != nil {
		return nil, err
	}
	return asKind(p, kind)
}

func decodeProfile(unpacked []byte) (*profile.Profile, error) {
	if err := checkEntries(unpacked); err != nil {
		return nil, err
	}
	return pproffile.Decode(unpacked)
}

func asKind(p *profile.Profile, kind *artifact.Kind) (*Profile, error) {
	want := profileTypes[kind]
	column := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == want.sampleType })
	switch {
	case column < 0:
		return nil, fmt.Errorf("it is not a %s: it has no samples of type %s", strings.ToLower(kind.Name), want.sampleType)
	case want.timed && p.DurationNanos <= 0:
		return nil, errors.New("it does not say how long it ran")
	}
	if err := checkFrames(p); err != nil {
		return nil, err
	}
	return &Profile{Profile: p, Column: column, Timed: want.timed}, nil
}

// A fleet has thousands of profiles, so their buffers are reused.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func checkFrames(p *profile.Profile) error {
	var frames, nameBytes int
	for _, sample := range p.Sample {
		depth := depthOf(sample)
		if frames += depth; frames > maxFrames || depth > maxDepth {
			return fmt.Errorf("its stacks are over the limit of %d frames each, or %d in all", maxDepth, maxFrames)
		}
		for _, location := range sample.Location {
			for _, line := range location.Line {
				nameBytes += len(line.Function.Name)
			}
		}
		if nameBytes > maxNameBytes {
			return fmt.Errorf("its stacks, written out, are over the limit of %s", humanize.IBytes(maxNameBytes))
		}
	}
	return nil
}

// depthOf counts a sample's frames, with those that were inlined.
func depthOf(sample *profile.Sample) (depth int) {
	for _, location := range sample.Location {
		depth += max(len(location.Line), 1)
	}
	return depth
}

// FunctionsOf returns a sample's stack, innermost first. It is never empty.
func FunctionsOf(sample *profile.Sample) []string {
	functions := make([]string, 0, depthOf(sample))
	for _, location := range sample.Location {
		if len(location.Line) == 0 {
			functions = append(functions, fmt.Sprintf("%#x", location.Address))
		}
		for _, line := range location.Line {
			functions = append(functions, line.Function.Name)
		}
	}
	if len(functions) == 0 {
		return []string{UnknownFunction}
	}
	return functions
}
