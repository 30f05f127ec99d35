package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("A Run that is disturbed", devClusterOnly, func() {
	It("tells of a runtime that restarted and a runner that was killed", func(ctx context.Context) {
		run := applyRun(ctx, "disturbed", "{duration: 12s}")
		podNodes := run.recordPods(ctx)
		concurrently(func() {
			run.awaitCollecting(ctx, node2)
			run.awaitRunning(ctx, node2)
			Expect(dev.Node(node2).RestartRuntime(ctx, cluster.RuntimeOptions{})).To(Succeed())
		}, func() {
			run.awaitCollecting(ctx, node3)
			killOn(ctx, node3, "runner", "job")
		})

		run.expectOutcome(ctx, v1alpha2.OutcomePartial).expectWhole(ctx, node1)
		run.expectFailure(ctx, node2, v1alpha2.ReasonTargetRestarted, "Read its log")
		run.folder(ctx, node2).expectProfiles(append(defaultProfiles(artifact.Kubelet), profileFiles(daemonsOf(node2)[1:], "heap", "goroutine")...)...)
		run.expectFailure(ctx, node3, v1alpha2.ReasonRunnerDied, "killed by signal 9. What it had saved is still on the node")
		Expect(run.folder(ctx, node3).profile("kubelet-heap.pprof").Sample).NotTo(BeEmpty())
		Expect(run.folder(ctx, node3).file(artifact.ManifestFile)).NotTo(BeAnExistingFile())
		Expect(podNodes(ctx)).To(ConsistOf(allNodes))
	})

	It("tells of a full disk, and of a deleted Job, which it never runs again", func(ctx context.Context) {
		fillHostDir(ctx, node2)
		run := applyRun(ctx, "disturbed", "{duration: 10s}")
		podNodes := run.recordPods(ctx)
		run.awaitCollecting(ctx, node3)
		kubectl(ctx, "delete", "jobs", "--wait=false", "--selector="+v1alpha2.LabelTask+"="+run.task(ctx, node3).Name)

		run.expectOutcome(ctx, v1alpha2.OutcomePartial).expectWhole(ctx, node1)
		run.expectFailure(ctx, node2, v1alpha2.ReasonDiskFull, "Free space on that disk")
		run.expectFailure(ctx, node3, v1alpha2.ReasonJobDeleted, "Create a new Run")
		Eventually(ctx, runnersOn).WithArguments(node3).Should(BeEmpty())
		Expect(podNodes(ctx)).To(ConsistOf(allNodes))
		Expect(run.jobs(ctx)).NotTo(ContainElement(HaveField("Spec.Template.Spec.NodeName", node3)))
	})

	It("tells within seconds that Pod Security refuses its pods, with a remedy that works", func(ctx context.Context) {
		const remedy = "kubectl label namespace " + namespace + " pod-security.kubernetes.io/enforce=privileged --overwrite"
		DeferCleanup(kubectlLater(strings.Fields(remedy)[1:]...))
		kubectl(ctx, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=baseline", "--overwrite")

		run := applyRun(ctx, "refused", "{startTimeout: 1h, nodes: {names: [%s]}}", node2).expectOutcome(ctx, v1alpha2.OutcomeFailed)
		run.expectFailure(ctx, node2, v1alpha2.ReasonAdmissionDenied, remedy)
		Expect(run.Status.FinishedTimestamp.Sub(run.CreationTimestamp.Time)).To(BeNumerically("<", 20*time.Second))
		Eventually(ctx, run.jobs).Should(BeEmpty(), "A Job that stays would start once the policy allows it.")
	})
})

// fillHostDir covers a node's host directory with a small file system that is full.
func fillHostDir(ctx context.Context, node string) {
	GinkgoHelper()
	const size = 1 << 20
	dir := dev.Node(node).Path(defaultHostDir)
	Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
	onNode(ctx, node, "mount", "-t", "tmpfs", "-o", fmt.Sprint("size=", size), "full", defaultHostDir)
	DeferCleanup(func(ctx context.Context) { onNode(ctx, node, "umount", "-l", defaultHostDir) })
	Expect(os.WriteFile(filepath.Join(dir, "filler"), make([]byte, size+1), 0o600)).To(MatchError(syscall.ENOSPC))
}
