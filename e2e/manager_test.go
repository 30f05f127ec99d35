package e2e_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

var _ = Describe("The manager", devClusterOnly, func() {
	It("picks a Run up again after it is killed in its pod, whatever odd objects it must list", func(ctx context.Context) {
		odd := applyRun(ctx, "odd", "{duration: 0.05m, startTimeout: 1.000000001s, nodes: {selector: {matchLabels: {'': '*'}}}}").await(ctx)
		DeferCleanup(kubectlLater("delete", "nobr", odd.Name))
		kubectl(ctx, "patch", "nobr", odd.Name, "--subresource=status", "--type=merge",
			`--patch={"status": {"startTimestamp": "2026-01-01t00:00:00z", "plan": {"startTimeout": "soon"}}}`)

		run := applyRun(ctx, "survivor", "{duration: 3s}")
		podNodes := run.recordPods(ctx)
		run.awaitCollecting(ctx, node2)
		killOn(ctx, node1, "manager")
		run.expectWhole(ctx, allNodes...)
		Expect(podNodes(ctx)).To(ConsistOf(allNodes))
	})

	Context("outside a pod", Ordered, ContinueOnFailure, func() {
		BeforeAll(stopManager)

		It("neither repeats nor loses a node's work, at whatever stage it is killed", func(ctx context.Context) {
			run := applyRun(ctx, "crashes", "{duration: 2s, parallelism: 1}")
			podNodes := run.recordPods(ctx)
			killAt := func(stage string, reached func() bool) {
				By("killing it when " + stage)
				manager := exec.Command(program("manager"), "--leader-elect=false", "--health-probe-bind-address=0", "--log-level=error")
				manager.Env = append(os.Environ(), "RELATED_IMAGE_AGENT="+cluster.OperatorImage)
				stop := startInBackground(manager)
				Eventually(ctx, reached).WithPolling(time.Millisecond).Should(BeTrue())
				stop(syscall.SIGKILL)
			}
			counts := func() v1alpha2.NodeCounts { return ptr.Deref(run.refresh(ctx).Status.Counts, v1alpha2.NodeCounts{}) }

			killAt("it has a plan", func() bool { return run.refresh(ctx).Status.Plan != nil })
			killAt("a Task exists", func() bool { return len(run.tasks(ctx)) > 0 })
			killAt("the Run has started", func() bool { return run.refresh(ctx).Started() })
			killAt("a Job exists", func() bool { return len(run.jobs(ctx)) > 0 })
			By("letting that Job end while there is no manager")
			Eventually(ctx, run.pods).Should(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded)))
			killAt("a result is recorded", func() bool {
				return slices.ContainsFunc(run.tasks(ctx), func(t v1alpha2.NodeObservabilityTask) bool { return t.Finished() })
			})
			killAt("the second runner is at work", func() bool { return counts().Succeeded+counts().Running >= 2 })
			killAt("the last Job exists", func() bool { return len(run.jobs(ctx)) == len(allNodes) })
			killAt("the Run has finished", func() bool { return run.refresh(ctx).Finished() })

			run.expectWhole(ctx, allNodes...)
			Expect(podNodes(ctx)).To(ConsistOf(allNodes))
			expectOneAtATime(run.folder(ctx, node1), run.folder(ctx, node2), run.folder(ctx, node3))
		})

		It("works under make run, in the namespaces that WATCH_NAMESPACE lists", func(ctx context.Context) {
			allowed, barred, unwatched := createNamespace(ctx, "allowed"), createNamespace(ctx, "barred"), createNamespace(ctx, "unwatched")
			applySettings(ctx, "{allowedNamespaces: [%s, %s]}", allowed, unwatched)
			makeRun := exec.Command("make", "--directory="+checkout, "run", "KUBECTL="+kubectlPath, "IMG="+cluster.OperatorImage, "PROBE_ADDRESS=0")
			makeRun.Env = append(os.Environ(), "WATCH_NAMESPACE="+allowed+", "+barred)
			startInBackground(makeRun)

			spec := "{duration: 1s, nodes: {names: [" + node2 + "]}}"
			ignored := applyRunIn(ctx, unwatched, "ignored", spec)
			applyRunIn(ctx, barred, "barred", spec).expectFailure(ctx, "", v1alpha2.ReasonNamespaceNotAllowed, "kubectl patch nodeobservability")
			own := applyRun(ctx, "own", "{duration: 1s, nodes: {names: [%s]}}", node3)
			applyRunIn(ctx, allowed, "allowed", spec).expectWhole(ctx, node2)
			own.expectWhole(ctx, node3)
			Expect(ignored.refresh(ctx).Status).To(BeZero())
		})
	})
})
