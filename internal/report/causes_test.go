package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// flood is a cause as a rule would give it.
func flood(node string) diagnosis.Cause {
	return diagnosis.Cause{
		Kind: "Flood", Node: node, Explains: []diagnosis.FindingKind{diagnosis.CPUOutlier},
		Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Namespace: "shop", Name: "cart", Container: "app", Owner: "Deployment/cart"},
		Message: "shop/cart writes 14 MiB of log a second.", Remedy: "Lower its log level.",
		Evidence: []diagnosis.Evidence{
			{Says: "It wrote 140 MiB.", File: "nodes/" + node + "/census/pods.json"},
			{Says: "The others wrote 1 KiB.", File: "nodes/" + node + "/census/pods.json"},
			{Says: "The kubelet is busy.", File: "nodes/" + node + "/kubelet-cpu.pprof"},
		},
	}
}

// flooded is a report of five nodes. b and c are outliers, and a cause accounts for b.
func flooded(t *testing.T) *diagnosis.Report {
	busy := fake.KubeletCPU(fake.Values{fake.PLEG: 0.05, fake.Stats: 0.5})
	r := analyze(t, fake.Run{Nodes: map[string]fake.Files{"a": idle(30), "b": busy, "c": busy, "d": idle(30), "e": idle(30)}}.Write(t))
	r.Verdict, r.Causes, r.Notes, r.NotChecked = diagnosis.CauseFound, []diagnosis.Cause{flood("b")}, nil, nil
	for i, node := range r.Nodes {
		node.Versions.Kubelet = "v1.34.3"
		node.TopPods = []analysis.PodUsage{{Namespace: "shop", Name: "web-" + node.Name, Cores: 0.1 * float64(i+1), CPULimit: 1, MemoryBytes: int64(9-i) << 20}}
		node.TopProcesses = []analysis.ProcessUsage{{PID: 9 + i, Name: "nginx", State: "S", Cores: 0.1, Threads: int64(8 + i)}}
	}
	r.Nodes[1].TopPods = append(r.Nodes[1].TopPods, analysis.PodUsage{Namespace: "shop", Name: "cart", LogBytesPerSecond: 14 << 20})
	return r
}

func TestTheShortFormLeadsWithTheCause(t *testing.T) {
	short := render(t, Findings, flooded(t))
	const want = `Cause found: shop/cart on b.

1. Flood on b
   Culprit   pod shop/cart, container app, of Deployment/cart
   Problem   shop/cart writes 14 MiB of log a second.
   Evidence  - It wrote 140 MiB.
             - The others wrote 1 KiB.
               nodes/b/census/pods.json
             - The kubelet is busy.
               nodes/b/kubelet-cpu.pprof
   Remedy    Lower its log level.

OTHER FINDINGS
  1. kubelet on c uses`
	if !strings.HasPrefix(short, want) || strings.Contains(short, "kubelet on b") {
		t.Errorf("got:\n%s\nwant it to start with this, and to leave b's finding out:\n%s", short, want)
	}
}

func TestTheFullReportHasWhatTheShortFormLeavesOut(t *testing.T) {
	full := render(t, Text, flooded(t))
	if !strings.HasPrefix(full, "Cause found: shop/cart on b.\n") {
		t.Errorf("the verdict is not first:\n%s", full)
	}
	expectInOrder(t, full, "1. Flood on b", "OTHER FINDINGS", "kubelet on c", "FOLLOW FROM THE CAUSES", "kubelet on b", "VERSIONS", "a, b, c, d, e",
		"TOP PODS", "shop/cart", "14 MiB/s", "shop/web-e", "0.500 of 1.000", "shop/web-a", "TOP PROCESSES", "nginx")
}

func TestACauseOnManyNodesIsOneEntry(t *testing.T) {
	r := flooded(t)
	r.Causes[0].OtherNodes = []string{"c"}
	for i := range 198 {
		r.Causes[0].OtherNodes = append(r.Causes[0].OtherNodes, fmt.Sprint("w", i))
	}
	short := render(t, Findings, r)
	expectInOrder(t, short, "shop/cart on 200 nodes.", "1. Flood on b, and likewise on 199 other nodes: c, w0, w1, w2, w3 and 194 more\n")
	if strings.Contains(short, "FINDINGS") {
		t.Errorf("it lists findings that the cause accounts for:\n%s", short)
	}
}

func TestCausesFromAStatus(t *testing.T) {
	var out strings.Builder
	must(t, Causes(&out, nil))
	must(t, Causes(&out, []v1alpha2.Cause{flood("b").Brief(), {Kind: "Hang", Node: "c", Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPlugin, Name: "x\n\x1b[2J", PID: 7}}}))
	const want = `2 causes found. The first is shop/cart on b.

1. Flood on b
   Culprit   pod shop/cart, container app, of Deployment/cart
   Problem   shop/cart writes 14 MiB of log a second.
   Remedy    Lower its log level.

2. Hang on c
   Culprit   plugin x\n\x1b[2J, PID 7
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}

func TestAHealthyShortFormFitsFiveLines(t *testing.T) {
	nearlyIdle := fake.KubeletCPU(fake.Values{fake.PLEG: 0.01})
	r := analyze(t, fake.Run{Nodes: map[string]fake.Files{"a": nearlyIdle, "b": nearlyIdle}}.Write(t))
	r.Checked, r.NotChecked = []diagnosis.FindingKind{"A", "B"}, nil
	lacking := func(node, why string, rules ...string) {
		for _, rule := range rules {
			r.NotChecked = append(r.NotChecked, diagnosis.Unchecked{Rule: diagnosis.FindingKind(rule), Node: node, Why: why, Lacking: true})
		}
	}
	for _, node := range []string{"a", "b"} {
		lacking(node, "it lacks a census", "C", "D", "E")
		lacking(node, "it lacks dumps", "F")
		lacking(node, "it lacks metrics", "G")
	}
	lacking("b", "it lacks logs", "H")
	const want = `Nothing stands out. Pods and processes were not checked: the run has no census of them.
Checked 2 nodes by 2 rules: kubelet.
Not checked: 3 rules (it lacks a census), F (it lacks dumps), and 1 for other reasons.
Not checked on b: H (it lacks logs).
`
	if got := render(t, Findings, r); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	r.Notes = append(r.Notes, "One.", "Two.", "Three.")
	if got := render(t, Findings, r); got != want+"Note: One. The full report has 2 more notes.\n" {
		t.Errorf("with notes:\n%s", got)
	}
	expectInOrder(t, render(t, Text, r), "Checked: A, B", "Not checked on a, b, as it lacks a census: C, D, E", "as it lacks metrics: G", "Note: Three.")
}

func TestAVerdictNamesTheNodesWithNoCensus(t *testing.T) {
	r := flooded(t)
	r.Verdict, r.Causes = diagnosis.SymptomsOnly, nil
	expectInOrder(t, render(t, Findings, r), "Symptoms only: 2 findings on b, c, and no cause was found.\n")
	r.Nodes[2].TopPods, r.Nodes[2].TopProcesses = nil, nil
	expectInOrder(t, render(t, Findings, r), "no cause was found. Pods and processes were not checked on c")
}

func TestTheTopPodsOfALargeFleetIncludeTheLeaderOfEachResource(t *testing.T) {
	r := &diagnosis.Report{}
	for i := range 5000 {
		r.Nodes = append(r.Nodes, &analysis.Node{Name: fmt.Sprint("n", i), TopPods: []analysis.PodUsage{{Name: fmt.Sprint("cpu-", i), Cores: float64(i % 4000)}}})
	}
	r.Nodes[7].TopPods = append(r.Nodes[7].TopPods, analysis.PodUsage{Name: "crashing", Restarts: 3})
	table := usageTables(r, 3)[0]
	var names []string
	for _, row := range table.Rows {
		names = append(names, row.Cells[1].Text)
	}
	if got := fmt.Sprint(table.Columns, names, table.More); got != "[node pod cores restarts] [cpu-3999 cpu-3998 crashing] 4998" {
		t.Errorf("got %s", got)
	}
}

func TestAPageLinksEachCauseToItsEvidence(t *testing.T) {
	r := flooded(t)
	r.Causes = append(r.Causes, flood("a"))
	page := render(t, HTML, r)
	file := func(name string) string { return `href="` + fileIn(r.Dir, name).URL + `"` }
	expectInOrder(t, page, "2 causes found", `id="causes"`,
		"It wrote 140 MiB.", file("nodes/b/census/pods.json"), `href="#pods-0"`, "The kubelet is busy.", `href="#outlier-0"`,
		"It wrote 140 MiB.", file("nodes/a/census/pods.json"), file("nodes/a/kubelet-cpu.pprof"),
		`id="explained"`, "kubelet on b", "Other findings", "kubelet on c", `id="pods-0"`, "shop/cart", `id="versions"`, "v1.34.3", `id="outlier-0"`)
	// The page has neither that pod on a, nor a's own flame graph.
	if ofA := page[strings.Index(page, "</span> on a"):strings.Index(page, `id="explained"`)]; strings.Contains(ofA, `href="#`) {
		t.Errorf("a's cause links to a part of the page:\n%s", ofA)
	}
	r.Causes = []diagnosis.Cause{flood("b")}
	r.Causes[0].Evidence = []diagnosis.Evidence{{Says: "It has 8,000 mounts.", File: "nodes/b/census/tables.json"}}
	expectInOrder(t, render(t, HTML, r), "8,000 mounts", `href="#pods-0">Show the pod`)
	if got := fileIn("/runs/a b", "nodes/x#1/?.json").URL; !strings.HasSuffix(got, "/runs/a%20b/nodes/x%231/%3F.json") {
		t.Errorf("the link is %s", got)
	}
}

// spiky is four runs of three nodes. In the second, b's kubelet is 68 times as busy as otherwise.
func spiky(t *testing.T) (runs []*bundle.Run) {
	quiet := fake.KubeletCPU(fake.Values{fake.PLEG: 0.01})
	for day := range 4 {
		nodes := map[string]fake.Files{"a": quiet, "b": quiet, "c": quiet}
		if day == 1 {
			nodes["b"] = fake.KubeletCPU(fake.Values{fake.PLEG: 0.01, fake.Stats: 0.67})
		}
		runs = append(runs, open(t, fake.Run{Run: artifact.Run{Name: fmt.Sprint("day-", day), Created: fake.Noon.AddDate(0, 0, day)}, Nodes: nodes}.Write(t)))
	}
	return runs
}

func TestATrendShowsEachRun(t *testing.T) {
	trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", spiky(t), diagnosis.Rules)
	must(t, err)
	expectSaid(t, trend, []string{
		"Symptoms only: 2 findings on b", "not checked in 4 runs", "68 times the median of the 3 other runs", "68 times the median of the 2 other nodes", "Seen in the run day-1.",
		"day-0   Healthy\n", "day-1   SymptomsOnly   CPUOutlier on b\n", "day-3   Healthy\n",
	}, []string{"Nothing keeps growing"})
	expectInOrder(t, render(t, HTML, trend), "Symptoms only", `id="runs"`, "day-1", "CPUOutlier", "day-2")
	expectInOrder(t, render(t, JSON, trend), `"verdict": "SymptomsOnly"`, `"byRun"`, `"run": "day-1"`, `"kind": "CPUOutlier"`, `"run": "day-2"`, `"kind": "Spike"`)

	trend.ByRun[2].Causes, trend.Causes = []diagnosis.Cause{flood("b")}, []diagnosis.RecurringCause{{Cause: flood("b"), LastRun: "day-2", Runs: 1}}
	expectInOrder(t, render(t, Text, trend), "Cause found: shop/cart on b. Runs with a cause: 1 of 4.", "1. Flood on b, in the run day-2", "Remedy", "Flood (shop/cart) on b")
	if shown := runsToShow(trend.ByRun, 3); shown.More != 1 || shown.Items[0].Run != "day-1" || shown.Items[2].Run != "day-3" {
		t.Errorf("of too many runs it shows %+v", shown)
	}
}

func TestATrendDoesNotSpeakForARuleThatWasIgnored(t *testing.T) {
	rules, err := diagnosis.Without(diagnosis.Rules, []string{"Growing", "Spike", "CPUOutlier"})
	must(t, err)
	trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", spiky(t), rules)
	must(t, err)
	expectSaid(t, trend, []string{"No run has a cause or a finding."}, []string{"Nothing keeps growing", "CPUOutlier", "Spike"})
}

func TestAnIdleDaemonGetsNoTable(t *testing.T) {
	nodes := map[string]fake.Files{}
	for i := range 5 {
		nodes[fmt.Sprint(i)] = fake.KubeletCPU(fake.Values{fake.PLEG: 0.02})
	}
	expectSaid(t, analyze(t, fake.Run{Nodes: nodes}.Write(t)), []string{"from 300 samples: close to idle"}, []string{"BY SUBSYSTEM"})
}

func TestADiffPrintsOnlyWhatSamplingDoesNotExplain(t *testing.T) {
	runOf := func(values fake.Values) *bundle.Run {
		return open(t, fake.Run{Nodes: map[string]fake.Files{"a": fake.KubeletCPU(values)}}.Write(t))
	}
	from := func(values fake.Values) string {
		diff, err := analysis.DiffRuns(t.Context(), runOf(fake.Values{fake.PLEG: 0.2, fake.Stats: 0.2}), runOf(values))
		must(t, err)
		return render(t, Text, diff)
	}
	noise := from(fake.Values{fake.PLEG: 0.21, fake.Stats: 0.2})
	if !strings.HasPrefix(noise, "No difference that matters in 1 profile.\n") || !strings.HasSuffix(noise, "within sampling noise\n") {
		t.Errorf("it has rows of noise:\n%s", noise)
	}
	if one := from(fake.Values{fake.PLEG: 0.21, fake.Stats: 0.6}); !strings.Contains(one, "container stats") || strings.Contains(one, "PLEG") {
		t.Errorf("want a row for the stats, and none for the PLEG:\n%s", one)
	}
	// The totals are alike, but the work has moved.
	expectInOrder(t, from(fake.Values{fake.PLEG: 0.39, fake.Stats: 0.02}), "kubelet CPU (divided differently).", "within sampling noise", "+0.190 cores", "PLEG", "-0.180 cores")
}
