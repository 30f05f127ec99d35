package diagnosis

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// manyPods is a whole rule that the package knows nothing of. It relies on its need, and would panic without it.
var manyPods = Rule{
	Name:     "ManyPods",
	Doc:      "More than 10 pods.",
	Needs:    []Need{{What: "the number of pods", InNode: func(e *analysis.Examination) bool { return e.Pods != nil }}},
	Explains: []FindingKind{SlowPLEG},
	Check: OnNode(func(e *analysis.Examination) Result {
		if *e.Pods <= 10 {
			return Result{}
		}
		return found(Finding{File: e.Folder.Path(artifact.MetricsFile(artifact.After)), Message: fmt.Sprintf("%s has %.0f pods.", e.Name, *e.Pods)})
	}),
}

// expectCoverage takes each node that was not checked as its name and the reason.
func expectCoverage(t *testing.T, all []Coverage, rule FindingKind, checked string, notChecked ...string) {
	t.Helper()
	i := slices.IndexFunc(all, func(c Coverage) bool { return c.Rule == rule })
	if i < 0 {
		t.Fatalf("%s has no coverage", rule)
	}
	var got []string
	for _, u := range all[i].NotChecked {
		got = append(got, u.Node+": "+u.Why)
	}
	if strings.Join(all[i].Checked, " ") != checked || !slices.Equal(got, notChecked) {
		t.Errorf("%s checked %q and not %q, want %q and not %q", rule, all[i].Checked, got, checked, notChecked)
	}
}

func TestANewRuleTakesOneValueAndOneLine(t *testing.T) {
	fleet := fake.Fleet(fake.Readings(8, 2.5, 0.8, 0), fake.Busy(1.5, 0))
	fleet.Absent = []artifact.NodeRecord{{Name: "gone", Outcome: "Failed"}}
	run := open(t, fleet.Write(t))
	expectFindings(t, analyze(t, run.Dir).Findings, "HighCPU n2 container stats", "SlowRuntime n1", "SlowPLEG n1")

	report, err := Diagnose(t.Context(), run, []Rule{manyPods, highCPU, slowRuntime, slowPLEG})
	must(t, err)
	expectFindings(t, report.Findings, "ManyPods n1", "HighCPU n2 container stats", "SlowRuntime n1")
	expectText(t, report.Findings[0].Message, "n1 has 12 pods.")
	expectCoverage(t, report.Coverage, "ManyPods", "n1", "n2: it lacks the number of pods", "gone: it left no files")

	alone, err := Diagnose(t.Context(), run, []Rule{manyPods})
	must(t, err)
	expectFindings(t, alone.Findings, "ManyPods n1")
}

func TestEvidenceThatNobodyAskedForIsNotCheckedAndLimitsNoVerdict(t *testing.T) {
	withHeap := fake.Busy(0, 0)
	withHeap["kubelet-heap.pprof"] = fake.Heap(fake.Values{fake.PLEG: 30})
	report := analyze(t, fake.Fleet(withHeap, fake.Busy(0, 0)).Write(t))
	if report.Verdict != Healthy || len(inconclusive(report)) > 0 {
		t.Errorf("the verdict is %s, with %+v not checked", report.Verdict, report.NotChecked)
	}
	expectCoverage(t, report.Coverage, CPUOutlier, "n1 n2")
	expectCoverage(t, report.Coverage, HeapOutlier, "", "n2: it lacks a heap profile", "n1: there is no other node to compare it with")
	expectCoverage(t, report.Coverage, StuckOnLock, "", "n1: it lacks goroutine dumps", "n2: it lacks goroutine dumps")
}

func TestInconclusiveEvidenceIsNotCheckedAndLimitsTheVerdict(t *testing.T) {
	const why = "nothing shows that two dumps of %s were 1 s apart, so only waits of a minute or more count"
	dump := fake.Dump(1, 1, "select", fake.PLEG)
	oneDump := fake.Stacks(dump)
	oneDump["crio-stacks-1.txt"] = []byte(dump)
	report := analyze(t, fake.Fleet(oneDump, fake.Stacks(dump, dump, dump)).Write(t))
	kubelet, crio := fmt.Sprintf(why, "kubelet"), fmt.Sprintf(why, "crio")
	want := []Unchecked{
		{Rule: StuckOnLock, Node: "n1", Why: kubelet, Daemon: artifact.Kubelet},
		{Rule: WaitingOnRuntime, Node: "n1", Why: kubelet, Daemon: artifact.Kubelet},
		{Rule: StuckOnLock, Node: "n1", Why: crio, Daemon: artifact.CRIO},
	}
	if report.Verdict != NoVerdict || !slices.Equal(inconclusive(report), want) {
		t.Errorf("the verdict is %s, with %+v not checked, want none and %+v", report.Verdict, report.NotChecked, want)
	}
	expectCoverage(t, report.Coverage, WaitingOnRuntime, "n2", "n1: "+kubelet)
}

func TestATrendSaysWhichNodesItChecked(t *testing.T) {
	var runs []*bundle.Run
	for day := range analysis.MinRuns {
		fleet := fake.Fleet(fake.Busy(0, 0), fake.Readings(30, 0.004, 0.001, 0))
		fleet.Created = fake.Noon.AddDate(0, 0, day)
		runs = append(runs, open(t, fleet.Write(t)))
	}
	trend, err := DiagnoseTrend(t.Context(), "nightly", runs, Rules)
	must(t, err)
	expectCoverage(t, trend.Coverage, Growing, "n1", "n2: it lacks CPU, heap or goroutine profiles from a Schedule's runs")
}

func TestRulesChangeNothingThatTheyRead(t *testing.T) {
	examine := func(run *bundle.Run) (nodes []*analysis.Examination, fleet *analysis.Fleet) {
		fleet = &analysis.Fleet{}
		for _, folder := range run.Nodes {
			nodes = append(nodes, analysis.Examine(folder))
			fleet.Add(nodes[len(nodes)-1])
		}
		must(t, fleet.Compare(t.Context()))
		return nodes, fleet
	}
	locked := fake.Dump(1, 5, "sync.Mutex.Lock", "main.main;sync.(*Mutex).Lock")
	pressed := facts(func(_ *artifact.Process, s *artifact.Stall) { s.TotalMicroseconds += 18e6 })
	madeUp := fake.Fleet(fake.Stacks(locked, locked, locked), facts(func(*artifact.Process, *artifact.Stall) {}), pressed, fake.Busy(2, 0), fake.Readings(8, 2.5, 0.8, 0))
	for _, dir := range []string{fake.Real(t, fake.Loaded), fake.Real(t, fake.Frozen), madeUp.Write(t)} {
		nodes, fleet := examine(open(t, dir))
		d := newDriver(Rules, false)
		for _, e := range nodes {
			d.addNode(e.Node, d.checkNode(e))
		}
		if d.checkFleet(fleet); len(d.Findings) == 0 {
			t.Errorf("%s has no findings, so it tests little", dir)
		}
		if freshNodes, freshFleet := examine(open(t, dir)); !reflect.DeepEqual(nodes, freshNodes) || !reflect.DeepEqual(fleet, freshFleet) {
			t.Errorf("a rule changed the numbers of %s", dir)
		}
	}
}
