package diagnosis

import (
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestOutliers(t *testing.T) {
	idle := fake.Busy(0, 0)
	brief := func(cores float64) fake.Files {
		return fake.Files{"kubelet-cpu.pprof": fake.CPU(1, fake.Values{fake.Stats: cores})}
	}
	heap := func(mebibytes float64) fake.Files {
		return fake.Files{"kubelet-heap.pprof": fake.Heap(fake.Values{fake.PLEG: 30, fake.Stats: mebibytes})}
	}
	goroutines := func(count float64) fake.Files {
		return fake.Files{"kubelet-goroutine.pprof": fake.Goroutines(fake.Values{fake.PLEG: 200, fake.Probes: count})}
	}
	longIdle := fake.Files{"kubelet-cpu.pprof": fake.CPU(600, fake.Values{fake.PLEG: 0.05})}
	for _, test := range []struct {
		name          string
		nodes         []fake.Files
		want          []string
		message, note string
	}{
		{name: "healthy", nodes: []fake.Files{idle, fake.Busy(0.01, 0), fake.Busy(0, 0.03)}},
		{
			name: "one of three", nodes: []fake.Files{idle, fake.Busy(0.3, 0.1), idle}, want: []string{"CPUOutlier n2 container stats"},
			message: "kubelet on n2 uses 0.450 cores, 9 times the median of the 2 other nodes (0.050 cores). 75% of the excess is in container stats. json.Marshal alone adds 0.300 cores.",
		},
		{name: "one of two", nodes: []fake.Files{fake.Busy(0, 0.4), idle}, want: []string{"CPUOutlier n1 probes"}, message: "9 times the other node"},
		{
			name: "a larger outlier does not hide a smaller one's cause", nodes: []fake.Files{idle, idle, idle, fake.Busy(0.3, 0.05), fake.Busy(3, 0)},
			want: []string{"CPUOutlier n5 container stats", "CPUOutlier n4 container stats"},
		},
		{name: "a longer profile is not a busier node", nodes: []fake.Files{idle, idle, longIdle}},
		{name: "many times next to nothing", nodes: []fake.Files{fake.KubeletCPU(nil), fake.KubeletCPU(nil), idle}},
		{name: "against no samples", nodes: []fake.Files{fake.KubeletCPU(nil), fake.Busy(0.5, 0)}, want: []string{"CPUOutlier n2 container stats"}, message: "against 0.000 cores"},
		{name: "the top of a wide spread", nodes: []fake.Files{idle, fake.Busy(0.05, 0), fake.Busy(0.15, 0), fake.Busy(0.25, 0), fake.Busy(0.55, 0)}},
		{name: "too few samples", nodes: []fake.Files{brief(0.02), brief(0.2), brief(0.03)}, note: "kubelet CPU looks high on n2, but there are too few samples"},
		{
			name: "enough samples to stand out, and too few to say why", nodes: []fake.Files{longIdle, brief(0.6), longIdle},
			want: []string{"CPUOutlier n2"}, message: "(0.050 cores). Its 60 samples are too few to say where the time goes.",
		},
		{name: "too few to divide", nodes: []fake.Files{brief(0.02), brief(0.03)}, note: "5 samples in all, too few"},
		{name: "alone and busy", nodes: []fake.Files{fake.Busy(1.5, 0)}, want: []string{"HighCPU n1 container stats"}, note: "none to compare it with"},
		{name: "all busy", nodes: []fake.Files{fake.Busy(0, 1.5), fake.Busy(0, 2)}, want: []string{"HighCPU n2 probes", "HighCPU n1 probes"}},
		{name: "heap", nodes: []fake.Files{heap(0), heap(600), heap(10)}, want: []string{"HeapOutlier n2 container stats"}, message: "630 MiB"},
		{name: "a small heap", nodes: []fake.Files{heap(0), heap(100), heap(0)}},
		{
			name: "goroutines", nodes: []fake.Files{goroutines(0), goroutines(5000), goroutines(50)},
			want: []string{"GoroutineOutlier n2 probes"}, message: "http.DoHTTPProbe alone adds 4975 goroutines",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := analyze(t, fake.Fleet(test.nodes...).Write(t))
			expectFindings(t, report.Findings, test.want...)
			if test.message != "" {
				expectText(t, report.Findings[0].Message, test.message)
			}
			expectText(t, strings.Join(report.Notes, "\n"), test.note)
		})
	}
}

func TestAnOutlierIsComparedWithTheNodesThatAreNone(t *testing.T) {
	report := analyze(t, fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0), fake.Busy(0, 0), fake.Busy(0.3, 0), fake.Busy(3, 0)).Write(t))
	expectNear(t, "the fleet's mean", report.Profiles[0].Value, 0.05+3.3/5)
	smaller := report.Outliers[1]
	if smaller.Node != "n4" || smaller.Base.Nodes != 3 || report.Findings[1].File != "nodes/n4/kubelet-cpu.pprof" {
		t.Fatalf("got %+v and %+v", smaller, report.Findings[1])
	}
	expectNear(t, "the flame's base", smaller.Flame.Base, 0.05)
	expectNear(t, "the flame's value", smaller.Flame.Value, 0.35)
	expectNear(t, "the node alone", smaller.Alone.Value, 0.35)
}

func TestHangs(t *testing.T) {
	const (
		lock    = "k8s.io/kubernetes/pkg/kubelet/status.(*manager).SetPodStatus;sync.(*RWMutex).Lock;sync.runtime_SemacquireRWMutex"
		relist  = "k8s.io/kubernetes/pkg/kubelet/pleg.(*GenericPLEG).Relist;"
		client  = relist + "k8s.io/cri-client/pkg.(*remoteRuntimeService)."
		grpc    = ";google.golang.org/grpc.(*ClientConn).Invoke"
		listing = client + "ListPodSandbox;k8s.io/cri-client/pkg.(*remoteRuntimeService).listPodSandboxV1" + grpc
	)
	thrice := func(dump string) []string { return []string{dump, dump, dump} }
	locked := func(firstID, count int) string { return fake.Dump(firstID, count, "sync.RWMutex.Lock", lock) }
	for _, test := range []struct {
		name          string
		dumps         []string
		want, message string
	}{
		{"a lock", thrice(locked(1, 40)), "StuckOnLock n1 status updates", "40 goroutines of kubelet on n1 waited for a lock in status.(*manager).SetPodStatus in all 3 dumps."},
		{"only those that stay", []string{locked(1, 10), locked(4, 10), locked(6, 10)}, "StuckOnLock n1 status updates", "5 goroutines"},
		{"a busy lock that moves", []string{locked(1, 40), locked(100, 40), locked(200, 40)}, "", ""},
		{"two at a lock", thrice(locked(1, 2)), "", ""},
		{"one for minutes", thrice(fake.Dump(1, 1, "semacquire, 7 minutes", lock)), "StuckOnLock n1 status updates", "for up to 7 minutes"},
		{"one dump proves nothing", []string{locked(1, 40)}, "", ""},
		{"one dump with wait times", []string{fake.Dump(1, 2, "semacquire, 3 minutes", lock)}, "StuckOnLock n1 status updates", "2 goroutines"},
		{"idle workers", thrice(fake.Dump(1, 50, "semacquire, 90 minutes", "main.main;sync.(*WaitGroup).Wait;sync.runtime_Semacquire")), "", ""},
		{"the runtime", thrice(fake.Dump(1, 1, "select", listing)), "WaitingOnRuntime n1 PLEG", "Unanswered: ListPodSandbox (PLEG)."},
		{
			"the runtime before 1.31", thrice(fake.Dump(1, 1, "select", relist+"k8s.io/kubernetes/pkg/kubelet/cri/remote.(*remoteRuntimeService).Status"+grpc)),
			"WaitingOnRuntime n1 PLEG", "Status (PLEG)",
		},
		{"a call that ended", []string{fake.Dump(1, 1, "select", listing), fake.Dump(1, 1, "select", relist+"time.Sleep"), fake.Dump(1, 1, "select", listing)}, "", ""},
		{"a stream of events", thrice(fake.Dump(1, 1, "select, 99 minutes", client+"GetContainerEvents"+grpc)), "", ""},
		{"a sandbox that takes the whole window", thrice(fake.Dump(1, 1, "select", client+"RunPodSandbox"+grpc)), "WaitingOnRuntime n1 PLEG", "RunPodSandbox"},
		{"a pull of unknown speed", thrice(fake.Dump(1, 1, "select, 2 minutes", client+"PullImage"+grpc)), "", ""},
		{"a stop within its grace period", thrice(fake.Dump(1, 1, "select", client+"StopContainer"+grpc)), "", ""},
		{"a sandbox that takes minutes", thrice(fake.Dump(1, 1, "select, 2 minutes", client+"RunPodSandbox"+grpc)), "WaitingOnRuntime n1 PLEG", "RunPodSandbox"},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := analyze(t, fake.Fleet(fake.Stacks(test.dumps...)).Write(t))
			if test.want == "" {
				expectFindings(t, report.Findings)
				return
			}
			expectFindings(t, report.Findings, test.want)
			expectText(t, report.Findings[0].Message, test.message)
			if groups := report.Goroutines[0]; groups.Node != "n1" || !groups.Groups[0].Stuck {
				t.Errorf("the first groups are %+v, want the node's stuck ones", groups)
			}
		})
	}
}

// facts is a node whose kubelet was profiled at 0.05 cores, and whose /proc changes in 30 seconds.
func facts(change func(*artifact.Process, *artifact.Stall)) fake.Files {
	files, process, stall := fake.Busy(0, 0), artifact.Process{PID: 7, UserSeconds: 100, SystemSeconds: 50, RSSBytes: 1 << 20}, artifact.Stall{}
	for i, moment := range []artifact.Moment{artifact.Before, artifact.After} {
		files[artifact.FactsFile(moment)] = fake.JSON(artifact.HostFacts{
			Time:     fake.Noon.Add(time.Duration(i) * 30 * time.Second),
			Daemons:  map[artifact.Daemon]artifact.Process{artifact.Kubelet: process},
			Pressure: map[string]artifact.Pressure{"io": {Some: &stall}},
		})
		change(&process, &stall)
	}
	return files
}

func TestFindingsFromFactsAndMetrics(t *testing.T) {
	steady := facts(func(p *artifact.Process, _ *artifact.Stall) { p.UserSeconds += 1.5 })
	for _, test := range []struct {
		name          string
		node          fake.Files
		want, message string
	}{
		{"steady", steady, "", ""},
		{"restarted", facts(func(p *artifact.Process, _ *artifact.Stall) { *p = artifact.Process{PID: 7, StartTicks: 9} }), "Restarted n1", "kubelet on n1 restarted"},
		{
			"in the kernel", facts(func(p *artifact.Process, _ *artifact.Stall) { p.UserSeconds, p.SystemSeconds = 103, 77 }),
			"UnexplainedCPU n1", "using 1.000 cores, 90% of it in the kernel, but its profile explains only 0.050 cores",
		},
		{"pressure", facts(func(_ *artifact.Process, s *artifact.Stall) { s.TotalMicroseconds += 18e6 }), "PressureOutlier n1", "waited for io for 60%"},
		{"quick in the window", fake.Readings(30, 0.004, 0.001, 1), "", ""},
		{"slow relists", fake.Readings(8, 2.5, 0.001, 0), "SlowPLEG n1", "2.5 s for a PLEG relist, on average over 8 relists"},
		{"no relist", fake.Readings(0, 0, 0.001, 0), "PLEGStalled n1", "no PLEG relist in 30 s"},
		{"slow calls", fake.Readings(30, 0.004, 0.8, 0), "SlowRuntime n1", "800 ms"},
		{"restarted, seen by a relay", fake.Readings(0, 0, 0, 500), "Restarted n1", "restarted"},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := analyze(t, fake.Fleet(test.node, steady).Write(t))
			expectFindings(t, report.Findings, slices.DeleteFunc([]string{test.want}, func(s string) bool { return s == "" })...)
			if test.want != "" {
				expectText(t, report.Findings[0].Message, test.message)
			}
		})
	}
}

func TestATimeoutIsAFindingAndAFailedNodeIsAGap(t *testing.T) {
	run := fake.Fleet(fake.Busy(0, 0), fake.Busy(0, 0))
	run.Errors = map[string][]artifact.Problem{"n2": {{Reason: "TargetTimeout", Daemon: artifact.Containerd, Message: "No answer."}}}
	run.Absent = []artifact.NodeRecord{{Name: "gone", Outcome: "Failed", Errors: []artifact.Problem{{Reason: "NodeGone", Message: "It was deleted."}}}}
	report := analyze(t, run.Write(t))

	expectFindings(t, report.Findings, "Unresponsive n2")
	want := []bundle.Gap{{Node: "gone", Reason: "NodeGone", Message: "It was deleted."}, {Node: "n2", Reason: "TargetTimeout", Message: "No answer."}}
	if !slices.Equal(report.Missing, want) {
		t.Errorf("missing: %+v, want %+v", report.Missing, want)
	}
	expectText(t, strings.Join(report.Notes, "\n"), "nothing to judge by for 1 of 3 nodes: gone")
}
func ownDump(t testing.TB) string {
	var dump strings.Builder
	must(t, pprof.Lookup("goroutine").WriteTo(&dump, 2))
	return dump.String()
}

func waitForLock(lock *sync.Mutex) {
	lock.Lock()
	defer lock.Unlock()
}

func TestARealLockIsFoundInRealDumps(t *testing.T) {
	var lock sync.Mutex
	var waiting sync.WaitGroup
	defer waiting.Wait()
	lock.Lock()
	defer lock.Unlock()
	for range 40 {
		waiting.Go(func() { waitForLock(&lock) })
	}
	for strings.Count(ownDump(t), "[sync.Mutex.Lock]") < 40 {
		runtime.Gosched()
	}
	run := fake.Run{Nodes: map[string]fake.Files{"here": fake.Stacks(ownDump(t), ownDump(t), ownDump(t))}}
	findings := analyze(t, run.Write(t)).Findings
	expectFindings(t, findings, "StuckOnLock here other")
	expectText(t, findings[0].Message, "40 goroutines of kubelet on here waited for a lock in diagnosis.waitForLock in all 3 dumps")
}
