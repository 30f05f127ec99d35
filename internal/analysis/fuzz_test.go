package analysis

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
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
		p, err := evidence.ParseProfileOfKind(file.Bytes(), artifact.CPUProfile)
		if err != nil {
			return
		}
		source := Source{artifact.Kubelet, CPU}
		m, total := measureProfile(p, source), newSum(source)
		if total.add(m); m.Value < 0 {
			t.Errorf("it measures %g cores", m.Value)
		}
		expectEncodable(t, total.compare(total))
		_, err = profile.Merge([]*profile.Profile{p.Profile, p.Profile})
		must(t, err)
	})
}

func FuzzParseMetrics(f *testing.F) {
	files := fake.Readings(8, 2.5, 0.001, 0)
	f.Add(files[artifact.MetricsFile(artifact.Before)], files[artifact.MetricsFile(artifact.After)])
	f.Add([]byte("go_goroutines NaN\n"), []byte("go_goroutines{a=\"b\",} +Inf 1\n"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		before, _ := evidence.ParseMetrics(first)
		after, _ := evidence.ParseMetrics(second)
		node := &Node{Daemons: map[artifact.Daemon]*Daemon{}}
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
