package analysis

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	fake "github.com/nodeobs/node-observability-operator/internal/analysis/analysistest"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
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

// FuzzParseProfile changes a profile before it is packed, as gzip's checksum would stop nearly every change after.
func FuzzParseProfile(f *testing.F) {
	unpacker, err := gzip.NewReader(bytes.NewReader(fake.CPU(30, fake.Values{fake.PLEG: 0.05, "main.f": 1})))
	must(f, err)
	seed, err := io.ReadAll(unpacker)
	must(f, err)
	f.Add(seed)
	var file bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&file, gzip.NoCompression)
	f.Fuzz(func(t *testing.T, data []byte) {
		file.Reset()
		packer.Reset(&file)
		_, err := packer.Write(data)
		must(t, errors.Join(err, packer.Close()))
		p, err := parseProfile(file.Bytes(), CPU)
		if err != nil {
			return
		}
		source := Source{artifact.Kubelet, CPU}
		m, total := measureProfile(p, source), newSum(source)
		if total.add(m); m.Value < 0 {
			t.Errorf("it measures %g cores", m.Value)
		}
		expectEncodable(t, total.compare(total))
		_, err = profile.Merge([]*profile.Profile{p, p})
		must(t, err)
	})
}

func FuzzParseMetrics(f *testing.F) {
	files := readings(8, 2.5, 0.001, 0)
	f.Add(files[artifact.MetricsFile(artifact.Before)], files[artifact.MetricsFile(artifact.After)])
	f.Add([]byte("go_goroutines NaN\n"), []byte("go_goroutines{a=\"b\",} +Inf 1\n"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		before, _ := parseMetrics(first)
		after, _ := parseMetrics(second)
		node := &Node{Daemons: map[artifact.Daemon]*Daemon{}, folder: &nodeFolder{}}
		node.addMetrics(before, after)
		expectEncodable(t, node)
		if node.PLEG != nil && node.PLEG.Count < 0 {
			t.Errorf("it counts %d relists", node.PLEG.Count)
		}
	})
}

func FuzzAddFacts(f *testing.F) {
	at := func(second, used string) []byte {
		return []byte(`{"time":"2026-03-02T12:00:` + second + `Z","daemons":{"kubelet":{"userSeconds":` + used + `}},"pressure":{"io":{"some":{"totalMicroseconds":1}}}}`)
	}
	f.Add(at("00", "1"), at("30", "2"))
	f.Add(at("00", "-1e308"), at("01", "1e308"))
	f.Add(at("00", "2"), at("30", "1"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		before, _ := artifact.ReadFacts(bytes.NewReader(first))
		after, _ := artifact.ReadFacts(bytes.NewReader(second))
		node := &Node{Daemons: map[artifact.Daemon]*Daemon{}}
		node.addFacts(before, after)
		expectEncodable(t, node)
		if kubelet := node.Daemons[artifact.Kubelet]; kubelet != nil && kubelet.UserCores != nil && *kubelet.UserCores < 0 {
			t.Errorf("the kubelet uses %g cores", *kubelet.UserCores)
		}
	})
}

// FuzzAnalyze changes the files that say what a folder should hold, and when that was taken.
func FuzzAnalyze(f *testing.F) {
	dump := fake.Dump(1, 3, "select", fake.PLEG)
	dir := fleetOf(fake.Stacks(dump, dump, dump)).Write(f)
	f.Add(
		[]byte(`{"formatVersion":1,"spec":{"duration":"9s","scripts":["metrics"],"profiles":["Stacks"]},"nodes":[{"name":"n1","errors":[{"reason":"RunnerDied"}]},{"name":"n2"}]}`),
		[]byte(`{"formatVersion":1,"node":"n1","outcome":"Cancelled","request":{"durationSeconds":9,"targets":["Runtime"],"profiles":["CPU"]},"relay":{"cause":{}},"files":[{"path":"a"}]}`),
		[]byte(""))
	f.Add([]byte(`{"formatVersion":1}`), []byte("{"), []byte("time=2026-03-02T12:00:00.000Z level=INFO msg=Collected file=kubelet-stacks-1.txt\n"))
	f.Fuzz(func(t *testing.T, record, manifest, log []byte) {
		for name, content := range map[string][]byte{"run.json": record, "nodes/n1/manifest.json": manifest, "nodes/n1/runner.log": log} {
			fake.WriteFile(t, filepath.Join(dir, name), content)
		}
		if run, err := Open(dir); err == nil {
			report, err := Analyze(t.Context(), run)
			must(t, err)
			// No manifest that the fuzzer finds has the files' checksums, and without one they are unverified.
			if expectEncodable(t, report); report.Verdict == Healthy {
				t.Error("a folder that cannot be verified is called healthy")
			}
		}
	})
}
