package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("Stopping a Run", devClusterOnly, func() {
	It("by cancelling keeps what was collected, and starts no more nodes", func(ctx context.Context) {
		run := applyRun(ctx, "cancelled", "{duration: 10m, parallelism: 1, nodes: {names: [%s, %s]}}", node2, node3)
		podNodes := run.recordPods(ctx)
		var pod corev1.Pod
		Eventually(ctx, run.pods).Should(ContainElement(HaveField("Status.Phase", corev1.PodRunning), &pod))
		node := pod.Spec.NodeName
		folder := run.awaitProfiling(ctx, node)
		kubectl(ctx, "patch", "nobr", run.Name, "--type=merge", `--patch={"spec": {"cancel": true}}`)

		run.expectOutcome(ctx, v1alpha2.OutcomeCancelled)
		Expect(run.Status.Counts).To(Equal(&v1alpha2.NodeCounts{Total: 2, Cancelled: 2}))
		Expect(run.task(ctx, node).Status.Failures).To(ConsistOf(HaveField("Message", ContainSubstring("Profiles kept: 6"))))
		Expect(run.Status.Warnings).To(And(HaveLen(2), HaveEach(HaveField("Message", ContainSubstring("Missing or incomplete: CPU")))))
		folder.expectProfiles(defaultProfiles(daemonsOf(node)...)...)
		Expect(folder.verify().Outcome).To(BeEquivalentTo(v1alpha2.OutcomeCancelled))
		Expect(podNodes(ctx)).To(ConsistOf(node))
		Expect(runnersOn(node)).To(BeEmpty())
	})

	It("by cancelling counts a runner that its kubelet has yet to report", func(ctx context.Context) {
		run := applyRun(ctx, "cancelled-early", "{duration: 10m, profiles: [Heap, Goroutine, Allocs], nodes: {names: [%s]}}", node2)
		run.awaitCollecting(ctx, node2)
		Expect(api.Patch(ctx, &run.NodeObservabilityRun, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"cancel": true}}`)))).To(Succeed())

		run.expectOutcome(ctx, v1alpha2.OutcomeCancelled)
		Expect(run.task(ctx, node2).Status.Failures).To(ConsistOf(HaveField("Message", ContainSubstring("Profiles kept: 4"))))
		Expect(runnersOn(node2)).To(BeEmpty())
	})

	It("by deleting stops its Jobs, and keeps its files", func(ctx context.Context) {
		run := applyRun(ctx, "deleted", "{duration: 10m, nodes: {names: [%s]}}", node2)
		folder := run.awaitProfiling(ctx, node2)
		Expect(runnersOn(node2)).To(HaveLen(1))
		kubectl(ctx, "delete", "nobr", run.Name)

		Eventually(ctx, run.jobs).Should(BeEmpty())
		Eventually(ctx, run.pods).Should(BeEmpty())
		Expect(runnersOn(node2)).To(BeEmpty())
		folder.expectProfiles(defaultProfiles(daemonsOf(node2)...)...)
	})
})
