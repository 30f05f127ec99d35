package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// hostile has markup, terminal escapes and a reversal of direction. It can be a file's name.
const hostile = "<img src=x onerror=alert(1)>\"'\x1b[2J\u009b31m\u202e"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *bundle.Run {
	t.Helper()
	run, err := bundle.Open(dir)
	must(t, err)
	return run
}

func analyze(t testing.TB, dir string) *diagnosis.Report {
	t.Helper()
	report, err := diagnosis.Diagnose(t.Context(), open(t, dir), diagnosis.Rules)
	must(t, err)
	return report
}

func render[R Result](t testing.TB, write func(io.Writer, R) error, result R) string {
	t.Helper()
	var out strings.Builder
	must(t, write(&out, result))
	return out.String()
}

// hostileRun has hostile in every place that a run's files can put text. Its heap grows with day.
func hostileRun(day int) fake.Run {
	function := "example.com/" + hostile + "</script><script>alert(2)</script>\nFORGED.F"
	dump := fake.Dump(1, 5, "select\x1b[2J<img>", "example.com/x."+hostile+";sync.(*Mutex).Lock")
	sick := fake.Stacks(dump, dump, dump)
	sick["kubelet-cpu.pprof"] = fake.CPU(30, fake.Values{fake.PLEG: 0.05, fake.Stats + ";" + function: 0.5})
	sick["kubelet-heap.pprof"] = fake.Heap(fake.Values{function: float64(20 + 20*day)})
	sick["node-cpu.pprof"] = fake.NodeCPU(30, fake.Values{hostile + "@" + hostile + ":" + hostile + ";" + function: 2})
	sick["scripts/mine/stdout"] = []byte("first\n</pre>" + hostile + "\xff\n")
	healthy := fake.KubeletCPU(fake.Values{fake.PLEG: 0.05})
	healthy["node-cpu.pprof"] = fake.NodeCPU(30, fake.Values{"kubelet;" + fake.PLEG: 0.05})
	problems := []artifact.Problem{{Reason: hostile, Message: hostile + "\nFORGED"}}
	return fake.Run{
		Run:    artifact.Run{Name: hostile, Schedule: hostile, Created: fake.Noon.AddDate(0, 0, day)},
		Nodes:  map[string]fake.Files{hostile: sick, "n1": healthy, "n2": healthy},
		Errors: map[string][]artifact.Problem{hostile: problems},
		Absent: []artifact.NodeRecord{{Name: "x" + hostile, Outcome: hostile, Errors: problems}},
	}
}

func hostileResults(t *testing.T) (*diagnosis.Report, *analysis.Diff, *diagnosis.Trend) {
	var runs []*bundle.Run
	for day := range 7 {
		runs = append(runs, open(t, hostileRun(day).Write(t)))
	}
	diff, err := analysis.DiffNodes(t.Context(), runs[0], hostile)
	must(t, err)
	trend, err := diagnosis.DiagnoseTrend(t.Context(), hostile, runs, diagnosis.Rules)
	must(t, err)
	report := analyze(t, runs[0].Dir)

	const line = hostile + "\nFORGED"
	cause := diagnosis.Cause{
		Kind: line, Node: hostile, OtherNodes: []string{line}, Message: line, Remedy: line,
		Culprit:  v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Namespace: line, Name: line, Container: line, Owner: line},
		Evidence: []diagnosis.Evidence{{Says: line, File: "javascript:" + line}},
	}
	report.Causes, trend.ByRun[0].Causes, trend.Causes = []diagnosis.Cause{cause}, []diagnosis.Cause{cause}, []diagnosis.RecurringCause{{Cause: cause, LastRun: line, Runs: 1}}
	node := report.Nodes[0]
	node.Versions = artifact.Versions{Kubelet: line, Runtime: line, Kernel: line, Runner: line}
	node.TopPods = []analysis.PodUsage{{Namespace: line, Name: line, Owner: line, Cores: 1}}
	node.TopProcesses = []analysis.ProcessUsage{{Name: line, State: line, Owner: line, Cores: 1}}
	return report, diff, trend
}

func expectInert[R Result](t *testing.T, result R) {
	text, page, encoded := render(t, Text, result), render(t, HTML, result), render(t, JSON, result)
	for format, out := range map[string]string{"text": text, "html": page, "json": encoded} {
		if at := strings.IndexFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); at >= 0 {
			t.Errorf("%T as %s has a control character: %q", result, format, out[max(at-60, 0):at+3])
		}
		if strings.Contains(out, "\nFORGED") {
			t.Errorf("%T as %s has a forged line", result, format)
		}
	}
	if want := `<img src=x onerror=alert(1)>"'\x1b[2J\u009b31m\u202e`; !strings.Contains(text, want) {
		t.Errorf("%T as text lacks %s:\n%s", result, want, text)
	}
	if strings.Contains(page, "<img") || strings.Count(page, "<script") != 2 || !strings.Contains(page, "&lt;img src=x") || strings.Contains(page, "ZgotmplZ") || strings.Contains(page, `="javascript:`) {
		t.Errorf("%T as HTML has markup from the run, or lost its text", result)
	}
	if !json.Valid([]byte(encoded)) {
		t.Errorf("%T is not valid JSON", result)
	}
}

func TestTextFromARunStaysText(t *testing.T) {
	report, diff, trend := hostileResults(t)
	expectInert(t, report)
	expectInert(t, diff)
	expectInert(t, trend)
	if short := render(t, Findings, report); strings.Contains(short, "\nFORGED") || strings.ContainsFunc(short, hidden) {
		t.Errorf("the short form has a forged line or a control character: %q", short)
	}

	var decoded struct{ Findings []struct{ Node string } }
	must(t, json.Unmarshal([]byte(render(t, JSON, report)), &decoded))
	if len(decoded.Findings) != 2 || decoded.Findings[0].Node != hostile {
		t.Errorf("JSON has the findings %+v, want two with the node's exact name", decoded.Findings)
	}
}

func TestYAMLEscapesWhatDoesNotShow(t *testing.T) {
	want := []string{"plain", "yes", "a\u202eb", "it's: \u200b", "two\n\u2066lines\n", "tab\tand\nline", "\U000e0041", `\u202e`, hostile}
	var out bytes.Buffer
	must(t, YAML(&out, want))
	if bytes.ContainsFunc(out.Bytes(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		t.Errorf("it has a control character: %q", &out)
	}
	var got []string
	must(t, yaml.Unmarshal(out.Bytes(), &got))
	if !slices.Equal(got, want) {
		t.Errorf("it reads back as %q, want %q", got, want)
	}
}

func expectInOrder(t *testing.T, out string, parts ...string) {
	t.Helper()
	rest := out
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is not where it belongs in:\n%.5000s", part, out)
		}
	}
}

func TestAHealthyFleet(t *testing.T) {
	healthy := fake.KubeletCPU(fake.Values{fake.PLEG: 0.06, fake.Stats: 0.02})
	report := analyze(t, fake.Run{Nodes: map[string]fake.Files{"a": healthy, "b": healthy}}.Write(t))
	expectInOrder(t, render(t, Text, report), "Nothing stands out.", "Run sample: 2 nodes", "Asked for CPU of Kubelet, over 30 s.", "Nothing is missing.",
		"a      0.080", "0.060 cores   75%   PLEG", "0.020 cores   25%   container stats")
	expectInOrder(t, render(t, HTML, report), `class="verdict healthy">Nothing stands out.`, `id="nodes"`, "Nothing is missing.", `id="subsystems"`, "75.0%", `id="flames"`)
	expectInOrder(t, render(t, JSON, report), `"verdict": "Healthy"`, `"findings": []`, `"missing": []`, `"notChecked"`, "it lacks the census of pods")
	for _, u := range report.NotChecked {
		if !u.Lacking {
			t.Errorf("%s was inconclusive on %s: %s", u.Rule, u.Node, u.Why)
		}
	}
}

func TestARunThatLeftNoFiles(t *testing.T) {
	failed := artifact.NodeRecord{Name: "a", Outcome: "Failed", Errors: []artifact.Problem{{Reason: "NodeNotReady", Message: "It is down."}}}
	report := analyze(t, fake.Run{Absent: []artifact.NodeRecord{failed}}.Write(t))
	trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", []*bundle.Run{open(t, report.Dir)}, diagnosis.Rules)
	must(t, err)
	expectInOrder(t, render(t, Text, trend), "No verdict", "It is down.")
	expectInOrder(t, render(t, HTML, trend), `class="verdict unknown">No verdict`, "It is down.")
	expectInOrder(t, render(t, Text, report), "No verdict", "nothing to judge by for 1 of 1 node", "a: NodeNotReady: It is down.")
	expectInOrder(t, render(t, HTML, report), `class="verdict unknown">No verdict`, "nothing to judge by", "It is down.", "no CPU profile")
}

func TestALongListShowsEveryReason(t *testing.T) {
	report := &diagnosis.Report{}
	for i := range 100 {
		report.Missing = append(report.Missing, bundle.Gap{Node: fmt.Sprint(i), Reason: "ProfilingDisabled"})
	}
	report.Missing = append(report.Missing, bundle.Gap{Node: "last", Reason: "DiskFull"})
	expectInOrder(t, render(t, Text, report), "last: DiskFull", "and 81 more")
}

func TestAPageStaysSmallWhateverTheStacks(t *testing.T) {
	values := fake.Values{}
	for i := range 30_000 {
		values[fmt.Sprintf("main.main;main.f%d;main.g%d%s", i%300, i, strings.Repeat("x", 300))] = 0.01 + float64(i)*1e-6
	}
	report := analyze(t, fake.Run{Nodes: map[string]fake.Files{"a": fake.KubeletCPU(values)}}.Write(t))
	if size := len(render(t, HTML, report)); size > 1<<20 {
		t.Errorf("one graph takes %d bytes", size)
	}
	if flame := report.Profiles[0].Flame; flame.Value != report.Profiles[0].Value || len(flame.Children[0].Children) != 300 {
		t.Errorf("pruning lost from the total %g, or lost heavy frames", flame.Value)
	}
}

func TestPprofHandler(t *testing.T) {
	run := open(t, fake.Run{Nodes: map[string]fake.Files{"a": fake.KubeletCPU(fake.Values{fake.PLEG: 0.1})}}.Write(t))
	merged, _, err := analysis.Merge(t.Context(), run, analysis.Source{Daemon: artifact.Kubelet, Kind: analysis.CPU})
	must(t, err)
	handler, err := PprofHandler(merged)
	must(t, err)
	for url, want := range map[string]int{
		"http://127.0.0.1:8080/flamegraph": http.StatusOK, "http://localhost/top": http.StatusOK, "http://[::1]:80/top": http.StatusOK,
		"http://example.com:8080/top": http.StatusForbidden,
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, url, nil))
		if shown := strings.Contains(response.Body.String(), "GenericPLEG"); response.Code != want || shown != (want == http.StatusOK) {
			t.Errorf("%s: %d, with the profile: %t; want %d", url, response.Code, shown, want)
		}
	}
}
