package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// daily opens a run for each day's nodes, named day-0 and so on.
func daily(t *testing.T, days ...[]fake.Files) (runs []*bundle.Run) {
	for day, nodes := range days {
		run := fake.Fleet(nodes...)
		run.Name, run.Created = fmt.Sprint("day-", day), fake.Noon.AddDate(0, 0, day)
		runs = append(runs, open(t, run.Write(t)))
	}
	return runs
}

func TestASpikeOnOneNodeAgainstItsOwnRuns(t *testing.T) {
	quiet := []fake.Files{fake.KubeletCPU(fake.Values{fake.PLEG: 0.01})}
	runs := daily(t, quiet, []fake.Files{fake.KubeletCPU(fake.Values{fake.PLEG: 0.01, fake.Stats: 0.67})}, quiet, quiet)
	trend, err := DiagnoseTrend(t.Context(), "nightly", runs, Rules)
	must(t, err)
	expectFindings(t, trend.Findings, "Spike n1 container stats")
	expectText(t, trend.Findings[0].Message, "shows 0.680 cores in the run day-1, 68 times the median of the 3 other runs (0.010 cores). 100% of the excess")
	if trend.Verdict != SymptomsOnly || trend.Findings[0].File != runs[1].Locate("nodes/n1/kubelet-cpu.pprof") {
		t.Errorf("the verdict is %s, and the file %s", trend.Verdict, trend.Findings[0].File)
	}

	rules, err := Without(Rules, []string{"spike"})
	must(t, err)
	if trend, err = DiagnoseTrend(t.Context(), "nightly", runs, rules); err != nil || trend.Verdict != Healthy {
		t.Errorf("without that rule: %+v, %v", trend, err)
	}
}

func TestATrendHasEachRunsCausesAndFindings(t *testing.T) {
	// busyPod blames a pod of one workload, whose name differs from run to run.
	busyPod := Rule{Name: "BusyPod", Explains: []FindingKind{CPUOutlier}, Check: OnNode(func(e *analysis.Examination) Result {
		m, _ := e.Measure(analysis.Source{Daemon: artifact.Kubelet, Kind: analysis.CPU})
		if m.Value < 0.6 {
			return Result{}
		}
		culprit := v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Name: fmt.Sprint("web-", m.Samples), Owner: "Deployment/web"}
		return Result{Causes: []Cause{{Culprit: culprit, Evidence: []Evidence{{File: e.Folder.Path("kubelet-cpu.pprof")}}}}}
	})}
	day := func(extra float64) []fake.Files {
		return []fake.Files{fake.Busy(extra, 0), fake.Busy(0, 0), fake.Busy(0, 0)}
	}
	runs := daily(t, day(0.7), day(0), day(0.4), day(0.8))
	summary := func(trend *Trend) (all []string) {
		for _, run := range trend.ByRun {
			all = append(all, fmt.Sprint(run.Verdict, " ", len(run.Causes), len(run.Findings), run.Skipped))
		}
		return all
	}

	rules := []Rule{busyPod, cpuOutlier}
	trend, err := DiagnoseTrend(t.Context(), "nightly", runs, rules)
	must(t, err)
	want := []string{"CauseFound 1 0 false", "Healthy 0 0 false", "SymptomsOnly 0 1 false", "CauseFound 1 0 false"}
	if got := summary(trend); trend.Verdict != CauseFound || !slices.Equal(got, want) {
		t.Fatalf("the verdict is %s, and the runs %q, want %q", trend.Verdict, got, want)
	}
	if c := trend.Causes[0]; len(trend.Causes) != 1 || c.Runs != 2 || c.LastRun != "day-3" || c.Evidence[0].File != runs[3].Locate("nodes/n1/kubelet-cpu.pprof") {
		t.Errorf("the causes are %+v", trend.Causes)
	}

	if trend, err = DiagnoseTrend(t.Context(), "nightly", runs, rules[1:]); err != nil || trend.Verdict != SymptomsOnly || len(trend.Causes) > 0 {
		t.Errorf("without the rule for the cause: %+v, %v", trend, err)
	}

	bounded := &Trend{judged: true}
	must(t, bounded.addRuns(t.Context(), runs[:2], rules, 3))
	if got := summary(bounded); bounded.verdict() != NoVerdict || !slices.Equal(got, []string{"NoVerdict 0 0 true", "Healthy 0 0 false"}) {
		t.Errorf("past the limit, the verdict is %s, and the runs %q", bounded.verdict(), got)
	}
	expectText(t, strings.Join(bounded.Notes, " "), "Only the newest 1 of 2 runs")
}

func TestGrowth(t *testing.T) {
	heap := func(value float64) (string, []byte) {
		return "kubelet-heap.pprof", fake.Heap(fake.Values{fake.PLEG: 400, fake.Stats: value})
	}
	goroutines := func(value float64) (string, []byte) {
		return "kubelet-goroutine.pprof", fake.Goroutines(fake.Values{fake.PLEG: 400, fake.Probes: value})
	}
	cpu := func(value float64) (string, []byte) {
		return "kubelet-cpu.pprof", fake.CPU(30, fake.Values{fake.PLEG: value})
	}
	for _, test := range []struct {
		name    string
		profile func(float64) (string, []byte)
		// values are n1's on each day. At a 0, its kubelet has restarted. n2 stays at the first.
		values              []float64
		want, message, note string
	}{
		{
			name: "a leak", profile: heap, values: []float64{10, 22, 20, 41, 50, 63, 70}, want: "Growing n1 container stats",
			message: "The kubelet heap profile on n1 keeps growing in stats.(*handler).handleSummary (container stats): from 10 MiB to 70 MiB over 7 runs in 6 days.",
		},
		{name: "a leak and a restart", profile: heap, values: []float64{10, 30, 50, 70, 0, 20}, want: "Growing n1 container stats", message: "over 4 runs"},
		{name: "a leak that a restart ended", profile: heap, values: []float64{10, 30, 50, 70, 0, 1, 2, 1}},
		{name: "goroutines", profile: goroutines, values: []float64{5, 40, 80, 130}, want: "Growing n1 probes", message: "http.DoHTTPProbe"},
		{name: "CPU", profile: cpu, values: []float64{0.05, 0.1, 0.2, 0.3}, want: "Growing n1 PLEG", message: "to 0.300 cores"},
		{name: "noise", profile: heap, values: []float64{40, 55, 35, 60, 42, 58, 45}},
		{name: "one step", profile: heap, values: []float64{11, 10, 12, 10, 81, 80, 82, 80}},
		{name: "a spike at the end", profile: heap, values: []float64{10, 11, 12, 13, 14, 200}},
		{name: "too few runs", profile: heap, values: []float64{10, 100, 200}, note: "too few runs"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var runs []*bundle.Run
			started := fake.Noon
			for day, value := range test.values {
				now := fake.Noon.AddDate(0, 0, day)
				if value == 0 {
					started = now.Add(-time.Hour)
				}
				name, changing := test.profile(value)
				_, steady := test.profile(test.values[0])
				facts := artifact.HostFacts{Time: now, Daemons: map[artifact.Daemon]artifact.Process{artifact.Kubelet: {Started: started}}}
				run := fake.Fleet(fake.Files{name: changing, "host/before.json": fake.JSON(facts)}, fake.Files{name: steady})
				run.Created = now
				runs = append([]*bundle.Run{open(t, run.Write(t))}, runs...)
			}
			trend, err := DiagnoseTrend(t.Context(), "nightly", runs, Rules)
			must(t, err)
			expectText(t, strings.Join(trend.Notes, "\n"), test.note)
			if points := trend.Series[0].Points; len(points) != len(test.values) || !points[0].Time.Equal(fake.Noon) || points[0].Nodes != 2 {
				t.Errorf("the points are %+v", points)
			}
			if test.want == "" {
				expectFindings(t, trend.Findings)
				return
			}
			expectFindings(t, trend.Findings, test.want)
			expectText(t, trend.Findings[0].Message, test.message)
			if len(trend.Findings[0].Stack) != 3 {
				t.Errorf("the stack is %q", trend.Findings[0].Stack)
			}
		})
	}
}
