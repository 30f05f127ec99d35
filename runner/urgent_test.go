package runner

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// faultsOf leaves out the node's own, which depend on what the test's user may read.
func faultsOf(faults []protocol.Fault) (ofDaemons []protocol.Fault) {
	for _, f := range faults {
		if f.Daemon != "" {
			ofDaemons = append(ofDaemons, f)
		}
	}
	return ofDaemons
}

// timedOut returns the daemons that a report will call unresponsive.
func timedOut(answer protocol.Answer) (daemons []artifact.Daemon) {
	for _, f := range answer.Failures {
		if f.Reason == v1alpha2.ReasonTargetTimeout {
			daemons = append(daemons, f.Daemon)
		}
	}
	return daemons
}

func TestADiagnosisDoesNotWaitForAStuckDaemon(t *testing.T) {
	// diagnose gives each request an hour, so a runner that waits for one does not end.
	diagnose := func(t *testing.T, duration int) *node {
		n := newNode(t, v1alpha2.RunSpec{Duration: seconds(duration), Profiles: v1alpha2.DiagnosisProfiles()})
		n.env.tuning.timeouts.Connect = 4 * time.Second
		n.allow(time.Hour, "kubelet metrics", "CPU", "Heap", "Goroutine", "Stacks")
		return n
	}
	expectPrompt := func(n *node, answer protocol.Answer, stuck artifact.Daemon) {
		n.t.Helper()
		n.Expect(timedOut(answer)).To(ConsistOf(stuck))
		n.Expect(answer.Interrupted).To(BeFalse())
		n.Expect(n.manifest().Finished).To(BeTemporally("<", n.manifest().Started.Add(15*time.Second)))
	}
	t.Run("a runtime, which hangs the kubelet's metrics too", func(t *testing.T) {
		n := diagnose(t, 1)
		n.startKubelet(daemonConfig{Hangs: "/metrics"})
		n.freeze(n.startQuietContainerd())
		expectPrompt(n, n.run(), artifact.Containerd)
		n.Expect(n.profiles()).To(ContainElement("kubelet-cpu.pprof"))
	})
	t.Run("a kubelet", func(t *testing.T) {
		n := diagnose(t, 1)
		n.freeze(n.startKubelet(daemonConfig{}))
		n.startCRIO(daemonConfig{})
		expectPrompt(n, n.run(), artifact.Kubelet)
		n.Expect(n.profiles()).To(ContainElement("crio-cpu.pprof"))
	})
	t.Run("one that stops within the window", func(t *testing.T) {
		n := diagnose(t, 3)
		kubelet := n.startKubelet(daemonConfig{})
		n.startCRIO(daemonConfig{})
		answer, _ := n.runInBackground()
		n.awaitRequest(kubelet, "/debug/pprof/profile")
		n.freeze(kubelet)
		expectPrompt(n, answer(), artifact.Kubelet)
		n.Expect(n.profiles()).To(ContainElements("kubelet-heap.pprof", "crio-cpu.pprof"))
	})
}

func TestADiagnosisWaitsForASlowDaemon(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: onlyRuntime, Profiles: v1alpha2.DiagnosisProfiles()})
	crio := n.startCRIO(daemonConfig{})
	n.freeze(crio)
	// Its first answer comes long after the window of 1 s.
	defer time.AfterFunc(4*time.Second, func() { _ = crio.Process.Signal(syscall.SIGCONT) }).Stop()
	n.Expect(timedOut(n.run())).To(BeEmpty())
	n.Expect(n.profiles()).To(ContainElements(append(stacksOf(artifact.CRIO), "crio-cpu.pprof")))
}

func TestACensusNeedsNoProfiler(t *testing.T) {
	n := newNode(t, v1alpha2.RunSpec{Targets: v1alpha2.Targets(), Profiles: onlyCensus})
	n.startKubelet(daemonConfig{Off: http.StatusMethodNotAllowed})
	n.startQuietContainerd()
	answer := n.run()
	n.Expect(faultsOf(append(answer.Failures, answer.Warnings...))).NotTo(ContainElement(
		And(HaveField("Reason", v1alpha2.ReasonProfilingDisabled), HaveField("Items", BeEmpty()))))
}
