package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// NodeLabel is the label that names a sample's node in a merged profile.
const NodeLabel = "node"

// Recognized is a profile or a goroutine dump, and what its content says of it.
type Recognized struct {
	Kind *artifact.Kind
	// Daemon is empty if the content does not tell, and for a [artifact.NodeCPUProfile].
	Daemon artifact.Daemon
	// Program is the name of the executable, which only a profile can have.
	Program string
	// Taken is zero for text. Duration is zero for a snapshot.
	Taken    time.Time
	Duration time.Duration
	// Nodes is above zero for a profile that joins those of that many nodes.
	Nodes int
	// Packed is a gzipped profile. For a dump, it is a goroutine profile of the same stacks.
	Packed []byte
	// Dump is set for the kind [artifact.Stacks].
	Dump *SavedDump
}

// Recognize reads what [Unwrap] made of a file of unknown kind. A profile gives one
// result, and text gives one for each dump in it. The error is in words for a user.
func Recognize(unpacked []byte) ([]Recognized, error) {
	if why := sniffUnpacked(unpacked); why != nil {
		return nil, why
	}
	if startsAsProfile(unpacked) {
		r, err := recognizeProfile(unpacked)
		return []Recognized{r}, err
	}
	text := string(decodeText(unpacked))
	dumps, err := ParseSavedDumps(text)
	if errors.Is(err, errNoDump) {
		if !strings.Contains(text, countsHeader) {
			return nil, &Unusable{Why: "it names goroutines, but has none of their stacks"}
		}
		stacks, err := parseCounts(text)
		if err != nil {
			return nil, err
		}
		r, err := recognizeStacks(stacks)
		return []Recognized{r}, err
	}
	var all []Recognized
	for _, dump := range dumps {
		var stacks []countedStack
		for _, g := range dump.Goroutines {
			stacks = append(stacks, countedStack{1, g.Functions})
		}
		r, err := recognizeStacks(stacks)
		if err != nil {
			return nil, err
		}
		r.Kind, r.Dump = artifact.Stacks, &dump
		all = append(all, r)
	}
	return all, err
}

func recognizeStacks(stacks []countedStack) (Recognized, error) {
	p := goroutineProfileOf(stacks)
	var packed bytes.Buffer
	err := p.Write(&packed)
	return Recognized{Kind: artifact.GoroutineProfile, Daemon: daemonOfProfile(p), Packed: packed.Bytes()}, err
}

func recognizeProfile(unpacked []byte) (r Recognized, _ error) {
	if len(unpacked) > MaxProfileSize {
		return r, fmt.Errorf("it is over the limit of %s for a profile", humanize.IBytes(MaxProfileSize))
	}
	p, err := decodeProfile(unpacked)
	if err != nil {
		return r, err
	}
	if r.Kind, err = kindOf(p); err != nil {
		return r, err
	}
	if _, err := asKind(p, r.Kind); err != nil {
		return r, err
	}
	if r.Kind != artifact.NodeCPUProfile {
		r.Program = programOf(p)
		r.Daemon = cmp.Or(DaemonNamed(r.Program), daemonOfProfile(p))
	}
	if p.TimeNanos > 0 {
		r.Taken = time.Unix(0, p.TimeNanos).UTC()
	}
	r.Duration, r.Nodes = max(time.Duration(p.DurationNanos), 0), NodesIn(p)

	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // Only a level that does not exist fails.
	_, err = packer.Write(unpacked)
	err = errors.Join(err, packer.Close())
	r.Packed = packed.Bytes()
	return r, err
}

// kindOf goes by the types of sample, and by whether the profile has a duration.
func kindOf(p *profile.Profile) (*artifact.Kind, error) {
	var types []string
	for _, t := range p.SampleType {
		types = append(types, t.Type+"/"+t.Unit)
	}
	has, timed := func(name string) bool { return slices.Contains(types, name) }, p.DurationNanos > 0
	switch {
	case has("cpu/nanoseconds") && len(p.Sample) > 0 && p.Sample[0].Label[artifact.ProcessLabel] != nil && !slices.Contains(p.Comments, artifact.SampledComment):
		return artifact.NodeCPUProfile, nil
	case has("cpu/nanoseconds"):
		return artifact.CPUProfile, nil
	// Go's heap and allocs are the same data. With ?seconds= it is a difference, of which only what was allocated is an amount.
	case has("alloc_space/bytes") && timed:
		return artifact.AllocsProfile, nil
	case has("inuse_space/bytes") && !timed:
		return artifact.HeapProfile, nil
	case has("goroutine/count") && timed:
		return nil, errors.New("it is the change in goroutines over a time: take it again without ?seconds=")
	case has("goroutine/count"):
		return artifact.GoroutineProfile, nil
	case has("delay/nanoseconds") && !timed:
		return nil, errors.New("it adds up waits since an unknown start, which gives no rate: take it again with ?seconds=30")
	case has("delay/nanoseconds") && slices.ContainsFunc(p.Sample, endsInUnlock):
		return artifact.MutexProfile, nil
	case has("delay/nanoseconds"):
		return artifact.BlockProfile, nil
	}
	return nil, fmt.Errorf("it is a kind of profile that no rule reads, with samples of %.100q: try go tool pprof", strings.Join(types, ", "))
}

// endsInUnlock tells a mutex profile, which charges a wait to who released the lock, from a block profile, which charges the waiter.
func endsInUnlock(s *profile.Sample) bool {
	if len(s.Location) == 0 || len(s.Location[0].Line) == 0 {
		return false
	}
	name := s.Location[0].Line[0].Function.Name
	return strings.Contains(strings.ToLower(name), "unlock") || name == "runtime._LostContendedRuntimeLock"
}

// programOf reads the first mapping, which by pprof's convention is the executable.
func programOf(p *profile.Profile) string {
	if len(p.Mapping) == 0 || p.Mapping[0].File == "" || p.Mapping[0].Unsymbolizable() {
		return ""
	}
	return strings.TrimSuffix(path.Base(strings.TrimSuffix(p.Mapping[0].File, " (deleted)")), ".exe")
}

func daemonOfProfile(p *profile.Profile) artifact.Daemon {
	return daemonOf(func(yield func(string) bool) {
		for _, function := range p.Function {
			if !yield(function.Name) {
				return
			}
		}
	})
}

// NodesIn counts the nodes of a merged profile. It is 0 for any other.
func NodesIn(p *profile.Profile) int {
	nodes := map[string]bool{}
	for _, sample := range p.Sample {
		for _, node := range sample.Label[NodeLabel] {
			nodes[node] = true
		}
	}
	return len(nodes)
}
