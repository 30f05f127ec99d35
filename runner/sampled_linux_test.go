package runner

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var onlyCPU = []v1alpha2.Profile{v1alpha2.ProfileCPU}

// expectSampled checks that the manifest marks just this file, and that it is of a stand-in daemon that keeps busy.
func (n *node) expectSampled(file string) {
	n.t.Helper()
	var marked []string
	for _, f := range n.manifest().Files {
		if f.Sampled {
			marked = append(marked, f.Path)
		}
	}
	n.Expect(marked).To(ConsistOf(file))
	p := n.profile(file)
	n.Expect(p.Comments).To(ContainElement(artifact.SampledComment))
	n.Expect(p.Function).To(ContainElement(HaveField("Name", HaveSuffix("runner.keepBusy"))))
	n.Expect(time.Duration(p.DurationNanos)).To(BeNumerically(">=", n.assignment.Collection.Duration.Duration))
}

// withoutSampling leaves out the warning that a machine which is busy with other tests can cause.
func withoutSampling(warnings []protocol.Fault) (others []protocol.Fault) {
	for _, w := range warnings {
		if w.Reason != v1alpha2.ReasonSamplingIncomplete {
			others = append(others, w)
		}
	}
	return others
}

func TestADaemonThatGivesNoCPUProfileIsSampled(t *testing.T) {
	startContainerd := func(n *node) {
		n.start("containerd", daemonConfig{Quiet: n.path("/run/containerd/containerd.sock"), Busy: true})
	}
	t.Run("a stock containerd in a default Run", func(t *testing.T) {
		n := newSampledNode(t, v1alpha2.RunSpec{Duration: seconds(2)})
		n.startKubelet(daemonConfig{})
		startContainerd(n)
		answer := n.run()
		n.Expect(answer).To(And(HaveField("Outcome()", v1alpha2.OutcomeSucceeded), HaveField("Collected", 4)))
		n.expectFaults(withoutSampling(answer.Warnings), fault(v1alpha2.ReasonProfilingDisabled, artifact.Containerd, "Goroutine", "Heap"))
		n.expectSampled("containerd-cpu.pprof")
		n.Expect(profile.Merge([]*profile.Profile{n.profile("kubelet-cpu.pprof"), n.profile("containerd-cpu.pprof")})).Error().To(Succeed())
	})
	t.Run("a runtime of which only the CPU was asked for, beside the whole node's", func(t *testing.T) {
		n := newSampledNode(t, v1alpha2.RunSpec{Duration: seconds(2), Targets: onlyRuntime, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU, v1alpha2.ProfileNodeCPU}})
		n.startKubelet(daemonConfig{})
		n.startCRIO(daemonConfig{Off: http.StatusNotFound, Busy: true})
		answer := n.run()
		n.expectFaults(append(answer.Failures, withoutSampling(answer.Warnings)...))
		n.Expect(n.profiles()).To(ConsistOf("crio-cpu.pprof", nodeCPUFile))
		n.expectSampled("crio-cpu.pprof")
	})
	t.Run("a kubelet whose handler is off", func(t *testing.T) {
		n := newSampledNode(t, v1alpha2.RunSpec{Duration: seconds(2), Targets: onlyKubelet, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU, v1alpha2.ProfileStacks}})
		n.startKubelet(daemonConfig{Off: http.StatusMethodNotAllowed, Busy: true})
		answer := n.run()
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
		n.expectFaults(answer.Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.Kubelet, "Stacks"))
		n.expectSampled("kubelet-cpu.pprof")
	})
	t.Run("one whose profiler is held", func(t *testing.T) {
		n := newSampledNode(t, v1alpha2.RunSpec{Duration: seconds(2), Targets: onlyRuntime})
		n.env.tuning.timeouts.Busy = time.Hour
		holdProfiler(n, n.startCRIO(daemonConfig{Busy: true}))
		n.expectFaults(n.run().Failures)
		n.expectSampled("crio-cpu.pprof")
	})
	t.Run("unless sampling is off", func(t *testing.T) {
		n := newSampledNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyCPU})
		n.assignment.Sampling.Disabled = true
		startContainerd(n)
		n.expectFaults(n.run().Failures, fault(v1alpha2.ReasonProfilingDisabled, artifact.Containerd))
		n.Expect(n.profiles()).To(BeEmpty())
	})
}

func TestWhereADaemonCannotBeSampledEitherTheRunSaysWhy(t *testing.T) {
	// The sampler refuses a process whose program it cannot see, as it does where the kernel refuses.
	hideProgram := func(n *node, d *standIn) {
		pid := strconv.Itoa(d.Process.Pid)
		n.Expect(os.Remove(filepath.Join(n.env.Host.Proc, pid))).To(Succeed())
		for _, entry := range must(os.ReadDir("/proc/" + pid)) {
			if entry.Name() != "exe" {
				n.link(filepath.Join("/proc", pid, entry.Name()), filepath.Join(n.env.Host.Proc, pid, entry.Name()))
			}
		}
	}
	unavailable := fault(v1alpha2.ReasonSamplingUnavailable, artifact.CRIO, "CPU")
	t.Run("with profiling off", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{})
		n.startKubelet(daemonConfig{})
		hideProgram(n, n.startCRIO(daemonConfig{Off: http.StatusNotFound}))
		answer := n.run()
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded))
		n.expectFaults(answer.Warnings, fault(v1alpha2.ReasonProfilingDisabled, artifact.CRIO, "CPU", "Goroutine", "Heap"), unavailable)
	})
	t.Run("with its profiler held", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: onlyCPU})
		n.env.tuning.timeouts.Busy = time.Second
		n.startKubelet(daemonConfig{})
		crio := n.startCRIO(daemonConfig{})
		hideProgram(n, crio)
		holdProfiler(n, crio)
		answer := n.run()
		n.expectFaults(answer.Failures, fault(v1alpha2.ReasonProfilerBusy, artifact.CRIO, "CPU"))
		n.expectFaults(answer.Warnings, unavailable)
	})
}
