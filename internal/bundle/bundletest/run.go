// Package bundletest writes run folders whose content is known, for tests.
package bundletest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Stacks as the kubelet has them, outermost first.
const (
	Stats  = "net/http.(*conn).serve;k8s.io/kubernetes/pkg/kubelet/server/stats.(*handler).handleSummary;encoding/json.Marshal"
	PLEG   = "k8s.io/apimachinery/pkg/util/wait.Until;k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).Relist;runtime.mallocgc"
	Probes = "k8s.io/kubernetes/pkg/kubelet/prober.(*worker).run;k8s.io/kubernetes/pkg/probe/http.DoHTTPProbe;runtime.gopark"
)

// Noon is when a run starts unless it says otherwise.
var Noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// Files holds a node's files by their paths.
type Files map[string][]byte

// Values holds a profile's values by their stacks, whose functions are joined with semicolons.
type Values map[string]float64

// Run describes a folder.
type Run struct {
	artifact.Run
	Nodes map[string]Files
	// Errors are the manifests', by node.
	Errors map[string][]artifact.Problem
	// Absent are in run.json, and have no folder.
	Absent []artifact.NodeRecord
	// Linked makes hard links of the files whose content is the same slice, so that a large fleet takes little disk.
	Linked bool
	// EditManifest and EditRecord, if set, change each before it is written.
	EditManifest func(*artifact.Manifest)
	EditRecord   func(*artifact.Record)
}

// Write writes the run below a new temporary directory, and returns its folder.
func (r Run) Write(t testing.TB) string { return r.WriteIn(t, t.TempDir()) }

// WriteIn writes the run below root, and returns its folder.
func (r Run) WriteIn(t testing.TB, root string) string {
	t.Helper()
	if r.Name == "" {
		r.Name = "sample"
	}
	if r.Created.IsZero() {
		r.Created = Noon
	}
	r.Namespace, r.UID = "profiling", "0123abcd"
	dir := filepath.Join(root, r.Folder())
	record := artifact.Record{FormatVersion: artifact.FormatVersion, Run: r.Run, Outcome: "Succeeded", Nodes: r.Absent}
	written := originals{}
	for node, files := range r.Nodes {
		if !r.Linked {
			clear(written)
		}
		manifest := artifact.Manifest{
			FormatVersion: artifact.FormatVersion, Run: r.Run, Node: node, Started: r.Created, Finished: r.Created.Add(31 * time.Second),
			Request: artifact.Request{DurationSeconds: 30, Targets: []string{"Kubelet"}, Profiles: profilesIn(files)},
			Outcome: "Succeeded", Collected: len(files), Errors: r.Errors[node],
		}
		folder := filepath.Join(dir, artifact.NodeFolder("", node))
		for _, name := range slices.Sorted(maps.Keys(files)) {
			sum := written.writeOrLink(t, folder, name, files[name])
			at := r.Created.Add(takenAfter[name])
			manifest.Files = append(manifest.Files, artifact.File{
				Path: name, Size: int64(len(files[name])), SHA256: sum, Taken: artifact.Interval{From: at, To: at},
			})
		}
		if r.EditManifest != nil {
			r.EditManifest(&manifest)
		}
		WriteFile(t, filepath.Join(folder, artifact.ManifestFile), JSON(manifest))
		record.Nodes = append(record.Nodes, artifact.NodeRecord{Name: node, Outcome: manifest.Outcome, Errors: manifest.Errors})
	}
	if r.EditRecord != nil {
		r.EditRecord(&record)
	}
	WriteFile(t, filepath.Join(dir, artifact.RecordFile), JSON(record))
	return dir
}

// originals are the files that later nodes can link to.
type originals map[originalKey]struct{ path, checksum string }

// originalKey is a file's name in its node's folder, and the slice that has its content.
type originalKey struct {
	name  string
	start *byte
	size  int
}

// writeOrLink puts a file into a node's folder, and returns its checksum.
func (o originals) writeOrLink(t testing.TB, folder, name string, content []byte) string {
	t.Helper()
	path, key := filepath.Join(folder, name), originalKey{name: name, size: len(content)}
	if len(content) > 0 {
		key.start = &content[0]
	}
	original, found := o[key]
	if !found {
		WriteFile(t, path, content)
		original.path, original.checksum = path, fmt.Sprintf("%x", sha256.Sum256(content))
		o[key] = original
	} else if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Link(original.path, path)); err != nil {
		t.Fatal(err)
	}
	return original.checksum
}

// takenAfter holds the files that are not taken at a run's start.
var takenAfter = map[string]time.Duration{
	artifact.StacksFile(artifact.Kubelet, 2):    15 * time.Second,
	artifact.StacksFile(artifact.Kubelet, 3):    30 * time.Second,
	artifact.StacksFile(artifact.Containerd, 2): 15 * time.Second,
	artifact.StacksFile(artifact.Containerd, 3): 30 * time.Second,
	artifact.MetricsFile(artifact.After):        30 * time.Second,
}

// profilesIn returns what must have been asked of the kubelet for a node to have these files.
func profilesIn(files Files) (profiles []string) {
	for _, kind := range []string{"CPU", "Heap", "Goroutine"} {
		if files[artifact.ProfileFile(artifact.Kubelet, kind)] != nil {
			profiles = append(profiles, kind)
		}
	}
	if files[artifact.StacksFile(artifact.Kubelet, 1)] != nil && files[artifact.StacksFile(artifact.Kubelet, 3)] != nil {
		profiles = append(profiles, "Stacks")
	}
	return profiles
}

// WriteFile writes a file, and the folders above it.
func WriteFile(t testing.TB, name string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, content, 0o644); err != nil {
		t.Fatal(err)
	}
}

// JSON encodes a value that can be encoded.
func JSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// KubeletCPU is a node with only a CPU profile of 30 seconds. The values are cores.
func KubeletCPU(cores Values) Files { return Files{"kubelet-cpu.pprof": CPU(30, cores)} }

// CPU encodes a CPU profile at 100 Hz. The values are cores.
func CPU(seconds int, cores Values) []byte {
	p := newProfile("cpu", "nanoseconds", 10_000_000, cores, float64(seconds)*1e9)
	p.DurationNanos = int64(seconds) * 1e9
	return Encode(p)
}

// Heap encodes a heap profile. The values are MiB in use.
func Heap(mebibytes Values) []byte {
	return Encode(newProfile("inuse_space", "bytes", 512<<10, mebibytes, 1<<20))
}

// Goroutines encodes a goroutine profile.
func Goroutines(counts Values) []byte { return Encode(newProfile("goroutine", "count", 1, counts, 1)) }

func newProfile(sampleType, unit string, period int64, values Values, scale float64) *profile.Profile {
	valueType := &profile.ValueType{Type: sampleType, Unit: unit}
	p := &profile.Profile{SampleType: []*profile.ValueType{valueType}, PeriodType: valueType, Period: period}
	locations := map[string]*profile.Location{}
	for _, stack := range slices.Sorted(maps.Keys(values)) {
		sample := &profile.Sample{Value: []int64{int64(values[stack]*scale + 0.5)}}
		for _, name := range slices.Backward(strings.Split(stack, ";")) {
			if locations[name] == nil {
				id := uint64(len(locations) + 1)
				function := &profile.Function{ID: id, Name: name}
				locations[name] = &profile.Location{ID: id, Line: []profile.Line{{Function: function}}}
				p.Function, p.Location = append(p.Function, function), append(p.Location, locations[name])
			}
			sample.Location = append(sample.Location, locations[name])
		}
		p.Sample = append(p.Sample, sample)
	}
	return p
}

// Encode packs a profile as the runner does.
func Encode(p *profile.Profile) []byte {
	var packed bytes.Buffer
	if err := p.Write(&packed); err != nil {
		panic(err)
	}
	return packed.Bytes()
}

// Dump writes count goroutines, numbered from firstID, as goroutine?debug=2 does.
func Dump(firstID, count int, state, stack string) string {
	var dump strings.Builder
	for id := firstID; id < firstID+count; id++ {
		fmt.Fprintf(&dump, "goroutine %d [%s]:\n", id, state)
		for _, name := range slices.Backward(strings.Split(stack, ";")) {
			fmt.Fprintf(&dump, "%s(0xc000%06x, {0x1?, 0x2})\n\tfile.go:12 +0x1f\n", name, id)
		}
		dump.WriteString("created by main.main in goroutine 1\n\tmain.go:3 +0x1\n\n")
	}
	return dump.String()
}

// Stacks is a node with only the kubelet's dumps.
func Stacks(dumps ...string) Files {
	files := Files{}
	for i, dump := range dumps {
		files[artifact.StacksFile(artifact.Kubelet, i+1)] = []byte(dump)
	}
	return files
}
