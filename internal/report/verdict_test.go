package report

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func idle(seconds int) fake.Files {
	return fake.Files{"kubelet-cpu.pprof": fake.CPU(seconds, fake.Values{fake.PLEG: 0.05})}
}

func together(parts ...fake.Files) fake.Files {
	all := fake.Files{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// hostFacts are what every runner on a node leaves, here 12 s apart.
func hostFacts() fake.Files {
	at := func(t time.Time) []byte {
		return fake.JSON(artifact.HostFacts{Time: t, Daemons: map[artifact.Daemon]artifact.Process{artifact.Kubelet: {PID: 7}}})
	}
	return fake.Files{"host/before.json": at(fake.Noon), "host/after.json": at(fake.Noon.Add(12 * time.Second))}
}

func asking(targets, profiles string) func(*artifact.Manifest) {
	return func(m *artifact.Manifest) {
		m.Request.Targets, m.Request.Profiles = strings.Fields(targets), strings.Fields(profiles)
	}
}

// expectSaid checks a result in all its formats.
func expectSaid[R Result](t *testing.T, result R, want, never []string) {
	t.Helper()
	text := render(t, Text, result)
	expectInOrder(t, text, want...)
	all := text + render(t, HTML, result) + render(t, JSON, result)
	for _, part := range never {
		if strings.Contains(all, part) {
			t.Errorf("it says %q. As text:\n%s", part, text)
		}
	}
}

// allIsWell is how each format gives a healthy verdict. In JSON the indent tells a trend's own from that of one of its runs.
var allIsWell = []string{"Nothing stands out", "Nothing keeps growing", "verdict healthy", "\n    " + `"verdict": "Healthy"`}

func TestAVerdictCoversOnlyWhatWasCollected(t *testing.T) {
	notStarted := artifact.Problem{Reason: "PodNotStarted", Message: "runc is broken."}
	heap := fake.Files{"kubelet-heap.pprof": fake.Heap(fake.Values{fake.PLEG: 30})}
	for _, test := range []struct {
		name string
		run  fake.Run
		// verdict and gap are in every format. atEnd says that the end of a run has the gap too.
		verdict, gap string
		atEnd        bool
	}{
		{
			name: "a failed run with only host facts", verdict: "No verdict: no node left a profile", gap: "It refused.",
			run: fake.Run{
				Nodes: map[string]fake.Files{"a": hostFacts()}, EditManifest: asking("Kubelet", "CPU"),
				Errors: map[string][]artifact.Problem{"a": {{Reason: "Unauthorized", Daemon: artifact.Kubelet, Message: "It refused."}}},
			},
		},
		{
			name: "a pod that could not start", verdict: "no verdict on the rest: something is missing or was not checked on b.", gap: "runc is broken.",
			run: fake.Run{Nodes: map[string]fake.Files{"a": idle(30)}, Absent: []artifact.NodeRecord{{Name: "b", Outcome: "Failed", Errors: []artifact.Problem{notStarted}}}},
		},
		{
			name: "a relay in its place", verdict: "no verdict on the rest", gap: "runc is broken.",
			run: fake.Run{Nodes: map[string]fake.Files{"a": idle(30)}, EditManifest: func(m *artifact.Manifest) { m.Relay = &artifact.Relay{Cause: &notStarted} }},
		},
		{
			name: "a Run deleted in mid-run", verdict: "no verdict on the rest", gap: "Asked for and not collected: kubelet CPU, runtime CPU, runtime Heap.", atEnd: true,
			run: fake.Run{
				Nodes:        map[string]fake.Files{"a": together(heap, hostFacts())},
				EditManifest: func(m *artifact.Manifest) { asking("Kubelet Runtime", "CPU Heap")(m); m.Outcome = "Cancelled" },
				EditRecord:   func(r *artifact.Record) { r.Outcome, r.Nodes[0].Outcome = "Running", "Running" },
			},
		},
		{
			name: "a stop with every file there", verdict: "no verdict on the rest", gap: "The collection was stopped after 31 s, before its end.", atEnd: true,
			run: fake.Run{Nodes: map[string]fake.Files{"a": heap}, EditManifest: func(m *artifact.Manifest) { m.Outcome = "Cancelled" }},
		},
		{
			name: "a short CPU profile", verdict: "no verdict on the rest", gap: "The kubelet CPU profile was cut short: it covers 20 s of the 30 s that were asked for.", atEnd: true,
			run: fake.Run{Nodes: map[string]fake.Files{"a": idle(20)}},
		},
		{
			name: "dumps, a trace and a script", verdict: "no verdict on the rest", gap: "kubelet Stacks (2 of 3 dumps), kubelet Trace, script metrics.", atEnd: true,
			run: fake.Run{
				Nodes: map[string]fake.Files{"a": fake.Stacks(fake.Dump(1, 1, "select", fake.PLEG))},
				EditManifest: func(m *artifact.Manifest) {
					asking("Kubelet", "Stacks Trace OfALaterVersion")(m)
					m.Request.Scripts = []string{"metrics"}
				},
			},
		},
		{
			name: "a run.json from before the nodes were chosen", verdict: "No verdict", gap: "run.json names no nodes",
			run: fake.Run{EditRecord: func(r *artifact.Record) { r.Outcome = "Running" }},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := analyze(t, test.run.Write(t))
			expectSaid(t, report, []string{test.verdict, test.gap}, append([]string{"Nothing is missing"}, allIsWell...))
			expectInOrder(t, render(t, HTML, report), test.verdict, test.gap)
			expectInOrder(t, render(t, JSON, report), `"verdict": "NoVerdict"`, `"missing"`, test.gap)
			end := render(t, Findings, report)
			if expectInOrder(t, end, test.verdict); strings.Contains(end, test.gap) != test.atEnd {
				t.Errorf("a run ends with:\n%s", end)
			}
		})
	}
}

func TestAShortProfileGivesARateOverItsOwnLength(t *testing.T) {
	report := analyze(t, fake.Run{Nodes: map[string]fake.Files{"a": idle(5), "b": idle(30)}}.Write(t))
	expectInOrder(t, render(t, Text, report), "a      0.050", "b      0.050")
}

func TestWithNoManifestTheSpecSaysWhatWasAskedFor(t *testing.T) {
	dir := fake.Run{
		Nodes:      map[string]fake.Files{"a": idle(20)},
		EditRecord: func(r *artifact.Record) { r.Spec = []byte(`{"duration": "2m", "targets": ["Kubelet"]}`) },
	}.Write(t)
	must(t, os.Remove(filepath.Join(dir, "nodes/a/manifest.json")))
	expectSaid(t, analyze(t, dir), []string{"Asked for CPU, Heap, Goroutine of Kubelet, over 120 s.", "not collected: kubelet Heap, kubelet Goroutine.", "20 s of the 120 s"}, allIsWell)
}

func TestAManifestIsBelievedOverTheRecord(t *testing.T) {
	failing := func(reason string) fake.Run {
		return fake.Run{Nodes: map[string]fake.Files{"a": idle(30)}, EditRecord: func(r *artifact.Record) {
			r.Nodes[0].Outcome, r.Nodes[0].Errors = "Failed", []artifact.Problem{{Reason: reason}}
		}}
	}
	expectSaid(t, analyze(t, failing("PodNotStarted").Write(t)), []string{"Nothing stands out.", "Nothing is missing.", "a      Succeeded"}, []string{"PodNotStarted"})
	expectSaid(t, analyze(t, failing("UploadFailed").Write(t)), []string{"Nothing stands out.", "a: UploadFailed", "a      Partial"}, nil)

	ofAnotherRun := failing("PodNotStarted")
	ofAnotherRun.EditManifest = func(m *artifact.Manifest) { m.Run.Name = "another" }
	expectSaid(t, analyze(t, ofAnotherRun.Write(t)), []string{"a: PodNotStarted"}, allIsWell)
}

func TestOnlyAProvenWindowGivesAFinding(t *testing.T) {
	const (
		lock    = "k8s.io/kubernetes/pkg/kubelet/status.(*manager).SetPodStatus;sync.(*RWMutex).Lock"
		listing = "k8s.io/cri-client/pkg.(*remoteRuntimeService).ListPodSandbox;google.golang.org/grpc.(*ClientConn).Invoke"
	)
	scrape := []byte("kubelet_pleg_relist_duration_seconds_count 100\nkubelet_pleg_relist_duration_seconds_sum 1\n")
	noRelist := together(hostFacts(), fake.Files{"host/kubelet-metrics-before.txt": scrape, "host/kubelet-metrics-after.txt": scrape})
	dump := fake.Dump(1, 5, "sync.RWMutex.Lock", lock) + fake.Dump(10, 1, "select", listing)
	unmoved, long := fake.Stacks(dump, dump, dump), fake.Dump(1, 1, "sync.RWMutex.Lock, 3 minutes", lock)

	// taken gives the files that it names an interval, in seconds. The first release gave none.
	taken := func(seconds map[string][2]float64) func(*artifact.Manifest) {
		return func(m *artifact.Manifest) {
			at := func(s float64) time.Time { return m.Started.Add(time.Duration(s * float64(time.Second))) }
			m.Request.DurationSeconds, m.Request.Profiles = 12, []string{"Stacks"}
			for i, file := range m.Files {
				m.Files[i].Taken = artifact.Interval{}
				if s, ok := seconds[file.Path]; ok {
					m.Files[i].Taken = artifact.Interval{From: at(s[0]), To: at(s[1])}
				}
			}
		}
	}
	scrapes := func(before, after [2]float64) map[string][2]float64 {
		return map[string][2]float64{"host/kubelet-metrics-before.txt": before, "host/kubelet-metrics-after.txt": after}
	}
	logged := func(seconds ...int) fake.Files {
		var log []byte
		for i, s := range seconds {
			log = fmt.Appendf(log, "time=2026-03-02T12:00:%02d.000Z level=INFO msg=Collected file=kubelet-stacks-%d.txt\n", s, i+1)
		}
		return fake.Files{"runner.log": log}
	}
	const plegUnchecked, dumpsUnchecked = "PLEGStalled was not checked on a", "WaitingOnRuntime was not checked on a"
	for _, test := range []struct {
		name           string
		files          fake.Files
		taken          map[string][2]float64
		findings, said string
	}{
		{"scrapes apart", noRelist, scrapes([2]float64{0, 1}, [2]float64{12, 13}), "PLEGStalled", "no PLEG relist in 11 s"},
		{"scrapes together", noRelist, scrapes([2]float64{0, 0.1}, [2]float64{0.2, 0.3}), "", plegUnchecked},
		{"a slow first scrape", together(noRelist, idle(12)), scrapes([2]float64{0, 12}, [2]float64{12.1, 12.2}), "", plegUnchecked},
		{"first release: only host facts apart", noRelist, nil, "", plegUnchecked},
		{"first release: the kubelet's profile between the scrapes", together(noRelist, idle(12)), nil, "PLEGStalled", "no PLEG relist in 12 s"},
		{"first release: a profile that was cut short", together(noRelist, idle(3)), nil, "", plegUnchecked},

		{"dumps apart", unmoved, map[string][2]float64{"kubelet-stacks-1.txt": {0, 1}, "kubelet-stacks-3.txt": {12, 13}}, "WaitingOnRuntime StuckOnLock", "in all 3 dumps"},
		{"a slow first dump", unmoved, map[string][2]float64{"kubelet-stacks-1.txt": {0, 14}, "kubelet-stacks-3.txt": {14.2, 14.3}}, "", dumpsUnchecked},
		{"first release: dumps apart by the log", together(unmoved, noRelist, logged(1, 6, 12)), nil, "WaitingOnRuntime StuckOnLock PLEGStalled", "no PLEG relist in 11 s"},
		{"first release: a slow first dump", together(unmoved, logged(14, 14, 14)), nil, "", dumpsUnchecked},
		{"first release: no log", unmoved, nil, "", dumpsUnchecked},
		{"a wait that Go itself reports", fake.Stacks(long, long, long), nil, "StuckOnLock", "SetPodStatus, for up to 3 minutes."},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := analyze(t, fake.Run{Nodes: map[string]fake.Files{"a": test.files}, EditManifest: taken(test.taken)}.Write(t))
			var kinds []string
			for _, f := range report.Findings {
				kinds = append(kinds, string(f.Kind))
			}
			if got := strings.Join(kinds, " "); got != test.findings {
				t.Errorf("it found %q, want %q", got, test.findings)
			}
			expectSaid(t, report, []string{test.said}, allIsWell)
		})
	}
}

func TestATrendAndADiffSayWhatTheyDidNotSee(t *testing.T) {
	day := func(n int, nodes map[string]fake.Files) *bundle.Run {
		return open(t, fake.Run{Run: artifact.Run{Name: fmt.Sprint("day-", n), Created: fake.Noon.AddDate(0, 0, n)}, Nodes: nodes, EditManifest: asking("Kubelet", "CPU")}.Write(t))
	}
	follow := func(runs ...*bundle.Run) *diagnosis.Trend {
		trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", runs, diagnosis.Rules)
		must(t, err)
		return trend
	}
	alone := map[string]fake.Files{"a": idle(30)}
	three := []*bundle.Run{day(0, alone), day(1, alone), day(2, alone)}
	short := day(3, map[string]fake.Files{"a": idle(10), "b": hostFacts()})

	t.Run("enough runs", func(t *testing.T) {
		expectSaid(t, follow(append(three, day(3, alone))...), []string{"Nothing keeps growing."}, nil)
	})
	t.Run("too few runs", func(t *testing.T) {
		expectSaid(t, follow(three...), []string{"No verdict", "too few runs"}, allIsWell)
	})
	t.Run("a copy of a run", func(t *testing.T) {
		expectSaid(t, follow(append(three, day(2, alone))...), []string{"No verdict", "3 runs", "it is the same run as"}, allIsWell)
	})
	t.Run("a new node", func(t *testing.T) {
		trend := follow(append(three, day(3, map[string]fake.Files{"a": idle(30), "b": idle(30)}))...)
		expectSaid(t, trend, []string{"no verdict on the rest", "Growing was not checked on b"}, allIsWell)
	})
	t.Run("a run that fell short", func(t *testing.T) {
		expectSaid(t, follow(append(three, short)...), []string{"no verdict on the rest", "not collected: kubelet CPU", "10 s of the 30 s"}, allIsWell)
	})
	t.Run("a diff", func(t *testing.T) {
		diff, err := analysis.DiffRuns(t.Context(), three[0], short)
		must(t, err)
		expectSaid(t, diff, []string{"that could be compared. Something is missing.", "For day-3, kubelet CPU is from only 1 of 2 nodes.", "no change", "not collected: kubelet CPU", "10 s of the 30 s"}, nil)
	})
}

func TestWhatADesktopAddsIsNamedAndSkipped(t *testing.T) {
	for _, withRecord := range []bool{true, false} {
		root := t.TempDir()
		written := fake.Run{Nodes: map[string]fake.Files{"node-1": idle(30), "node-2": idle(30), "node-3": idle(30)}}.Write(t)
		dir := filepath.Join(root, "run")
		must(t, os.Rename(written, dir))
		for _, duplicate := range []string{"node-2 copy", "a-copy"} {
			must(t, os.CopyFS(filepath.Join(dir, "nodes", duplicate), os.DirFS(filepath.Join(dir, "nodes/node-2"))))
		}
		must(t, os.Rename(filepath.Join(dir, "nodes/node-3"), filepath.Join(dir, "nodes/the slow one")))
		for _, name := range []string{
			"__MACOSX/run/nodes/node-1/._manifest.json", "run/.DS_Store", "run/nodes/._node-1", "run/nodes/node-1/._kubelet-cpu.pprof",
			"run/nodes/New Folder/notes.txt", "run/nodes/untitled/.DS_Store",
		} {
			fake.WriteFile(t, filepath.Join(root, name), []byte("x"))
		}
		if !withRecord {
			must(t, os.Remove(filepath.Join(dir, "run.json")))
		}
		expectSaid(t, analyze(t, root), []string{
			"Nothing stands out.", "3 nodes", ".DS_Store", "nodes/._node-1", "__MACOSX", "nodes/node-1/._kubelet-cpu.pprof",
			"nodes/New Folder: FileForeign", "nodes/untitled: FileForeign", "nodes/a-copy: FileForeign", "nodes/node-2 copy: FileForeign: Skipped: it is a copy of the folder of node-2.",
			"node-3   Succeeded",
		}, nil)
	}
}
