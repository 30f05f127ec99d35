package analysis

import (
	"fmt"
	"math"
	"slices"
	"testing"

	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func examineFiles(t *testing.T, files fake.Files) *Examination {
	return Examine(open(t, fake.Fleet(files).Write(t)).Nodes[0])
}

func TestTheNodesCPUByProcessAndPod(t *testing.T) {
	e := examineFiles(t, fake.Files{"node-cpu.pprof": fake.NodeCPU(30, fake.Values{
		"[outside the node];k:vfs_read": 5,
		"kubelet;" + fake.PLEG:          0.1,
		"runc;main.main;k:copy_process": 0.6, "runc:[1:CHILD];nsexec": 0.2,
		"runc:[2:INIT]@shop:db;main.init": 0.15, "runc:[2:INIT]@shop:web;main.init": 0.05,
		"sh@shop:db;[workload]": 0.1, "postgres@shop:db;[workload];k:vfs_read": 0.3,
		"bridge;github.com/containernetworking/cni/pkg/skel.PluginMain": 0.02, "bridge;runtime.main": 0.03,
	})})
	for what, pair := range map[string][2]float64{
		"the node": {e.CPU.Cores, 1.55}, "the kernel": {e.CPU.KernelCores, 0.9}, "the rest of the machine": {e.CPU.OutsideCores, 5},
		"runc": {e.CPU.Processes[0].Cores, 1}, "the plugins": {e.Samples.PluginCores, 0.05}, "the machinery": {e.Samples.MachineryCores, 1.15},
		"db": {e.CPU.Pods[0].Cores, 0.4}, "runc for db": {e.CPU.Pods[0].RuncCores, 0.75}, "runc for web": {e.CPU.Pods[1].RuncCores, 0.25},
	} {
		expectNear(t, what, pair[0], pair[1])
	}
	if db := e.CPU.Pods[0]; db.Name != "db" || db.Process != "postgres" || e.CPU.Processes[0].Name != "runc" {
		t.Errorf("the numbers are %+v", e.CPU)
	}
}

func TestAPodsOwnRuncIsNotTheNodes(t *testing.T) {
	e := examineFiles(t, fake.Files{"node-cpu.pprof": fake.NodeCPU(30, fake.Values{
		"runc;main.main": 0.8, "runc:[2:INIT]@shop:web;main.init": 0.2,
		"runc@shop:ci;[workload];k:copy_process": 0.6, "containerd-shim@shop:ci;[workload]": 0.1,
	})})
	web, ci := e.CPU.Pods[0], e.CPU.Pods[1]
	for what, pair := range map[string][2]float64{
		"the machinery": {e.Samples.MachineryCores, 1}, "runc for web": {web.RuncCores, 1}, "ci": {ci.Cores, 0.7}, "runc for ci": {ci.RuncCores, 0},
	} {
		expectNear(t, what, pair[0], pair[1])
	}
}

func TestOneSampleInAPodDoesNotGiveItAllOfRunc(t *testing.T) {
	e := examineFiles(t, fake.Files{"node-cpu.pprof": fake.NodeCPU(30, fake.Values{"runc;main.ps": 2, "runc:[2:INIT]@shop:web;main.init": 0.001})})
	expectNear(t, "runc for web", e.CPU.Pods[0].RuncCores, 0.011)
}

// Nothing but runc and its commands ended under these shims, so their children's time is a second measure of runc's.
func TestRuncIsDividedAsTheShimsOfARealNodeShow(t *testing.T) {
	e := examineFiles(t, fake.FilesOf(t, fake.Probed, "node-2"))
	var estimated, reaped float64
	for _, p := range e.Census.AllProcesses() {
		if pod := e.Census.PodOfShim(&p); pod != nil && pod.Workload() == "shop/checkout" {
			estimated, reaped = estimated+e.Samples.OfPod(pod).RuncCores, reaped+e.Census.Processes.PerSecond(p.ChildCPUSeconds)
		}
	}
	if reaped < 0.4 || math.Abs(estimated-reaped) > reaped/10 {
		t.Errorf("runc is put at %.3f cores, and the shims reaped %.3f", estimated, reaped)
	}
	if slices.ContainsFunc(e.CPU.Pods, func(p PodCPU) bool { return p.Namespace != "shop" }) {
		t.Errorf("one of our own pods is among %+v", e.CPU.Pods)
	}
}

func TestASumOfSamplesIsBoundedAndItsFunctionsStayExact(t *testing.T) {
	const nodes, stacks = 100, 1000
	total := newSum(NodeCPU)
	for node := range nodes {
		m := &measured{Source: NodeCPU, stacks: []stack{{functions: []string{"common", "runc"}, subsystem: "runc", value: 1}}}
		for i := range stacks {
			m.stacks = append(m.stacks, stack{functions: []string{"interrupt", "a", "b", fmt.Sprint(node, "-", i), "runc"}, subsystem: "runc", value: 0.002})
		}
		total.add(m)
	}
	var count func(*Frame) int
	count = func(f *Frame) (n int) {
		for _, child := range f.Children {
			n += count(child)
		}
		return n + 1
	}
	if frames := count(&total.tree); frames > maxSampledFrames {
		t.Errorf("the sum has %d frames", frames)
	}
	b := total.breakdown()
	expectNear(t, "the mean", b.Value, 3)
	expectNear(t, "the common stack", b.Flame.child("runc").child("common").Value, 1)
	if want := []Share{{Name: "interrupt", Value: 2}, {Name: "common", Value: 1}}; !slices.Equal(b.Functions, want) {
		t.Errorf("the functions are %+v, want %+v", b.Functions, want)
	}
}

func TestASampledProfileIsComparedWithADaemonsOwnOnlyBySubsystem(t *testing.T) {
	own := fake.CPU(300, fake.Values{fake.Stats + ";main.caller;main.inlined": 0.5, fake.PLEG: 0.1})
	sampled := func(function string, cores float64) []byte {
		return fake.SampledCPU(300, fake.Values{fake.Stats + ";" + function: cores, fake.PLEG: 0.1})
	}
	compare := func(before, after []byte) Comparison {
		runOf := func(profile []byte) string { return fake.Fleet(fake.Files{"kubelet-cpu.pprof": profile}).Write(t) }
		d, err := DiffRuns(t.Context(), open(t, runOf(before)), open(t, runOf(after)))
		must(t, err)
		return d.Comparisons[0]
	}
	if c := compare(own, sampled("main.caller", 0.58)); !c.Mixed || c.Differs() || c.Flame.Children[0].Name != string(ContainerStats) {
		t.Errorf("the same work differs: %+v", c)
	}
	if c := compare(own, sampled("main.caller", 1.5)); !c.TotalDiffers() || len(c.Notable(c.Subsystems)) != 1 || len(c.Functions) > 0 {
		t.Errorf("three times the work: %+v", c)
	}
	c := compare(sampled("main.caller", 0.5), sampled("main.other", 0.5))
	if functions := c.Notable(c.Functions); c.Mixed || len(functions) != 2 || functions[0].Name != "main.caller" {
		t.Errorf("two sampled profiles: %+v", c)
	}
}
