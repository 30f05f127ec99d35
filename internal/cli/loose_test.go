package cli_test

import (
	"bytes"
	"encoding/json"
	"html"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// among goes to a new folder that has the files.
func among(t *testing.T, files fake.Files) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		fake.WriteFile(t, name, content)
	}
}

func reportOn(t *testing.T, args ...string) (report diagnosis.Report) {
	t.Helper()
	must(t, json.Unmarshal([]byte(start(t.Context(), append([]string{"report", "-o", "json"}, args...)...).exits(t, 0)), &report))
	return report
}

func TestAnArchiveOfARealRunGivesTheSameReport(t *testing.T) {
	dir := fake.Real(t, fake.Flooded)
	files, want := fake.ReadTree(t, dir, "tickets/4711/out/profiling"), reportOn(t, dir)
	among(t, fake.Files{"case.tar.gz": fake.Gzip(files.Tar())})
	got := reportOn(t, "case.tar.gz")
	if got.Dir, got.Archived = want.Dir, false; len(want.Causes) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the archive has the verdict %s and the gaps %v, and the folder %s and %v", got.Verdict, got.Missing, want.Verdict, want.Missing)
	}
	if page := start(t.Context(), "report", "case.tar.gz", "-o", "html").exits(t, 0); strings.Contains(page, `class="file"`) || !strings.Contains(page, "containerd-cpu.pprof") {
		t.Error("the page must name its evidence, and not link into the archive")
	}
}

func TestAScheduleInAnArchive(t *testing.T) {
	root, _ := nightly(t)
	among(t, fake.Files{"week.zip": fake.ReadTree(t, root, "").Zip()})
	if got := start(t.Context(), "report", "week.zip", "--schedule", "nightly").exits(t, 0); !strings.Contains(got, "heap profile on b keeps growing") {
		t.Errorf("it printed %s", got)
	}
	if got := reportOn(t, "week.zip", "--latest"); got.Run.Name != "nightly-4" {
		t.Errorf("the latest is %s", got.Run.Name)
	}
}

func TestAReportOnLooseFiles(t *testing.T) {
	const (
		relist   = "k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).Relist;k8s.io/cri-client/pkg.(*remoteRuntimeService).ListPodSandbox"
		stopping = "k8s.io/cri-api/pkg/apis/runtime/v1._RuntimeService_StopContainer_Handler;github.com/cri-o/cri-o/internal/oci.(*Container).WaitOnStopTimeout"
	)
	node, frozen := fake.RealNode(t), fake.FilesOf(t, fake.Frozen, "node-3")
	among(t, fake.Files{
		"cpu": node["kubelet-cpu.pprof"], "heap": node["kubelet-heap.pprof"], "empty": nil,
		"1": frozen["kubelet-stacks-1.txt"], "2": frozen["kubelet-stacks-2.txt"], "3": frozen["kubelet-stacks-3.txt"],
		"calm":   fake.FilesOf(t, fake.Flooded, "node-1")["kubelet-stacks-1.txt"],
		"busy":   fake.CPU(30, fake.Values{fake.Stats: 1.5}),
		"large":  fake.Goroutines(fake.Values{fake.Probes: 21_000}),
		"leak":   fake.Goroutines(fake.Values{fake.Probes: 23_000}),
		"hung":   []byte(fake.Dump(1, 1, "select, 12 minutes", relist)),
		"locked": []byte(fake.Dump(1, 4, "sync.Mutex.Lock, 5 minutes", fake.PLEG+";sync.(*Mutex).Lock")),
		"stop":   []byte(fake.Dump(1, 2, "select, 34 minutes", stopping) + fake.Dump(3, 1, "select", stopping)),
	})
	for files, says := range map[string][]string{
		"cpu":        {"No verdict: no rule finds a fault in this file", "kubelet CPU profile of 30", "container stats", "FUNCTION", "Checked: HighCPU\n", "Not checked: the runtime, pods"},
		"heap empty": {"KUBELET HEAP: ", "empty: Skipped: it is empty."},
		"calm":       {"No verdict", "LARGEST GROUPS OF KUBELET GOROUTINES", "Checked in part: StuckOnLock, WaitingOnRuntime", "does not say when"},
		"1 2 3":      {"No verdict: kubelet is in a call of ", "That may be a hang", "in every dump pleg.(*GenericPLEG).Relist"},
		"busy":       {"Symptoms only", "uses 1.500 cores, and 100% of that is in container stats.\n     busy\n"},
		"large":      {"No verdict", "21000"},
		"leak":       {"Cause found: kubelet", "23,000 goroutines in http.DoHTTPProbe, more than 500 pods would need."},
		"hung":       {"Cause found: the runtime", "by this file alone", "ListPodSandbox for 12"},
		"locked":     {"DaemonDeadlock", "for a minute or more."},
		"stop":       {"a call of StopContainer has waited 34 minutes in crio", "StopContainer 3 up to 34 min oci.(*Container).WaitOnStopTimeout"},
	} {
		got := start(t.Context(), append([]string{"report"}, strings.Fields(files)...)...).exits(t, 0)
		for _, want := range says {
			if !strings.Contains(got, want) && !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
				t.Errorf("the report on %s lacks %q:\n%s", files, want, got)
			}
		}
		_, checks, _ := strings.Cut(got, "\nCHECKS\n")
		if lines := strings.Count(checks, "\n"); lines < 2 || lines > 8 {
			t.Errorf("the report on %s takes %d lines for what was checked:\n%s", files, lines, checks)
		}
		page := start(t.Context(), append([]string{"report", "-o", "html"}, strings.Fields(files)...)...).exits(t, 0)
		for _, claim := range []string{"Nothing stands out", "Nothing is missing", "manifest", "whole window", "nodes/"} {
			if strings.Contains(got, claim) || strings.Contains(page, claim) {
				t.Errorf("the report on %s says %q", files, claim)
			}
		}
	}
	if report := reportOn(t, "cpu", "heap"); report.Verdict != diagnosis.NoVerdict || len(report.Files) != 2 || len(report.NotChecked) < 50 {
		t.Errorf("JSON has the verdict %s, %d files and %d rules that were not checked", report.Verdict, len(report.Files), len(report.NotChecked))
	}
	start(t.Context(), "report", "hung", "--fail-on", "cause").exits(t, 3)
	start(t.Context(), "report", "empty").exits(t, 1, "empty cannot be read: it is empty")
}

func TestTheOtherVerbsReadOtherToolsFiles(t *testing.T) {
	cpu := func(cores float64) []byte { return fake.CPU(30, fake.Values{fake.PLEG: 0.05, fake.Stats: cores}) }
	among(t, fake.Files{
		"gather.tgz": fake.Gzip(fake.Files{
			"x/pprof/kubelet/a_prof.out": cpu(0), "x/pprof/kubelet/b_prof.out": cpu(0.3), "x/pprof/kubelet/c_prof.out": cpu(0), "x/pprof/kubelet/d_prof.out": nil,
		}.Tar()),
		"monday": cpu(0), "friday": cpu(0.3),
		"few.txt": []byte(fake.Dump(1, 5, "select", fake.Probes)), "many.txt": []byte(fake.Dump(1, 105, "select", fake.Probes)),
	})
	for args, want := range map[string]string{
		"report gather.tgz":        "kubelet on b uses 0.350 cores, 7 times the median",
		"diff gather.tgz --node b": "+0.300 cores",
		"diff monday friday":       "+0.300 cores",
		"diff few.txt many.txt":    "+100 goroutines",
	} {
		if got := start(t.Context(), strings.Fields(args)...).exits(t, 0); !strings.Contains(got, want) {
			t.Errorf("%s printed, without %q:\n%s", args, want, got)
		}
	}

	start(t.Context(), "merge", "gather.tgz", "-o", "all.pprof").exits(t, 2, "d_prof.out: Skipped: it is empty")
	merged, err := profile.ParseData([]byte(start(t.Context(), "merge", "all.pprof", "-o", "-").exits(t, 0)))
	must(t, err)
	nodes := map[string]bool{}
	for _, sample := range merged.Sample {
		nodes[sample.Label["node"][0]] = true
	}
	if !reflect.DeepEqual(nodes, map[string]bool{"a": true, "b": true, "c": true}) {
		t.Errorf("merged twice, it has the nodes %v", nodes)
	}

	expectFlameGraph(t, "many.txt", "DoHTTPProbe")
}

func TestBundleRefusesLooseFiles(t *testing.T) {
	among(t, fake.Files{"in/worker-1_prof.out": fake.CPU(30, fake.Values{fake.PLEG: 0.1})})
	start(t.Context(), "bundle", "in").exits(t, 1, "loose profiles and dumps cannot be redacted")
}

func TestMergeCountsEachNamedFileOrSaysWhyNot(t *testing.T) {
	frozen := fake.FilesOf(t, fake.Frozen, "node-3")
	among(t, fake.Files{
		"cpu.pprof": fake.CPU(10, fake.Values{fake.PLEG: 0.1}), "profile.out": fake.CPU(10, fake.Values{fake.PLEG: 0.3}), "heap": fake.Heap(fake.Values{fake.Stats: 10}),
		"1.txt": frozen["kubelet-stacks-1.txt"], "2.txt": frozen["kubelet-stacks-2.txt"],
	})
	merged, err := profile.ParseData([]byte(start(t.Context(), "merge", "cpu.pprof", "profile.out", "-o", "-").exits(t, 0)))
	must(t, err)
	var cpu time.Duration
	for _, sample := range merged.Sample {
		cpu += time.Duration(sample.Value[len(sample.Value)-1])
	}
	if cpu.Round(time.Millisecond) != 4*time.Second {
		t.Errorf("1 s and 3 s of CPU were merged to %s", cpu)
	}
	start(t.Context(), "merge", "cpu.pprof", "heap", "-o", "-").exits(t, 0, "Left out what is no kubelet CPU profile: heap.")
	start(t.Context(), "merge", "1.txt", "2.txt", "-o", "-").exits(t, 0, "1.txt: Left out: it is taken to be of the same process as 2.txt")
}

func TestAPartOfADumpClearsNoRule(t *testing.T) {
	whole := fake.FilesOf(t, fake.Flooded, "node-1")["kubelet-stacks-1.txt"]
	among(t, fake.Files{
		"whole": whole, "cut": whole[:bytes.Index(whole[len(whole)/2:], []byte("created by"))+len(whole)/2],
		"many": []byte(fake.Dump(1, 2000, "select", fake.Probes)),
		"hung": []byte(fake.Dump(7, 4, "sync.Mutex.Lock, 5 minutes", fake.PLEG+";sync.(*Mutex).Lock")),
	})
	onDumps := reportOn(t, "whole").Checked
	if !slices.Contains(onDumps, diagnosis.DaemonDeadlock) || !slices.Contains(onDumps, diagnosis.DaemonLeak) {
		t.Fatalf("a whole dump is checked only for %v", onDumps)
	}
	cut := reportOn(t, "cut")
	for _, rule := range onDumps {
		if !slices.Contains(cut.NotChecked, diagnosis.Unchecked{Rule: rule, Node: "unnamed-node", Why: "cut is only a part of a dump of kubelet"}) || len(cut.Checked) > 0 {
			t.Errorf("nothing says why %s cannot be told from a part of a dump, or it counts among %v", rule, cut.Checked)
		}
	}
	// Beside another node's whole dump, it neither passes for checked nor makes that one an outlier.
	for _, files := range []string{"cut", "cut many"} {
		got := start(t.Context(), strings.Fields("report "+files)...).exits(t, 0)
		if !strings.HasPrefix(got, "No verdict") || !strings.Contains(got, "Checked in part: DaemonDeadlock, DaemonLeak") || strings.Contains(got, "Checked:") || strings.Contains(got, "Checked on") {
			t.Errorf("the report on %s is:\n%s", files, got)
		}
	}
	if hung := reportOn(t, "hung"); !hung.Files[0].Partial || hung.Verdict != diagnosis.CauseFound {
		t.Errorf("a deadlock in a part of a dump gives %s, on %+v", hung.Verdict, hung.Files)
	}
}

// cutDump is a kubelet's dump of so many goroutines, which ends within the last one's stack.
func cutDump(count int) []byte {
	dump := fake.Dump(1, count, "select", fake.Probes)
	return []byte(dump[:strings.LastIndex(dump, "created by")])
}

func TestAWholeDumpCountsBeforeALaterPart(t *testing.T) {
	whole := []byte(fake.Dump(1, 900, "select", fake.Probes))
	among(t, fake.Files{
		"mixed/k1.txt": whole, "mixed/k2.txt": cutDump(119),
		"parts/k1.txt": cutDump(200), "parts/k2.txt": cutDump(119),
		"wholes/k1.txt": whole, "wholes/k2.txt": []byte(fake.Dump(1, 500, "select", fake.Probes)), "wholes/k3.txt": cutDump(119),
	})
	for folder, want := range map[string]float64{"mixed": 900, "parts": 119, "wholes": 500} {
		if got := reportOn(t, folder); len(got.Nodes) != 1 || len(got.Profiles) != 1 || got.Profiles[0].Value != want {
			t.Errorf("%s has %d nodes and the profiles %+v, want one of each and %v goroutines", folder, len(got.Nodes), got.Profiles, want)
		}
	}
	if got := start(t.Context(), "diff", "mixed", "wholes").exits(t, 0); !strings.Contains(got, "-400 goroutines") {
		t.Errorf("from 900 to 500, diff printed:\n%s", got)
	}
	merged, err := profile.ParseData([]byte(start(t.Context(), "merge", "mixed", "-o", "-").exits(t, 0, "k2.txt: Left out: it is taken to be of the same process as k1.txt")))
	must(t, err)
	var goroutines int64
	for _, sample := range merged.Sample {
		goroutines += sample.Value[0]
	}
	if goroutines != 900 {
		t.Errorf("the merged profile has %d goroutines, want 900", goroutines)
	}
}

func TestPartsOfDumpsStayOutOfTheAverageNode(t *testing.T) {
	dump := func(count int) []byte { return []byte(fake.Dump(1, count, "select", fake.Probes)) }
	// One part comes before the whole dumps, and one after them.
	among(t, fake.Files{"a/k": cutDump(11), "b/k": dump(300), "c/k": dump(300), "d/k": dump(4000), "e/k": dump(300), "f/k": cutDump(13)})
	all := reportOn(t, "a", "b", "c", "d", "e", "f")
	if len(all.Outliers) != 1 || all.Outliers[0].Node != "d" || all.Outliers[0].Base.Value != 300 || all.Outliers[0].Base.Nodes != 3 {
		t.Errorf("the outliers are %+v, want d against 3 nodes with 300 goroutines", all.Outliers)
	}
	if mean := all.Profiles[0].Mean; mean.Nodes != 4 || mean.Value != 1225 {
		t.Errorf("the average node is %+v, want 1,225 goroutines over 4 nodes", mean)
	}
	if mean := reportOn(t, "a", "f").Profiles[0].Mean; mean.Nodes != 2 || mean.Value != 12 {
		t.Errorf("with no whole dump, the average node is %+v, want 12 goroutines over 2 nodes", mean)
	}
}

func TestDiffDoesNotTakeAMissingPartForADifference(t *testing.T) {
	whole, cpu := []byte(fake.Dump(1, 900, "select", fake.Probes)), fake.CPU(30, fake.Values{fake.PLEG: 0.1})
	among(t, fake.Files{
		"part.txt": cutDump(51), "more.txt": cutDump(400), "whole.txt": whole,
		"old/k.txt": cutDump(51), "old/cpu": cpu, "new/k.txt": whole, "new/cpu": cpu,
	})
	for files, who := range map[string]string{"part.txt whole.txt": "part.txt", "whole.txt part.txt": "part.txt", "part.txt more.txt": "each side"} {
		start(t.Context(), strings.Fields("diff "+files)...).exits(t, 1, "nothing that can be compared", who+" has only a part of a dump")
	}
	if got := start(t.Context(), "diff", "old", "new").exits(t, 0); !strings.HasPrefix(got, "No difference that matters in the 1 profile that could be compared. Something is missing.") {
		t.Errorf("beside equal CPU profiles, it printed:\n%s", got)
	}
	var diff analysis.Diff
	must(t, json.Unmarshal([]byte(start(t.Context(), "diff", "old", "new", "-o", "json").exits(t, 0)), &diff))
	if diff.Differs || len(diff.Comparisons) != 1 || len(diff.Notes) != 1 || !strings.Contains(diff.Notes[0], "not compared: old has only a part of a dump") {
		t.Errorf("differs is %t, with %d comparisons and the notes %q", diff.Differs, len(diff.Comparisons), diff.Notes)
	}
}

func TestFilesThatAreTakenForTwoNodesMayBeOneNodes(t *testing.T) {
	calm, busy := fake.CPU(30, fake.Values{fake.PLEG: 0.05}), fake.CPU(30, fake.Values{fake.PLEG: 0.5})
	among(t, fake.Files{
		"before.pprof": calm, "the day after.pprof": busy, "heap": fake.Heap(fake.Values{fake.Stats: 10}),
		"gather/kubelet/a_prof.out": calm, "gather/kubelet/b_prof.out": busy,
	})
	const caveat = "The files are taken for different nodes', such as before and the-day-after, by their paths alone. " +
		"If they are one node's at different times, compare them: kubectl nodeobs diff before.pprof 'the day after.pprof'"
	both := []string{"report", "before.pprof", "the day after.pprof"}
	if lines := strings.Split(start(t.Context(), both...).exits(t, 0), "\n"); !strings.HasPrefix(lines[0], "Symptoms only: 1 finding on the-day-after") || lines[1] != caveat {
		t.Errorf("it starts with %q", lines[:2])
	}
	if page := start(t.Context(), append(both, "-o", "html")...).exits(t, 0); !strings.Contains(html.UnescapeString(page), caveat) {
		t.Error("the page lacks the caveat")
	}
	for _, args := range [][]string{{"gather"}, {"before.pprof", "heap"}, {"before.pprof", "the day after.pprof", "--node", "before"}} {
		if got := reportOn(t, args...).Caveat; got != "" {
			t.Errorf("the report on %q has the caveat %q", args, got)
		}
	}
}

func TestDiffSaysWhatEachSideHoldsIfNothingMatches(t *testing.T) {
	node := fake.RealNode(t)
	damaged := fake.Run{Nodes: map[string]fake.Files{"a": {"kubelet-cpu.pprof": []byte("no profile")}}}.Write(t)
	among(t, fake.Files{"old/1": node["kubelet-cpu.pprof"], "old/2": node["kubelet-heap.pprof"], "new": node["containerd-cpu.pprof"]})
	start(t.Context(), "diff", "old", "new").exits(t, 1, "in common", "old: kubelet CPU, kubelet heap", "new: containerd CPU")
	start(t.Context(), "diff", "new", damaged).exits(t, 1, "new: containerd CPU", ": no profile that can be read")
}
