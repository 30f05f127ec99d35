package diagnosis

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// The limits that docs/reports.md states.
const (
	maxEntries    = 2_097_152
	maxNumbers    = 8_388_608
	maxFrames     = 4_194_304
	maxDepth      = 2048
	maxGoroutines = 500_000
	maxUsedSeries = 10_000
)

// Field numbers of profile.proto, and the wire type of a nested message.
const (
	sampleField, commentField, stackField = 2, 13, 1
	bytesWire                             = 2
)

func packed(t *testing.T, data []byte) []byte {
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, err := packer.Write(data)
	must(t, errors.Join(err, packer.Close()))
	return member.Bytes()
}

// zeros unpacks to 16 GiB, as gzip members may follow one another.
func zeros(t *testing.T) []byte { return bytes.Repeat(packed(t, make([]byte, 4<<20)), 4096) }

// empties encodes one more empty message than a profile may hold, each as the field with a number.
func empties(field byte) []byte { return bytes.Repeat([]byte{field<<3 | bytesWire, 0}, maxEntries+1) }

// inlined is a small file whose stacks have 20 million frames.
func inlined(t *testing.T) []byte {
	p, err := profile.ParseData(fake.CPU(1, fake.Values{"f": 1}))
	must(t, err)
	p.Location[0].Line = slices.Repeat(p.Location[0].Line, 2000)
	p.Sample = slices.Repeat(p.Sample, 10_000)
	return fake.Encode(p)
}

// wordy is a small file whose one stack takes 2 GiB to write out.
func wordy(t *testing.T) []byte {
	p, err := profile.ParseData(fake.CPU(1, fake.Values{strings.Repeat("f", 1<<20): 1}))
	must(t, err)
	p.Location[0].Line = slices.Repeat(p.Location[0].Line, maxDepth)
	return fake.Encode(p)
}

func TestABadFileIsNamedAndSkipped(t *testing.T) {
	const cpu = "kubelet-cpu.pprof"
	good := fake.Busy(0, 0)[cpu]
	replace := func(content []byte) func(string) error {
		return func(name string) error { return os.WriteFile(name, content, 0o644) }
	}
	flipped := slices.Clone(good)
	flipped[20]++
	field := func(number byte, content []byte) []byte {
		return append(binary.AppendUvarint([]byte{number<<3 | bytesWire}, uint64(len(content))), content...)
	}
	labelled := field(sampleField, empties(3))
	for _, test := range []struct {
		name, file string
		// content is in the manifest, and damage comes after it.
		content         []byte
		damage          func(name string) error
		reason, message string
	}{
		{"missing", cpu, good, os.Remove, bundle.FileMissing, "not there"},
		{"missing, and never read", "kubelet-trace.out", good, os.Remove, bundle.FileMissing, "not there"},
		{"truncated", cpu, good, replace(good[:50]), bundle.FileUnreadable, "it has 50 bytes where the manifest says"},
		{"changed", cpu, good, replace(flipped), bundle.FileUnreadable, "checksum"},
		{"not in the manifest", cpu, nil, replace(good), bundle.FileForeign, "does not list it"},
		{"saved truncated", cpu, good[:50], nil, bundle.FileUnreadable, "cut short"},
		{"a web page", cpu, []byte("<html>403 Forbidden</html>"), nil, bundle.FileUnreadable, "not a pprof profile"},
		{"another kind", cpu, fake.Heap(fake.Values{"f": 1}), nil, bundle.FileUnreadable, "not a cpu profile"},
		{"unpacks without end", cpu, zeros(t), nil, bundle.FileUnreadable, "more than the limit of 32 MiB"},
		{"stacks without end", cpu, inlined(t), nil, bundle.FileUnreadable, "over the limit of"},
		{"samples without end", cpu, packed(t, empties(sampleField)), nil, bundle.FileUnreadable, "over the limit of 2097152 entries"},
		{"samples after a field with no number", cpu, packed(t, append([]byte{0, 0}, empties(sampleField)...)), nil, bundle.FileUnreadable, "over the limit of 2097152 entries"},
		{"labels without end", cpu, packed(t, labelled), nil, bundle.FileUnreadable, "over the limit of 2097152 entries"},
		{"one stack without end", cpu, packed(t, field(sampleField, field(stackField, make([]byte, maxNumbers+1)))), nil, bundle.FileUnreadable, "8388608 numbers"},
		{"comments without end", cpu, packed(t, field(commentField, make([]byte, maxNumbers+1))), nil, bundle.FileUnreadable, "8388608 numbers"},
		{"goroutines without end", "kubelet-stacks-1.txt", bytes.Repeat([]byte("goroutine 1 []:\n"), 2*maxGoroutines), nil, bundle.FileUnreadable, "500000 goroutines"},
		{"calls without end", "kubelet-stacks-1.txt", []byte("goroutine 1 []:\n" + strings.Repeat("f()\n", maxFrames+2)), nil, bundle.FileUnreadable, "4194304 frames"},
		{"series without end", "host/kubelet-metrics-after.txt", bytes.Repeat([]byte("go_goroutines 1\n"), maxUsedSeries+1), nil, bundle.FileUnreadable, "over the limit of 10000"},
		{"daemons without end", "host/after.json", []byte(`{"time":"2026-03-02T12:00:00Z","daemons":{` + strings.Repeat(`"a":{},`, 10_000) + `"b":{}}}`), nil, bundle.FileUnreadable, "over the limit of 10000 entries"},
		{"names without end", cpu, wordy(t), nil, bundle.FileUnreadable, "over the limit of 512 MiB"},
		{"too large", cpu, good, func(name string) error { return os.Truncate(name, 1<<30) }, bundle.FileUnreadable, "over the limit of 32 MiB"},
		{"a link out of the run", "scripts/s/stdout", []byte("x"), func(name string) error {
			outside := filepath.Join(t.TempDir(), "secret")
			return errors.Join(os.Rename(name, outside), os.Symlink(outside, name))
		}, bundle.FileUnreadable, "escapes"},
		{"not a dump", "kubelet-stacks-1.txt", []byte("404 page not found"), nil, bundle.FileUnreadable, "not a goroutine dump"},
		{"not metrics", "host/kubelet-metrics-after.txt", []byte("# nothing\n"), nil, bundle.FileUnreadable, "not the kubelet's metrics"},
		{"not facts", "host/after.json", []byte("{}"), nil, bundle.FileUnreadable, "no host facts"},
		{"a newer manifest", "manifest.json", nil, replace([]byte(`{"formatVersion": 2, "files": 7}`)), bundle.FileUnreadable, "upgrade"},
	} {
		t.Run(test.name, func(t *testing.T) {
			files := fake.Files{}
			if test.content != nil {
				files[test.file] = test.content
			}
			dir := fake.Fleet(fake.Busy(0, 0), files).Write(t)
			if test.damage != nil {
				must(t, test.damage(filepath.Join(dir, "nodes/n2", test.file)))
			}
			report := analyze(t, dir)
			gaps := slices.DeleteFunc(report.Missing, func(g bundle.Gap) bool { return g.Reason == bundle.NodeMissing })
			if len(gaps) != 1 || gaps[0].File != "nodes/n2/"+test.file || gaps[0].Reason != test.reason {
				t.Fatalf("missing: %+v, want %s for %s", gaps, test.reason, test.file)
			}
			expectText(t, gaps[0].Message, test.message)
			if report.Profiles[0].Nodes != 1 || len(report.Scripts) > 0 {
				t.Errorf("the report has %d profiles and the output %+v, want only the good node's profile", report.Profiles[0].Nodes, report.Scripts)
			}
		})
	}
}

func TestAFolderWithNoManifestIsStillRead(t *testing.T) {
	dir := fake.Fleet(fake.Busy(0, 0), fake.Busy(0.5, 0)).Write(t)
	must(t, os.Remove(filepath.Join(dir, "nodes/n2/manifest.json")))
	report := analyze(t, dir)
	expectFindings(t, report.Findings, "CPUOutlier n2 container stats")
	expectText(t, report.Missing[0].Message, "unverified")
}

func TestOpenTakesTheFoldersThatPeopleName(t *testing.T) {
	root := t.TempDir()
	dir := fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0)).WriteIn(t, root)
	for name, nodes := range map[string]int{dir: 2, dir + "/": 2, root: 2, filepath.Dir(dir): 2, dir + "/nodes": 2, dir + "/nodes/n2": 1} {
		if report := analyze(t, name); len(report.Nodes) != nodes || report.Run.Name != "sample" || len(report.Missing) > 0 {
			t.Errorf("%s gave the run %q with %d nodes and the gaps %v, want sample with %d", name, report.Run.Name, len(report.Nodes), report.Missing, nodes)
		}
	}
}

func TestAnotherProgramsManifestHidesNoRun(t *testing.T) {
	for _, content := range []string{`{"name": "an app"}`, ""} {
		root := t.TempDir()
		fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0)).WriteIn(t, root)
		fake.WriteFile(t, filepath.Join(root, "manifest.json"), []byte(content))
		if report := analyze(t, root); len(report.Nodes) != 2 {
			t.Errorf("beside the manifest %q the run has %d nodes, want 2", content, len(report.Nodes))
		}
	}
}

func TestANodeWithoutAWholeManifestKeepsItsScriptOutput(t *testing.T) {
	for _, damage := range []func(string) error{os.Remove, func(name string) error { return os.Truncate(name, 40) }} {
		dir := fake.Fleet(fake.Files{"scripts/s/stdout": []byte("hello"), "scripts/s/stderr": nil}).Write(t)
		must(t, damage(filepath.Join(dir, "nodes/n1/manifest.json")))
		for _, named := range []string{dir, filepath.Join(dir, "nodes/n1")} {
			if got := analyze(t, named).Scripts; len(got) != 1 || got[0].Node != "n1" || got[0].Text != "hello" {
				t.Errorf("%s has the output %+v, want hello from n1", named, got)
			}
		}
	}
}

func TestDiagnoseStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Diagnose(ctx, open(t, fake.Fleet(fake.Busy(0, 0)).Write(t)), Rules); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
}

func TestATruncatedManifestCostsOnlyTheChecksums(t *testing.T) {
	dir := fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0)).Write(t)
	must(t, os.Truncate(filepath.Join(dir, "nodes/n2/manifest.json"), 40))
	report := analyze(t, dir)
	if len(report.Missing) != 1 || report.Missing[0].File != "nodes/n2/manifest.json" || !strings.Contains(report.Missing[0].Message, "unverified") {
		t.Errorf("missing: %+v, want only the manifest", report.Missing)
	}
	if got := report.Profiles[0].Nodes; got != 2 {
		t.Errorf("the CPU profile is of %d nodes, want 2", got)
	}
}

func TestAVerdictTellsOfLostFiles(t *testing.T) {
	dir := fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0)).Write(t)
	must(t, os.Remove(filepath.Join(dir, "nodes/n2/kubelet-cpu.pprof")))
	expectText(t, strings.Join(analyze(t, dir).Notes, "\n"), "1 file could not be read, so a finding may be missing: nodes/n2/kubelet-cpu.pprof.")
}
