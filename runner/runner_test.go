package runner

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/source"
)

var (
	onlyKubelet = []v1alpha2.Target{v1alpha2.TargetKubelet}
	onlyRuntime = []v1alpha2.Target{v1alpha2.TargetRuntime}
	onlyHeap    = []v1alpha2.Profile{v1alpha2.ProfileHeap}
)

func (n *node) profile(name string) *profile.Profile {
	return must(profile.ParseData(must(os.ReadFile(n.file(name)))))
}

func (n *node) facts(moment artifact.Moment) (facts artifact.HostFacts) {
	n.Expect(json.Unmarshal(must(os.ReadFile(n.file(artifact.FactsFile(moment)))), &facts)).To(Succeed())
	return facts
}

func TestCollectsEveryKindFromBothDaemons(t *testing.T) {
	// NodeCPU is of no daemon, and takes root.
	kinds := slices.DeleteFunc(v1alpha2.Profiles(), func(p v1alpha2.Profile) bool { return p == v1alpha2.ProfileNodeCPU })
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(2), Profiles: kinds})
	daemons := map[artifact.Daemon]*standIn{artifact.Kubelet: n.startKubelet(daemonConfig{}), artifact.CRIO: n.startCRIO(daemonConfig{})}

	answer := n.run()

	n.expectFaults(append(answer.Failures, warnings(answer)...))
	n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
	var want []string
	for name, d := range daemons {
		for _, suffix := range []string{
			"cpu.pprof", "heap.pprof", "goroutine.pprof", "allocs.pprof", "block.pprof", "mutex.pprof",
			"trace.out", "stacks-1.txt", "stacks-2.txt", "stacks-3.txt",
		} {
			want = append(want, string(name)+"-"+suffix)
		}
		cpu := n.profile(string(name) + "-cpu.pprof")
		n.Expect(cpu.PeriodType.Type).To(Equal("cpu"))
		// Go starts a profile's clock in a goroutine that may be scheduled late. The manifest's exact times are checked below.
		n.Expect(time.Duration(cpu.DurationNanos).Round(time.Second)).To(BeNumerically(">=", 2*time.Second))

		before, after := n.facts(artifact.Before).Daemons[name], n.facts(artifact.After).Daemons[name]
		n.Expect(before.PID).To(Equal(d.Process.Pid))
		n.Expect(before.Started).To(BeTemporally("~", time.Now(), 5*time.Minute))
		n.Expect([]int64{before.RSSBytes, int64(before.Threads), int64(before.OpenFiles)}).To(HaveEach(BeNumerically(">", 0)))
		n.Expect(after.Same(before)).To(BeTrue())
	}
	n.Expect(n.profiles()).To(ConsistOf(want))
	n.Expect(n.file(artifact.MetricsFile(artifact.After))).To(BeARegularFile())
	n.Expect(os.ReadFile(n.file(artifact.LogFile))).To(And(ContainSubstring("Finished"), Not(ContainSubstring(testToken))))

	kubelet, crio := n.profile("kubelet-cpu.pprof"), n.profile("crio-cpu.pprof")
	n.Expect(time.Unix(0, kubelet.TimeNanos)).To(BeTemporally("~", time.Unix(0, crio.TimeNanos), 2*time.Second), "they must overlap")

	manifest, collected := n.manifest(), 0
	for _, file := range manifest.Files {
		kind, _ := artifact.Identify(file.Path)
		n.Expect(kind).NotTo(BeNil(), "%s is not in the catalogue", file.Path)
		if kind.Collected {
			collected++
		}
		n.Expect(file.Taken.From).To(BeTemporally(">=", manifest.Started), file.Path)
		n.Expect(file.Taken.To).To(BeTemporally(">=", file.Taken.From), file.Path)
	}
	n.Expect(collected).To(Equal(answer.Collected), "the catalogue and the sources must agree on what counts")
	for _, timed := range []string{"kubelet-cpu.pprof", "crio-allocs.pprof", "crio-trace.out"} {
		n.Expect(n.taken(timed).To.Sub(n.taken(timed).From)).To(BeNumerically(">=", 2*time.Second), timed)
	}
	n.Expect(n.taken("crio-stacks-3.txt").From).To(BeTemporally(">", n.taken("crio-stacks-1.txt").From.Add(time.Second)))
}

func TestAKubeletThatFreezesDoesNotCostTheNodesClosingReadings(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(600), Targets: onlyRuntime, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU}})
	kubelet, crio := n.startKubelet(daemonConfig{}), n.startCRIO(daemonConfig{})
	answer, stop := n.runInBackground()
	n.awaitRequest(crio, "/debug/pprof/profile")
	n.Eventually(n.file, time.Minute).WithArguments(artifact.MetricsFile(artifact.Before)).Should(BeARegularFile())
	n.freeze(kubelet)
	stop()

	n.Expect(answer().Warnings).To(ContainElement(HaveField("Items", ConsistOf("kubelet metrics"))))
	n.Expect(n.taken(artifact.FactsFile(artifact.After)).From).To(BeTemporally("<", n.manifest().Finished.Add(-3*time.Second)))
}

func TestTheKubeletsMetricsSpanAHangRunThatHasNoProfileToWaitFor(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(3), Targets: onlyRuntime, Profiles: []v1alpha2.Profile{v1alpha2.ProfileStacks}})
	n.startKubelet(daemonConfig{})

	n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonTargetUnreachable, ""))
	n.Expect(n.taken(artifact.MetricsFile(artifact.After)).From).To(BeTemporally(">=", n.manifest().Started.Add(3*time.Second)))
}

func TestProfilingOff(t *testing.T) {
	off := fault(v1alpha2.ReasonProfilingDisabled, artifact.CRIO)
	t.Run("in a runtime that was not named is a warning", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: onlyHeap})
		n.startKubelet(daemonConfig{})
		n.startCRIO(daemonConfig{Off: http.StatusNotFound})
		answer := n.run()
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
		n.expectFaults(answer.Warnings, off)
		n.Expect(n.manifest().Warnings[0].Message).To(ContainSubstring("ENABLE_PROFILE_UNIX_SOCKET=true"))
	})
	t.Run("in a runtime that was named is a failure", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: onlyHeap, Targets: v1alpha2.Targets()})
		n.startKubelet(daemonConfig{})
		n.startCRIO(daemonConfig{Off: http.StatusNotFound})
		answer := n.run()
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
		n.expectFaults(answer.Failures, off)
	})
	t.Run("in the kubelet keeps its metrics", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet})
		n.assignment.Sampling.Disabled = true
		n.startKubelet(daemonConfig{Off: http.StatusMethodNotAllowed})
		answer := n.run()
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeFailed))
		n.expectFaults(answer.Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.Kubelet))
		n.Expect(n.file(artifact.MetricsFile(artifact.Before))).To(BeARegularFile())
	})
}

// holdProfiler returns once an outside profiler has CRI-O's CPU slot.
func holdProfiler(n *node, crio *standIn) (release func()) {
	client := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", n.path("/run/crio/crio.sock"))
	}}}
	statuses := make(chan int, 2)
	ctx, cancel := context.WithCancel(n.t.Context())
	for range 2 { // One of the two gets the slot, and the other's refusal shows that it has.
		go func() {
			request := must(http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/debug/pprof/profile?seconds=600", http.NoBody))
			if response, err := client.Do(request); err == nil {
				response.Body.Close()
				statuses <- response.StatusCode
			}
		}()
		n.awaitRequest(crio, "/debug/pprof/profile?seconds=600")
	}
	n.Expect(<-statuses).To(Equal(http.StatusInternalServerError))
	return cancel
}

func TestABusyProfilerWithSamplingOff(t *testing.T) {
	newNode := func(t *testing.T, spec v1alpha2.RunSpec) *node {
		n := newNode(t, spec)
		n.assignment.Sampling.Disabled = true
		return n
	}
	t.Run("is waited for", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime})
		crio := n.startCRIO(daemonConfig{})
		release := holdProfiler(n, crio)
		answer, _ := n.runInBackground()
		n.awaitRequest(crio, "/debug/pprof/profile?seconds=1")
		n.awaitRequest(crio, "/debug/pprof/profile?seconds=1")
		release()
		n.Expect(answer().Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
	})
	t.Run("is not waited for by a diagnosis, and fails none", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: v1alpha2.DiagnosisProfiles()})
		n.env.tuning.timeouts.Busy = time.Hour
		holdProfiler(n, n.startCRIO(daemonConfig{}))
		answer := n.run()
		n.Expect(answer.Failures).NotTo(ContainElement(HaveField("Daemon", artifact.CRIO)))
		n.Expect(answer.Warnings).To(ContainElement(And(HaveField("Reason", v1alpha2.ReasonProfilerBusy), HaveField("Items", ConsistOf("CPU")))))
	})
	t.Run("costs only the CPU profile", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime})
		n.env.tuning.timeouts.Busy = time.Second
		holdProfiler(n, n.startCRIO(daemonConfig{}))
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonProfilerBusy, artifact.CRIO, "CPU"))
		n.Expect(n.profiles()).To(ConsistOf("crio-heap.pprof", "crio-goroutine.pprof"))
	})
}

func TestRuntimeThatDiesMidProfile(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(600), Targets: onlyRuntime})
	n.env.tuning.timeouts.Window = time.Minute
	crio := n.startCRIO(daemonConfig{})
	answer, _ := n.runInBackground()
	n.awaitRequest(crio, "/debug/pprof/profile")
	n.Expect(crio.Process.Kill()).To(Succeed()) // Nobody reaps it, so it stays in /proc.

	n.expectFaults(answer().Failures, fault(v1alpha2.ReasonTargetRestarted, artifact.CRIO, "CPU"))
	n.Expect(n.profiles()).To(ConsistOf("crio-heap.pprof", "crio-goroutine.pprof"))
}

func TestFrozenRuntimeDoesNotCostTheKubelet(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{})
	n.startKubelet(daemonConfig{})
	n.freeze(n.startCRIO(daemonConfig{}))

	n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonTargetTimeout, artifact.CRIO))
	n.Expect(n.profiles()).To(ConsistOf("kubelet-cpu.pprof", "kubelet-heap.pprof", "kubelet-goroutine.pprof"))
	n.Expect(n.facts(artifact.Before).Daemons).To(HaveKey(artifact.CRIO))
}

func TestWhatDoesNotParseIsNotCollected(t *testing.T) {
	for path, kind := range map[string]v1alpha2.Profile{
		"/debug/pprof/heap": v1alpha2.ProfileHeap, "/debug/pprof/trace": v1alpha2.ProfileTrace, "/debug/pprof/goroutine": v1alpha2.ProfileStacks,
	} {
		t.Run(string(kind), func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: []v1alpha2.Profile{kind}})
			n.startCRIO(daemonConfig{Garbage: path})
			answer := n.run()
			n.expectFaults(answer.Failures, fault(v1alpha2.ReasonInvalidProfile, artifact.CRIO, string(kind)))
			n.Expect(answer.Failures[0].Detail).NotTo(ContainSubstring("\x1b"))
			n.Expect(n.profiles()).To(BeEmpty())
		})
	}
}

func TestATraceThatTheParserRefusesIsKeptButNotCounted(t *testing.T) {
	// A batch in which goroutine 17 leaves a system call that it never entered, and the clock's frequency.
	tangled := []byte("go 1.19 trace\x00\x00\x00" + "\x41\x00\x01" + "\xdd\x04\x01\x11\x01\x00" + "\x02\x01")
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: []v1alpha2.Profile{v1alpha2.ProfileTrace}})
	n.startCRIO(daemonConfig{Trace: tangled})

	answer := n.run()
	n.Expect(answer.Collected).To(BeZero())
	n.expectFaults(answer.Failures, fault(v1alpha2.ReasonInvalidProfile, artifact.CRIO, "Trace"))
	n.Expect(answer.Failures[0].Detail).To(Equal("no consistent ordering of events possible, in a trace that is kept as crio-trace.out"))
	n.Expect(n.profiles()).To(ConsistOf("crio-trace.out"))
	n.Expect(os.ReadFile(n.file("crio-trace.out"))).To(Equal(tangled))
}

func TestStopKeepsFinishedSlices(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(600), Targets: onlyRuntime})
	n.env.tuning.timeouts.Slice = time.Second
	crio := n.startCRIO(daemonConfig{})
	answer, stop := n.runInBackground()
	for range 4 {
		n.awaitRequest(crio, "/debug/pprof/profile?seconds=1")
	}
	n.Expect(n.file("crio-cpu.pprof")).To(BeARegularFile(), "a crash must find the slices on disk")
	n.Expect(n.file(artifact.ManifestFile)).NotTo(BeAnExistingFile())
	stop()

	n.Expect(answer()).To(And(HaveField("Interrupted", true), HaveField("Collected", 3), HaveField("Failures", BeEmpty())))
	// Three slices have finished. Go can record a little under a second for each, so the bound is between two and three.
	n.Expect(time.Duration(n.profile("crio-cpu.pprof").DurationNanos)).To(BeNumerically(">=", 2500*time.Millisecond))
	n.Expect(n.manifest().Outcome).To(Equal("Cancelled"))
}

func TestStopKeepsTheProfilesThatAreUnderWay(t *testing.T) {
	kinds := []v1alpha2.Profile{v1alpha2.ProfileCPU, v1alpha2.ProfileTrace, v1alpha2.ProfileAllocs}
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(120), Profiles: kinds})
	n.env.tuning.timeouts.EarlyEnd = time.Minute
	daemons := []*standIn{n.startKubelet(daemonConfig{}), n.startCRIO(daemonConfig{})}
	answer, stop := n.runInBackground()
	for _, d := range daemons {
		for range kinds {
			n.Eventually(d.requests, time.Minute, time.Millisecond).Should(Receive(ContainSubstring("?seconds=")))
		}
	}
	stop()

	got := answer()
	n.Expect(got).To(And(HaveField("Interrupted", true), HaveField("Collected", 4), HaveField("Failures", BeEmpty())))
	n.Expect(n.profiles()).To(ConsistOf("kubelet-cpu.pprof", "crio-cpu.pprof", "kubelet-trace.out", "crio-trace.out"))
	n.Expect(time.Duration(n.profile("kubelet-cpu.pprof").DurationNanos)).To(BeNumerically("<", 30*time.Second))
	n.expectFaults(got.Warnings,
		fault(v1alpha2.ReasonCancelled, artifact.CRIO, "Allocs", "CPU", "Trace"),
		fault(v1alpha2.ReasonCancelled, artifact.Kubelet, "Allocs", "CPU", "Trace"))
	n.Expect(n.manifest().Warnings[0].Message).To(ContainSubstring("stopped before its end. Missing or incomplete: Allocs, CPU, Trace."))
}

func TestStopDoesNotWaitLongForAFrozenDaemon(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Duration: seconds(600), Targets: onlyRuntime, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU}})
	n.allow(time.Hour, "CPU")
	crio := n.startCRIO(daemonConfig{})
	answer, stop := n.runInBackground()
	n.awaitRequest(crio, "/debug/pprof/profile")
	n.freeze(crio)
	stop()

	n.Expect(answer()).To(And(HaveField("Interrupted", true), HaveField("Collected", 0), HaveField("Failures", BeEmpty())))
}

func TestSecondRunner(t *testing.T) {
	setUp := func(t *testing.T) (*node, *standIn) {
		n := newNode(t, v1alpha2.RunSpec{Duration: seconds(2), Targets: v1alpha2.Targets()})
		return n, n.startCRIO(daemonConfig{})
	}
	t.Run("waits for the first and repeats its answer", func(t *testing.T) {
		n, crio := setUp(t)
		first, _ := n.runInBackground()
		n.awaitRequest(crio, "/debug/pprof/profile")
		second := n.run()
		n.Expect(second).To(Equal(first()))
		n.Expect(second.Outcome()).To(Equal(v1alpha2.OutcomePartial))
		n.Expect(crio.requests).NotTo(Receive())
	})
	t.Run("reports a first that died", func(t *testing.T) {
		n, _ := setUp(t)
		n.run()
		n.Expect(os.Remove(n.file(artifact.ManifestFile))).To(Succeed())
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonRunnerDied, ""))
	})
}

func TestLateRunnerDoesNothing(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{})
	n.assignment.NotAfter = time.Now().Add(-time.Minute)
	n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonPodNotStarted, ""))
	n.Expect(n.file("")).NotTo(BeAnExistingFile())
}

func TestANewSourceIsOneValueInTheList(t *testing.T) {
	uptime := collect.Source{
		Name:   "uptime",
		Scope:  collect.Node,
		Phase:  collect.Before | collect.After,
		Budget: collect.Budget{Time: time.Minute, Bytes: 4},
		Take: func(ctx context.Context, w *collect.Work) error {
			return w.Gather(ctx, "host/uptime-"+string(w.Moment())+".txt", func(_ context.Context, out io.Writer) error {
				_, err := io.WriteString(out, "123456")
				return err
			})
		},
	}
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU}})
	n.startKubelet(daemonConfig{})
	n.startCRIO(daemonConfig{})
	n.env.tuning.sources = func(find source.FindScript) []collect.Source { return append(source.All(find), uptime) }

	answer := n.run()

	n.Expect(answer).To(And(HaveField("Outcome()", v1alpha2.OutcomeSucceeded), HaveField("Collected", 1)))
	n.Expect(n.read("host/uptime-after.txt")).To(Equal("1234"))
	n.expectFaults(answer.Warnings, fault(v1alpha2.ReasonEvidenceIncomplete, "", "uptime"))
	window := n.taken("crio-cpu.pprof")
	n.Expect(n.taken("host/uptime-before.txt").To).To(BeTemporally("<", window.From))
	n.Expect(n.taken("host/uptime-after.txt").From).To(BeTemporally(">", window.To))
}
