package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// probed is a real node under exec probes, beside one that has only samples.
func probed(t *testing.T) *diagnosis.Report {
	quiet := fake.Files{"node-cpu.pprof": fake.NodeCPU(10, fake.Values{"kubelet;" + fake.PLEG: 0.05})}
	return analyze(t, fake.Fleet(fake.FilesOf(t, fake.Probed, "node-2"), quiet).Write(t))
}

func TestAReportDividesTheNodesCPU(t *testing.T) {
	report := probed(t)
	expectInOrder(t, strings.Join(strings.Fields(render(t, Text, report)), " "),
		"CPU BY NODE NODE CORES KERNEL SAMPLES n1 0.868 0.540 860",
		"CPU BY POD NODE POD CORES OWN RUNC SHIM BUSIEST PROCESS n1 shop/checkout-7d8b7bf7cd-4hpht 0.097 0.004 0.073 0.020 sh",
		"CPU BY PROCESS NODE PROCESS CORES KERNEL n1 runc 0.464 0.328",
		"NODE CPU BY PROCESS: 0.459 cores on the average of 2 nodes")
	expectInOrder(t, render(t, JSON, report), `"cpu": {`, `"outsideCores": 1.12`, `"name": "runc"`, `"runcCores"`, `"nodeCPU": {`)
}

func TestFromACauseToAFlameGraphThatRunsIntoTheKernel(t *testing.T) {
	b := startBrowser(t)
	b.open(render(t, HTML, probed(t)))
	b.click(element("#causes a", "Show the flame graph"))
	if got := evaluate[string](b, "document.querySelector(':target[open] summary').textContent"); !strings.Contains(got, "node CPU on n1") {
		t.Errorf("the link leads to %q", got)
	}
	b.click(`[...document.querySelectorAll(':target .frames div')].find((e) => e.textContent === 'containerd')`)
	frames := evaluate[[]string](b, `[...document.querySelectorAll(':target .frames div')].map((e) => e.title.split('\n')[0])`)
	call := slices.Index(frames, "runtime.futex")
	if frames[1] != "containerd" || call < 0 || !analysis.InKernel(frames[call+1]) {
		t.Errorf("the frames are %q", frames)
	}
}

func TestASampledProfileIsCalledSoWhereverItIsShown(t *testing.T) {
	sampled := fake.Files{"kubelet-cpu.pprof": fake.SampledCPU(30, fake.Values{fake.Stats: 0.6})}
	run := open(t, fake.Fleet(sampled, fake.Busy(0, 0), fake.Busy(0, 0)).Write(t))
	const mean, mixed = "sampled through the kernel for 1 of 3 nodes", "sampled through the kernel on 1 of 3 nodes, so only subsystems are compared"

	report := analyze(t, run.Dir)
	expectInOrder(t, render(t, Text, report), "The profile was sampled through the kernel.", "0.600*", sampledLegend, mean, mixed)
	expectInOrder(t, render(t, HTML, report), "0.600*", sampledLegend, mean, mixed, "0.600 cores, sampled through the kernel<", mean)
	expectInOrder(t, render(t, JSON, report), `"sampled": true`, `"sampled": 1`, `"mixed": true`)

	diff, err := analysis.DiffNodes(t.Context(), run, "n1")
	must(t, err)
	expectInOrder(t, render(t, Text, diff), mixed)
	expectInOrder(t, render(t, HTML, diff), mixed)

	trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", []*bundle.Run{run}, diagnosis.Rules)
	must(t, err)
	expectInOrder(t, render(t, Text, trend), "kubelet CPU, sampled through the kernel for 1 of 3 profiles")
	expectInOrder(t, render(t, HTML, trend), "sampled through the kernel for 1 of 3 profiles")
}

func TestATrendShowsTheNodesCPUAndDoesNotJudgeIt(t *testing.T) {
	var runs []*bundle.Run
	for day, cores := range []float64{0.5, 1, 2, 8} {
		node := fake.Busy(0, 0)
		node["node-cpu.pprof"] = fake.NodeCPU(30, fake.Values{"java@shop:api;[workload]": cores})
		run := fake.Fleet(node)
		run.Created = fake.Noon.AddDate(0, 0, day)
		runs = append(runs, open(t, run.Write(t)))
	}
	trend, err := diagnosis.DiagnoseTrend(t.Context(), "nightly", runs, diagnosis.Rules)
	must(t, err)
	expectInOrder(t, render(t, Text, trend), "Nothing keeps growing.", "node CPU", "0.500 cores", "8.000 cores")
}
