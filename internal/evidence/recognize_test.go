package evidence

import (
	"bytes"
	"maps"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// edited returns a profile with a change.
func edited(t testing.TB, packed []byte, change func(*profile.Profile)) []byte {
	p, err := profile.ParseData(packed)
	if err != nil {
		t.Fatal(err)
	}
	change(p)
	return fake.Encode(p)
}

func TestRealFilesAreKnownByTheirContent(t *testing.T) {
	known := 0
	for _, files := range []fake.Files{fake.RealNode(t), fake.FilesOf(t, fake.Flooded, "node-2"), fake.FilesOf(t, fake.Probed, "node-2")} {
		for name, data := range files {
			kind, key := artifact.Identify(name)
			found, err := recognize(data)
			if kind != artifact.Stacks && !strings.HasSuffix(name, ".pprof") {
				if err == nil {
					t.Errorf("%s was taken for a %s", name, found[0].Kind.Name)
				}
				continue
			}
			if err != nil || found[0].Kind != kind || found[0].Daemon != key.Daemon {
				t.Errorf("%s: %v, want a %s of %q", name, err, kind.Name, key.Daemon)
			}
			known++
		}
	}
	if known < 19 {
		t.Errorf("only %d files were tried", known)
	}
}

func TestTheKindAndTheDaemon(t *testing.T) {
	const (
		crio     = "github.com/cri-o/cri-o/server.(*Server).StopContainer;github.com/containerd/ttrpc.(*Client).Call"
		cadvisor = "k8s.io/kubernetes/pkg/kubelet/stats.(*Provider).List;github.com/containerd/containerd/api/services/tasks/v1.(*tasksClient).Get"
		linked   = "runtime.main;k8s.io/kubernetes/pkg/kubelet/cm.init.0"
	)
	cpu := func(stack string) []byte { return fake.CPU(30, fake.Values{stack: 1}) }
	as := func(sampleType, unit, stack string) []byte {
		return edited(t, cpu(stack), func(p *profile.Profile) { p.SampleType = []*profile.ValueType{{Type: sampleType, Unit: unit}} })
	}
	unpacked, _ := Unwrap(cpu(crio))
	for name, test := range map[string]struct {
		data   []byte
		kind   *artifact.Kind
		daemon artifact.Daemon
	}{
		"CRI-O with containerd's client":   {cpu(crio), artifact.CPUProfile, artifact.CRIO},
		"kubelet with containerd's client": {cpu(cadvisor), artifact.CPUProfile, artifact.Kubelet},
		"a program that only links one":    {fake.Heap(fake.Values{linked: 1}), artifact.HeapProfile, ""},
		"not gzipped":                      {unpacked, artifact.CPUProfile, artifact.CRIO},
		"gzipped twice":                    {fake.Gzip(cpu(crio)), artifact.CPUProfile, artifact.CRIO},
		"allocations over a time":          {as("alloc_space", "bytes", crio), artifact.AllocsProfile, artifact.CRIO},
		"waiters":                          {as("delay", "nanoseconds", crio+";sync.(*Mutex).Lock"), artifact.BlockProfile, artifact.CRIO},
		"holders":                          {as("delay", "nanoseconds", crio+";sync.(*Mutex).Unlock"), artifact.MutexProfile, artifact.CRIO},
		"idle, with a replaced executable": {
			edited(t, cpu("runtime.futex"), func(p *profile.Profile) { p.Mapping = []*profile.Mapping{{ID: 1, File: "/usr/bin/crio (deleted)"}} }),
			artifact.CPUProfile, artifact.CRIO,
		},
	} {
		if found, err := recognize(test.data); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if found[0].Kind != test.kind || found[0].Daemon != test.daemon {
			t.Errorf("%s: a %s of %q, want a %s of %q", name, found[0].Kind.Name, found[0].Daemon, test.kind.Name, test.daemon)
		}
	}
}

// own returns a profile of the test itself, as Go writes it.
func own(t testing.TB, name string, debug int) []byte {
	var out bytes.Buffer
	if err := pprof.Lookup(name).WriteTo(&out, debug); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestTheTextFormOfAGoroutineProfile(t *testing.T) {
	const text = "goroutine profile: total 12\n10 @ 0x1 0x2\n# labels: {\"a\":\"b\"}\n#\t0x1\ttime.Sleep+0x1f\ta.go:1\n#\t0x2\tgithub.com/cri-o/cri-o/server.(*Server).Run+0x2\tb.go:2\n\n2 @ 0x3\n#\t0x3\tmain.main+0x1\tc.go:3\n"
	found, err := recognize([]byte(eachLine(journalPrefix, text)))
	if err != nil {
		t.Fatal(err)
	}
	p, err := ParseProfileOfKind(found[0].Packed, artifact.GoroutineProfile)
	if err != nil || found[0].Daemon != artifact.CRIO {
		t.Fatalf("it is of %q: %v", found[0].Daemon, err)
	}
	got := map[string]int64{}
	for _, sample := range p.Sample {
		got[strings.Join(FunctionsOf(sample), " < ")] = sample.Value[0]
	}
	if want := map[string]int64{"time.Sleep < github.com/cri-o/cri-o/server.(*Server).Run": 10, "main.main": 2}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if found, err := recognize(own(t, "goroutine", 1)); err != nil || found[0].Kind != artifact.GoroutineProfile {
		t.Errorf("what Go writes: %v", err)
	}
}

// unusableFiles has files by a part of what is said of them.
func unusableFiles(t testing.TB) map[string][]byte {
	heap := fake.Heap(fake.Values{fake.Stats: 1, fake.PLEG: 2})
	return map[string][]byte{
		"it is empty":                      []byte("\xff\xfe\r\x00\n\x00"),
		`error page: "404 page not found"`: []byte("404 page not found\n"),
		`error page: "502 Bad Gateway"`:    []byte("<html>\n<head><title>502 Bad Gateway</title></head>"),
		`error page: "nodes is forbidden"`: []byte(`{"kind":"Status","apiVersion":"v1","message":"nodes is forbidden","code":403}`),
		`error page: "Could not enable`:    []byte("Could not enable CPU profiling: cpu profiling already in use\n"),
		`it starts "apiVersion: v1"`:       []byte("\napiVersion: v1\nkind: Pod\n"),
		"cut short":                        heap[:len(heap)/2],
		"damaged":                          slices.Concat(heap[:40], []byte("\r"), heap[40:]),
		"saved as text":                    []byte("\xff\xfe\x1f\x00\x39\x20"),
		"go tool trace":                    []byte("go 1.23 trace\x00\x00\x00"),
		"without debug=1":                  own(t, "heap", 1),
		"with ?seconds=30":                 own(t, "mutex", 0),
		`samples of "threadcreate/count"`:  own(t, "threadcreate", 0),
		"xz: unpack it first":              []byte("\xfd7zXZ\x00"),
		"lists 1 goroutines where":         []byte("goroutine profile: total 4\n1 @ 0x1\n#\t0x1\tmain.main+0x1\n"),
		"how long it ran":                  edited(t, fake.CPU(1, fake.Values{fake.PLEG: 1}), func(p *profile.Profile) { p.DurationNanos = 0 }),
	}
}

func TestWhatCannotBeReadIsToldApart(t *testing.T) {
	for want, data := range unusableFiles(t) {
		if _, err := recognize(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRecognize(f *testing.F) {
	for _, data := range unusableFiles(f) {
		f.Add(data)
	}
	for _, packed := range [][]byte{fake.CPU(30, fake.Values{fake.PLEG: 1}), own(f, "goroutine", 0), own(f, "goroutine", 1), own(f, "goroutine", 2)} {
		unpacked, _ := Unwrap(packed)
		f.Add(packed)
		f.Add(unpacked)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := recognize(data)
		if err != nil {
			return
		}
		if why := Sniff(data); why != nil && len(data) < 1<<10 && !bytes.HasPrefix(data, []byte(GzipMagic)) {
			t.Fatalf("it was read, though %v", why)
		}
		for _, r := range found {
			kind := r.Kind
			if kind == artifact.Stacks {
				kind = artifact.GoroutineProfile
			}
			if _, err := ParseProfileOfKind(r.Packed, kind); err != nil {
				t.Fatalf("it was taken for a %s, but %v", r.Kind.Name, err)
			}
		}
	})
}
