package diagnosis

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// expectEncodable catches a NaN or an infinity, either of which would fail a whole report in JSON.
func expectEncodable[T any](t *testing.T, value T) {
	t.Helper()
	if _, err := json.Marshal(value); err != nil {
		if _, unsupported := errors.AsType[*json.UnsupportedValueError](err); unsupported {
			t.Error(err)
		}
	}
}

// FuzzDiagnose changes the files that say what a folder should hold, and when that was taken.
func FuzzDiagnose(f *testing.F) {
	dump := fake.Dump(1, 3, "select", fake.PLEG)
	dir := fake.Fleet(fake.Stacks(dump, dump, dump)).Write(f)
	f.Add(
		[]byte(`{"formatVersion":1,"spec":{"duration":"9s","scripts":["metrics"],"profiles":["Stacks"]},"nodes":[{"name":"n1","errors":[{"reason":"RunnerDied"}]},{"name":"n2"}]}`),
		[]byte(`{"formatVersion":1,"node":"n1","outcome":"Cancelled","request":{"durationSeconds":9,"targets":["Runtime"],"profiles":["CPU"]},"relay":{"cause":{}},"files":[{"path":"a"}]}`),
		[]byte(""))
	f.Add([]byte(`{"formatVersion":1}`), []byte("{"), []byte("time=2026-03-02T12:00:00.000Z level=INFO msg=Collected file=kubelet-stacks-1.txt\n"))
	f.Fuzz(func(t *testing.T, record, manifest, log []byte) {
		for name, content := range map[string][]byte{"run.json": record, "nodes/n1/manifest.json": manifest, "nodes/n1/runner.log": log} {
			fake.WriteFile(t, filepath.Join(dir, name), content)
		}
		if run, err := bundle.Open(dir); err == nil {
			report, err := Diagnose(t.Context(), run, Rules)
			must(t, err)
			// No manifest that the fuzzer finds has the files' checksums, and without one they are unverified.
			if expectEncodable(t, report); report.Verdict == Healthy {
				t.Error("a folder that cannot be verified is called healthy")
			}
		}
	})
}

// FuzzHangs gives the rules the same dump twice, with no time known to lie between the two.
func FuzzHangs(f *testing.F) {
	f.Add("goroutine 1 [select, 2 minutes]:\nsync.(*Mutex).Lock()\nk8s.io/cri-client/pkg.(*remoteRuntimeService).Status()\n")
	f.Add(fake.Dump(1, 3, "select", fake.PLEG))
	f.Fuzz(func(t *testing.T, text string) {
		goroutines, err := evidence.ParseDump(text)
		if err != nil {
			return
		}
		dump := &fstest.MapFile{Data: []byte(text)}
		run, err := bundle.OpenFS(fstest.MapFS{"nodes/n/kubelet-stacks-1.txt": dump, "nodes/n/kubelet-stacks-2.txt": dump}, "fuzz")
		must(t, err)
		report, err := Diagnose(t.Context(), run, Rules)
		must(t, err)
		if total := report.Goroutines[0].Total; total != len(goroutines) {
			t.Fatalf("the groups hold %d of %d goroutines", total, len(goroutines))
		}
		for _, finding := range report.Findings {
			if finding.Value < 1 || int(finding.Value) > len(goroutines) {
				t.Fatalf("%+v, of %d goroutines", finding, len(goroutines))
			}
		}
	})
}
