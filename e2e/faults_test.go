package e2e_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// These faults each take half a minute to be told, so one Run meets them all.
var _ = Describe("A Run on nodes that are in trouble", devClusterOnly, Ordered, ContinueOnFailure, func() {
	const (
		absent    = "no-such-node"
		busy      = node2
		dead      = node3
		imageless = "imageless"
	)
	// The node that is to be deleted is first used to show that any name works.
	odd := strings.Repeat(strings.Repeat("n", 62)+".", 4) + "x"
	var run, midway, deleted *testRun

	BeforeAll(func(ctx context.Context) {
		concurrently(
			func() { addNode(ctx, cluster.NodeSpec{Name: odd, Hostname: "another-name"}) },
			func() { addNode(ctx, cluster.NodeSpec{Name: imageless}) },
		)
	})

	It("profiles a cordoned, NoExecute-tainted node with a 253-character name and another hostname", func(ctx context.Context) {
		Expect(odd).To(HaveLen(253))
		Expect(kubectl(ctx, "get", "nodes", "--selector=kubernetes.io/hostname=another-name", "--output=name")).To(ContainSubstring(odd))
		kubectl(ctx, "cordon", odd)
		kubectl(ctx, "taint", "node", odd, "e2e=keep-out:NoExecute")
		applyRun(ctx, strings.Repeat("r", 57), "{duration: 2s, nodes: {names: [%s]}}", odd).expectWhole(ctx, odd)
	})

	Context("all at once", func() {
		BeforeAll(func(ctx context.Context) {
			const stacks = "{duration: %s, profiles: [Heap, Goroutine, Stacks], nodes: {names: [%s]}}"
			onNode(ctx, imageless, "ctr", "--namespace=k8s.io", "images", "remove", cluster.OperatorImage)
			holdCPUProfiler(ctx, busy)
			keepBusy(busy)
			deleted, midway = applyRun(ctx, "deleted", stacks, "10m", dead), applyRun(ctx, "midway", stacks, "20s", dead)
			deleted.awaitRunning(ctx, dead)
			midway.awaitRunning(ctx, dead)
			midway.awaitCollecting(ctx, dead)
			stopKubelet(ctx, dead)

			// With Auto, the dead node would wait out startTimeout and then get a relay.
			run = applyRun(ctx, "trouble", "{executor: Job, duration: 15s, nodes: {names: [%s]}}",
				strings.Join([]string{node1, busy, dead, absent, imageless, odd}, ", "))
			run.awaitRunning(ctx, odd)
			Expect(dev.Node(odd).Remove(ctx)).To(Succeed())
		})

		It("can be deleted while its node is dead", func(ctx context.Context) {
			kubectl(ctx, "delete", "nobr", deleted.Name, "--timeout=30s")
			Eventually(ctx, deleted.tasks).Should(BeEmpty())
			Eventually(ctx, deleted.jobs).Should(BeEmpty())
		})

		It("ends well before startTimeout, and keeps the healthy node's results whole", func(ctx context.Context) {
			run.expectOutcome(ctx, v1alpha2.OutcomePartial).expectWhole(ctx, node1)
			Expect(run.Status.Counts).To(Equal(&v1alpha2.NodeCounts{Total: 6, Succeeded: 2, Failed: 4}))
			Expect(run.Status.FinishedTimestamp.Sub(run.Status.StartTimestamp.Time)).To(BeNumerically("<", run.Spec.StartTimeout.Duration))
		})

		It("tells of a named node that does not exist", func(ctx context.Context) {
			run.expectFailure(ctx, absent, v1alpha2.ReasonNodeNotFound, "kubectl get nodes")
		})

		It("tells of a node that was deleted mid-run", func(ctx context.Context) {
			run.expectFailure(ctx, odd, v1alpha2.ReasonNodeGone, "pick another node")
		})

		It("tells of a missing image", func(ctx context.Context) {
			run.expectFailure(ctx, imageless, v1alpha2.ReasonImagePullFailed, "connection refused. Check the manager's RELATED_IMAGE_AGENT")
		})

		It("samples a kubelet that an outside profiler holds", func(ctx context.Context) {
			run.expectWhole(ctx, busy)
			run.folder(ctx, busy).expectSampled("kubelet-cpu.pprof")
			Expect(pprofTop(ctx, run.folder(ctx, busy).file("kubelet-cpu.pprof"))).To(ContainSubstring(ownSymbols[artifact.Kubelet]))
		})

		It("tells of a kubelet that was stopped beforehand", func(ctx context.Context) {
			run.expectFailure(ctx, dead, v1alpha2.ReasonNodeNotReady, "runner collect")
		})

		It("tells of a kubelet that was stopped mid-run, whose files are on the node", func(ctx context.Context) {
			midway.expectFailure(ctx, dead, v1alpha2.ReasonNodeNotReady, "host directory")
			midway.folder(ctx, dead).expectProfiles(profileFiles(daemonsOf(dead), "heap", "goroutine")...)
		})

		It("runs nothing late when the kubelet is back", func(ctx context.Context) {
			late := run.folder(ctx, dead)
			Expect(dev.Node(dead).StartKubelet(ctx)).To(Succeed())
			Eventually(ctx, deleted.pods).Should(BeEmpty())
			Eventually(ctx, run.pods).ShouldNot(ContainElement(HaveField("Spec.NodeName", dead)))
			Eventually(ctx, runnersOn).WithArguments(dead).Should(BeEmpty())
			Expect(string(late)).NotTo(BeAnExistingFile())
		})
	})
})

// holdCPUProfiler keeps a kubelet's CPU profiler taken, as another tool would.
func holdCPUProfiler(ctx context.Context, node string) {
	GinkgoHelper()
	keepAsking(node, "/debug/pprof/profile?seconds=600")
	Eventually(ctx, askKubelet).WithArguments(node, "/debug/pprof/profile?seconds=1").Should(MatchError(ContainSubstring("already in use")))
}
