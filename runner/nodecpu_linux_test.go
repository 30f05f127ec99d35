package runner

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
)

const nodeCPUFile = "node-cpu.pprof"

func samplingError() error {
	sampler, err := perf.Open(perf.Options{CPUFolder: "/sys/devices/system/cpu"})
	if err == nil {
		sampler.Close()
	}
	return err
}

func newSampledNode(t *testing.T, spec v1alpha2.RunSpec) *node {
	if err := samplingError(); err != nil {
		t.Skipf("This machine cannot be sampled: %v", err)
	}
	n := newNode(t, spec)
	n.link("/proc/kallsyms", filepath.Join(n.env.Host.Proc, "kallsyms"))
	return n
}

func TestNodeCPUNeedsNoDaemonAndKeepsWhatItHasWhenStopped(t *testing.T) {
	n := newSampledNode(t, v1alpha2.RunSpec{Duration: seconds(600), Profiles: []v1alpha2.Profile{v1alpha2.ProfileNodeCPU}})
	n.env.tuning.timeouts.Slice = time.Second
	n.startKubelet(daemonConfig{Off: 405})
	awaitAnswer, stop := n.runInBackground()
	n.Eventually(n.file, time.Minute).WithArguments(nodeCPUFile).Should(BeARegularFile())
	stop()

	answer := awaitAnswer()
	n.expectFaults(answer.Failures)
	n.Expect(answer).To(And(HaveField("Collected", 1), HaveField("Interrupted", true), HaveField("KnowsNodeCPU", true)))
	n.Expect(protocol.AnswerOf(n.manifest()).KnowsNodeCPU).To(BeTrue())
	n.Expect(n.profiles()).To(ConsistOf(nodeCPUFile))
	lasted := time.Duration(n.profile(nodeCPUFile).DurationNanos)
	n.Expect(lasted).To(And(BeNumerically(">=", time.Second), BeNumerically("<", 600*time.Second)))
	n.Expect(n.taken(nodeCPUFile).To.Sub(n.taken(nodeCPUFile).From)).To(BeNumerically("~", lasted, 10*time.Millisecond))
}

func TestImpliedNodeCPUChangesNoAnswer(t *testing.T) {
	run := func(n *node) {
		n.assignment.Collection.NodeCPUImplied = true
		n.startKubelet(daemonConfig{})
		answer := n.run()
		n.expectFaults(answer.Failures)
		n.Expect(answer.Collected).To(Equal(1))
		n.Expect(n.manifest().Warnings).NotTo(ContainElement(HaveField("Reason", HavePrefix("Sampling"))))
	}
	spec := v1alpha2.RunSpec{Duration: seconds(1), Targets: []v1alpha2.Target{v1alpha2.TargetKubelet}, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU}}
	t.Run("where it is taken", func(t *testing.T) {
		n := newSampledNode(t, spec)
		run(n)
		n.Expect(n.profiles()).To(ConsistOf("kubelet-cpu.pprof", nodeCPUFile))
	})
	t.Run("where it cannot be", func(t *testing.T) {
		n := newNode(t, spec)
		n.assignment.Sampling.Disabled = true
		run(n)
		n.Expect(n.profiles()).To(ConsistOf("kubelet-cpu.pprof"))
		n.Expect(os.ReadFile(n.file("runner.log"))).To(ContainSubstring("sampling was turned off"))
	})
}

func TestWhereNodeCPUCannotBeTakenTheRunGoesOnAndSaysWhy(t *testing.T) {
	spec := v1alpha2.RunSpec{Targets: []v1alpha2.Target{v1alpha2.TargetKubelet}, Profiles: []v1alpha2.Profile{v1alpha2.ProfileHeap, v1alpha2.ProfileNodeCPU}}
	expectPartial := func(n *node, why string) {
		answer := n.run()
		n.expectFaults(answer.Failures, fault(v1alpha2.ReasonSamplingUnavailable, "", "NodeCPU"))
		n.Expect(answer.Outcome()).To(Equal(v1alpha2.OutcomePartial))
		n.Expect(n.profiles()).To(ConsistOf("kubelet-heap.pprof"))
		n.Expect(n.manifest().Errors[0].Message).To(ContainSubstring(why))
		n.Expect(protocol.AnswerOf(n.manifest()).KnowsNodeCPU).To(BeTrue())
	}
	t.Run("the kernel refuses", func(t *testing.T) {
		if samplingError() == nil {
			t.Skip("This kernel allows it. Run the test as another user than root.")
		}
		n := newNode(t, spec)
		n.startKubelet(daemonConfig{})
		expectPartial(n, "the kernel")
	})
	t.Run("in a diagnosis, it fails no node", func(t *testing.T) {
		n := newNode(t, v1alpha2.RunSpec{Profiles: []v1alpha2.Profile{v1alpha2.ProfileCensus, v1alpha2.ProfileNodeCPU}})
		n.assignment.Sampling.Disabled = true
		n.startKubelet(daemonConfig{})
		answer := n.run()
		n.Expect(answer.Failures).NotTo(ContainElement(HaveField("Reason", v1alpha2.ReasonSamplingUnavailable)))
		n.Expect(answer.Warnings).To(ContainElement(HaveField("Reason", v1alpha2.ReasonSamplingUnavailable)))
		n.Expect(protocol.AnswerOf(n.manifest()).KnowsNodeCPU).To(BeTrue())
	})
	t.Run("away from the node, as a relay is", func(t *testing.T) {
		n := newNode(t, spec)
		certificate := n.path("/kubelet.crt")
		n.selfSigned(certificate, "127.0.0.1")
		n.startKubelet(daemonConfig{Certificate: certificate})
		n.env.Host, n.env.Kubelet.CAFile = Host{}, certificate
		expectPartial(n, "not on that node")
	})
}
