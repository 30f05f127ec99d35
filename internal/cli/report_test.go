package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// nightly writes five daily runs up to now, in which b's heap grows and its kubelet is
// busy. It returns their root, and their folders with the oldest first.
func nightly(t *testing.T) (root string, dirs []string) {
	root = t.TempDir()
	for day := range 5 {
		node := func(cores, heap float64) fake.Files {
			return fake.Files{
				"kubelet-cpu.pprof":    fake.CPU(30, fake.Values{fake.PLEG: 0.05, fake.Stats: cores}),
				"kubelet-heap.pprof":   fake.Heap(fake.Values{fake.Stats: heap}),
				"containerd-cpu.pprof": fake.CPU(30, fake.Values{"main.serve": 0.01}),
			}
		}
		dirs = append(dirs, fake.Run{
			Run:   artifact.Run{Name: "nightly-" + string(rune('0'+day)), Schedule: "nightly", Created: time.Now().Add(time.Duration(day-4) * 24 * time.Hour)},
			Nodes: map[string]fake.Files{"a": node(0, 10), "b": node(0.3+0.01*float64(day), float64(10+20*day)), "c": node(0, 10)},
		}.WriteIn(t, root))
	}
	return root, dirs
}

func TestFailOnAndIgnore(t *testing.T) {
	root, dirs := nightly(t)
	for flags, want := range map[string]int{
		"":                                      0,
		"--fail-on cause":                       0,
		"--fail-on FINDING":                     3,
		"--fail-on finding -o json":             3,
		"--fail-on finding --node a,c":          0,
		"--fail-on finding --ignore cpuoutlier": 0,
		"--fail-on finding --ignore Restarted":  3,
	} {
		start(t.Context(), append([]string{"report", dirs[0]}, strings.Fields(flags)...)...).exits(t, want)
	}
	start(t.Context(), "report", root, "--schedule", "nightly", "--fail-on", "finding").exits(t, 3)
	// What is left is the finding that each run has by itself.
	start(t.Context(), "report", root, "--schedule", "nightly", "--fail-on", "finding", "--ignore", "Growing,Spike").exits(t, 3)
	start(t.Context(), "report", root, "--schedule", "nightly", "--fail-on", "cause").exits(t, 0)
	if offered := start(t.Context(), "__complete", "diagnose", "--ignore", "").exits(t, 0); !strings.Contains(offered, "CPUOutlier\n") {
		t.Errorf("--ignore is completed with %q", offered)
	}
}

func TestARealCauseDecidesTheExitCodeAndGetsTheUsersFlags(t *testing.T) {
	dir := fake.Real(t, fake.Flooded)
	for _, test := range []struct {
		flags, want string
		code        int
	}{
		{"", "Cause found: shop/cart-", 0},
		{"--fail-on cause --context prod", "kubectl --context=prod -n shop logs cart-", 3},
		{"--fail-on finding -o json", `"verdict": "CauseFound"`, 3},
		{"--fail-on cause --node node-1,node-3", "Nothing stands out.", 0},
		{"--fail-on cause --ignore LogFlood", "Symptoms only: 1 finding on node-2", 0},
	} {
		if got := start(t.Context(), append([]string{"report", dir}, strings.Fields(test.flags)...)...).exits(t, test.code); !strings.Contains(got, test.want) {
			t.Errorf("%q printed, without %q:\n%.2000s", test.flags, test.want, got)
		}
	}
}

func TestTheVerbsThatReadAFolder(t *testing.T) {
	root, dirs := nightly(t)
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"report", dirs[0]}, "1. kubelet on b uses 0.350 cores, 7 times the median"},
		{[]string{"report", root, "--latest"}, "Run nightly-4"},
		{[]string{"report", root, "--latest", "--schedule", "nightly"}, "Run nightly-4"},
		{[]string{"report", dirs[0], "--node", "node/A, c"}, "Nothing stands out."},
		{[]string{"report", dirs[0], "-o", "JSON"}, `"node": "b"`},
		{[]string{"report", dirs[0], "-o", "yaml"}, "kind: CPUOutlier"},
		{[]string{"report", dirs[0], "-o", "html"}, "<!doctype html>"},
		{[]string{"report", root, "--schedule", "nightly", "--since", "7d"}, "heap profile on b keeps growing"},
		{[]string{"report", root, "--schedule", "nightly", "--since", "36h"}, "too few runs"},
		{[]string{"report", root, "--schedule", "nightly", "--node", "a,gone"}, "Nothing keeps growing."},
		{[]string{"report", root, "--schedule", "nightly", "-o", "html"}, "<polyline"},
		{[]string{"diff", dirs[0], "--node", "b"}, "KUBELET CPU: 0.050 cores → 0.350 cores per node, +0.300 cores"},
		{[]string{"diff", dirs[0], dirs[3], "--node", "b"}, "KUBELET HEAP: 10 MiB → 70 MiB per node, +60 MiB"},
		{[]string{"diff", dirs[0], dirs[3], "-o", "html"}, `"compared":true`},
	} {
		if got := start(t.Context(), test.args...).exits(t, 0); !strings.Contains(got, test.want) {
			t.Errorf("%q printed, without %q:\n%.2000s", test.args, test.want, got)
		}
	}
}

func TestTheVerbsThatReadAFolderSayWhatIsWrong(t *testing.T) {
	root, dirs := nightly(t)
	for want, args := range map[string][]string{
		"name a Run or a downloaded folder":                {"report"},
		"./absent is not a file or a folder, and there is": {"report", "./absent"},
		"holds 5 runs":                            {"report", root},
		"add --schedule":                          {"report", root, "--since", "7d"},
		"no run of the Schedule weekly":           {"report", root, "--schedule", "weekly"},
		"none of the 5 runs":                      {"report", root, "--schedule", "nightly", "--node", "z"},
		`no files from the node "z"; it has a, b`: {"report", dirs[0], "--node", "z"},
		"for a file, add > FILE":                  {"report", dirs[0], "-o", "report.html"},
		"name two runs, or one run and --node":    {"diff", dirs[0]},
		"is not one of the pprof profiles":        {"merge", dirs[0], "--profile", "Trace"},
		"is not kubelet, runtime":                 {"pprof", dirs[0], "--target", "docker"},
		"has no kubelet mutex profile":            {"merge", dirs[0], "--profile", "mutex"},
	} {
		start(t.Context(), args...).exits(t, 1, want)
	}
}

func TestMerge(t *testing.T) {
	_, dirs := nightly(t)
	t.Chdir(t.TempDir())
	nodesIn := func(printed string) map[string]bool {
		data, err := os.ReadFile(strings.TrimSpace(printed))
		must(t, err)
		merged, err := profile.ParseData(data)
		must(t, err)
		nodes := map[string]bool{}
		for _, sample := range merged.Sample {
			nodes[sample.Label["node"][0]] = true
		}
		return nodes
	}
	if printed := start(t.Context(), "merge", dirs[0], "--target", "Runtime").exits(t, 0); printed != "merged-containerd-cpu.pprof\n" || len(nodesIn(printed)) != 3 {
		t.Errorf("it wrote %q, want containerd's CPU on 3 nodes", printed)
	}
	for _, folder := range []string{"new/", "new"} {
		if printed := start(t.Context(), "merge", dirs[0], "-o", folder).exits(t, 0); printed != "new/merged-kubelet-cpu.pprof\n" || len(nodesIn(printed)) != 3 {
			t.Errorf("-o %s wrote %q, want the default name in that folder", folder, printed)
		}
	}
	must(t, os.Symlink("elsewhere", "link"))
	start(t.Context(), "merge", dirs[0], "-o", "link").exits(t, 1, "link is not a regular file")
	must(t, os.Truncate(filepath.Join(dirs[0], "nodes/a/kubelet-cpu.pprof"), 9))
	if nodes := nodesIn(start(t.Context(), "merge", dirs[0], "-o", "sub/all.pprof").exits(t, 2, "nodes/a/kubelet-cpu.pprof: Skipped")); len(nodes) != 2 || nodes["a"] {
		t.Errorf("it merged %v, want b and c", nodes)
	}
}

func TestMergeReplacesNoFileUnasked(t *testing.T) {
	_, dirs := nightly(t)
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("empty.pprof", nil, 0o600))
	for file, flags := range map[string][]string{"merged-kubelet-cpu.pprof": nil, "mine.pprof": {"-o", "mine.pprof"}, "empty.pprof": {"-o", "empty.pprof"}} {
		merge := func(code int, args ...string) string {
			start(t.Context(), slices.Concat([]string{"merge"}, args, flags)...).exits(t, code, map[int]string{1: file + " exists: name another file, or add --force"}[code])
			content, err := os.ReadFile(file)
			must(t, err)
			return string(content)
		}
		first := merge(0, dirs[0])
		if merge(0, dirs[0]) != first || merge(1, dirs[1]) != first {
			t.Errorf("%s changed without --force", file)
		}
		if merge(0, dirs[1], "--force") == first {
			t.Errorf("--force left %s as it was", file)
		}
	}
}

func TestMergeSaysWhichProfilesFellShort(t *testing.T) {
	dir := fake.Run{
		Nodes:  map[string]fake.Files{"a": {"kubelet-cpu.pprof": fake.CPU(12, fake.Values{fake.PLEG: 0.1})}, "b": {}},
		Absent: []artifact.NodeRecord{{Name: "c", Outcome: "Failed", Errors: []artifact.Problem{{Reason: "PodNotStarted"}}}},
	}.Write(t)
	start(t.Context(), "merge", dir, "-o", t.TempDir()).exits(t, 0, "There is no kubelet CPU profile from b, c.", "it covers 12 s of the 30 s")
}

func TestPprofServesOnLoopbackUntilInterrupted(t *testing.T) {
	_, dirs := nightly(t)
	expectFlameGraph(t, dirs[0], "handleSummary")
}

// expectFlameGraph has pprof serve an input on loopback, looks for a function on its page, and interrupts it.
func expectFlameGraph(t *testing.T, input, function string) {
	t.Helper()
	plugin := start(t.Context(), "pprof", input)
	gomega.NewWithT(t).Eventually(plugin.out, time.Minute).Should(gbytes.Say(`^http://127\.0\.0\.1:\d+/flamegraph\n`))
	response, err := http.Get(strings.TrimSpace(string(plugin.out.Contents())))
	must(t, err)
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(page), function) {
		t.Errorf("the page lacks %s: %s, %v", function, response.Status, err)
	}
	plugin.signals <- os.Interrupt
	plugin.exits(t, 0)
}

func TestJSONDecodesAsAReport(t *testing.T) {
	_, dirs := nightly(t)
	var report diagnosis.Report
	must(t, json.Unmarshal([]byte(start(t.Context(), "report", dirs[0], "-o", "json").exits(t, 0)), &report))
	if len(report.Findings) != 1 || report.Findings[0].Subsystem != "container stats" {
		t.Fatalf("the findings are %+v", report.Findings)
	}
	if _, err := os.Stat(filepath.Join(report.Dir, report.Findings[0].File)); err != nil {
		t.Errorf("the finding's file: %v", err)
	}
}

func TestAScriptsControlCharactersSurviveYAML(t *testing.T) {
	const output = "\x7fELF \x1b[2J \u009b31m \u0085 \U000e0001\n"
	dir := fake.Run{Nodes: map[string]fake.Files{"a": {"scripts/mine/stdout": []byte(output)}}}.Write(t)
	printed := start(t.Context(), "report", dir, "-o", "yaml").exits(t, 0)
	if strings.ContainsAny(printed, "\x7f\x1b\u009b\u0085") {
		t.Errorf("it printed a control character: %q", printed)
	}
	var report diagnosis.Report
	must(t, yaml.Unmarshal([]byte(printed), &report))
	if len(report.Scripts) != 1 || report.Scripts[0].Text != output {
		t.Errorf("the output is %+v, want %q", report.Scripts, output)
	}
}
