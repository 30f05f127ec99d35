package report

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// These tests start from a real diagnosis, so the words come from the rules and not from the test.

const (
	podsFile      = "census/pods.json"
	processesFile = "census/processes.json"
)

// diagnosed is a run of one node with these files, as diagnose asks for it.
func diagnosed(files fake.Files, warnings ...artifact.Problem) fake.Run {
	return fake.Run{Nodes: map[string]fake.Files{"a": files}, EditManifest: func(m *artifact.Manifest) {
		asking("Kubelet Runtime", "CPU Census Goroutine Heap Stacks")(m)
		m.Request.DurationSeconds, m.Warnings = 10, warnings
	}}
}

func without(files fake.Files, prefix string) fake.Files {
	rest := maps.Clone(files)
	maps.DeleteFunc(rest, func(name string, _ []byte) bool { return strings.HasPrefix(name, prefix) })
	return rest
}

func expectAtMostLines(t *testing.T, text string, most int) {
	t.Helper()
	if lines := strings.Count(text, "\n"); lines > most {
		t.Errorf("it has %d lines, want at most %d:\n%s", lines, most, text)
	}
}

func TestARealCauseIsToldOnceAndLinked(t *testing.T) {
	r := analyze(t, fake.Real(t, fake.Flooded))
	short := render(t, Findings, r)
	expectInOrder(t, short, "Cause found: shop/cart-", "1. LogFlood on node-2", "of Deployment/cart", "nodes/node-2/"+podsFile, "kubectl -n shop logs")
	if strings.Contains(short, "FINDINGS") {
		t.Errorf("it lists the symptom beside its cause:\n%s", short)
	}
	page := render(t, HTML, r)
	expectInOrder(t, page, `id="causes"`, `href="#pods-0"`, `href="#outlier-0"`, `id="pods-0"`, "shop/cart-", `id="processes"`, "containerd://1.6", `id="outlier-0"`)
	if strings.Contains(page, "node-observability-reader") {
		t.Error("the plugin's own pod is among the top pods")
	}
}

func TestARealHealthyNodeTakesFewLines(t *testing.T) {
	files := fake.FilesOf(t, fake.Flooded, "node-3")
	short := render(t, Findings, analyze(t, diagnosed(files).Write(t)))
	expectInOrder(t, short, "Nothing stands out.\nChecked 1 node by", "kubelet, containerd, pods, processes, kernel tables, file systems, logs.\n")
	expectAtMostLines(t, short, healthyLines)

	off := artifact.Problem{Reason: "ProfilingDisabled", Daemon: artifact.Containerd, Message: "Turn it on."}
	short = render(t, Findings, analyze(t, diagnosed(without(files, "containerd-"), off).Write(t)))
	expectInOrder(t, short, "no verdict on the rest", "Checked 1 node by", "Evidence is missing: ProfilingDisabled (a).\n")
}

func TestTheShortFormSaysWhatIsWrongWithACensus(t *testing.T) {
	files := fake.FilesOf(t, fake.Flooded, "node-2")
	cut, newer := maps.Clone(files), maps.Clone(files)
	cut[processesFile] = files[processesFile][:500]
	for name, content := range files {
		if strings.HasPrefix(name, "census/") {
			newer[name] = bytes.Replace(content, []byte(`"formatVersion":1`), []byte(`"formatVersion":2`), 1)
		}
	}
	for name, test := range map[string]struct {
		files fake.Files
		want  []string
	}{
		"cut short": {cut, []string{"Cause found: shop/cart-", "it lacks the census of processes", "MISSING", processesFile + ": FileUnreadable", "cut short"}},
		"newer":     {newer, []string{"Pods and processes were not checked", "MISSING", podsFile + " and 6 more: FileUnreadable", "format 2", "upgrade"}},
		"absent":    {without(files, "census/"), []string{"Pods and processes were not checked", "MISSING", "The census lacks " + podsFile}},
	} {
		t.Run(name, func(t *testing.T) {
			expectInOrder(t, render(t, Findings, analyze(t, diagnosed(test.files).Write(t))), test.want...)
		})
	}
}

func TestNamesInACensusStayText(t *testing.T) {
	files, quoted := fake.FilesOf(t, fake.Flooded, "node-2"), fake.JSON(hostile+"\nFORGED")
	for name, content := range files {
		if strings.HasPrefix(name, "census/") {
			for _, word := range []string{`"shop"`, `"app"`, `"sh"`, `"Deployment/cart"`} {
				content = bytes.ReplaceAll(content, []byte(word), quoted)
			}
			files[name] = content
		}
	}
	r := analyze(t, diagnosed(files).Write(t))
	if len(r.Causes) != 1 || !strings.Contains(r.Causes[0].Remedy, "FORGED") {
		t.Fatalf("the causes are %+v, want one whose remedy has the name", r.Causes)
	}
	expectInert(t, r)
}

func TestWhatHangsIsAmongTheTopThoughItUsesNothing(t *testing.T) {
	files := fake.FilesOf(t, fake.Flooded, "node-3")
	var processes census.Processes
	var pods census.Pods
	must(t, census.Read(files[processesFile], &processes))
	must(t, census.Read(files[podsFile], &pods))
	processes.Processes = append(processes.Processes,
		census.Process{PID: 90001, Name: "host-local", State: "S", Role: census.RoleTool, AgeSeconds: 41, WaitsIn: "do_flock"},
		census.Process{PID: 90002, Name: "paused", State: "T", StateHeld: true},
		census.Process{PID: 90003, Name: "sleeper", State: "S", StateHeld: true})
	pods.Pods = append(pods.Pods, census.Pod{UID: "1", Namespace: "shop", Name: "ice", Usage: census.Usage{Frozen: true}})
	files[processesFile], files[podsFile] = fake.JSON(processes), fake.JSON(pods)
	_, tables, _ := strings.Cut(render(t, HTML, analyze(t, diagnosed(files).Write(t))), `<section id="pods">`)
	expectInOrder(t, tables, "shop/ice", ">frozen<", "host-local", "do_flock")
	if !strings.Contains(tables, ">paused<") || strings.Contains(tables, "sleeper") {
		t.Errorf("want the stopped process, and not the one that only sleeps:\n%.5000s", tables)
	}
}

func TestADiffOfRealNodesStartsWithWhatDiffers(t *testing.T) {
	run := open(t, fake.Real(t, fake.Flooded))
	diff, err := analysis.DiffNodes(t.Context(), run, "node-2")
	must(t, err)
	expectInOrder(t, render(t, Text, diff), "Differences in 1 of 6 profiles: containerd CPU (+0.218 cores).\n", "container logs", "KUBELET CPU")
	expectInOrder(t, render(t, HTML, diff), "Differences in 1 of 6 profiles", `id="flames"`)

	diff, err = analysis.DiffNodes(t.Context(), run.Filter(func(node string) bool { return node != "node-2" }), "node-3")
	must(t, err)
	if text := render(t, Text, diff); strings.Contains(text, "FUNCTION") {
		t.Errorf("two healthy nodes get a table of functions:\n%s", text)
	}
}

func TestATrendPutsASpikeUnderItsCause(t *testing.T) {
	sick, well := fake.FilesOf(t, fake.Flooded, "node-2"), fake.FilesOf(t, fake.Flooded, "node-3")
	var runs []*bundle.Run
	for day, files := range []fake.Files{well, sick, well, well} {
		run := diagnosed(files)
		run.Run = artifact.Run{Name: "day-" + string(rune('0'+day)), Created: fake.Noon.AddDate(0, 0, day)}
		runs = append(runs, open(t, run.Write(t)))
	}
	trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", runs, diagnosis.Rules)
	must(t, err)
	expectSaid(t, trend, []string{"Runs with a cause: 1 of 4.", "LogFlood on a, in the run day-1", explainedHeading, "in the run day-1", "day-1   CauseFound"},
		[]string{"FINDINGS OVER TIME", "Other findings"})
}
