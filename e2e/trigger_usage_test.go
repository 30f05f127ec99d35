package e2e_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/e2e/faults"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// armUsageTrigger applies a Trigger with one usage source, for one node, and waits until it is Ready.
func armUsageTrigger(ctx context.Context, name, node, usage, runSpec string) {
	GinkgoHelper()
	spec := "{when: [{usage: " + usage + "}], peers: 0, nodeSelector: {kubernetes.io/hostname: " + node + "}, runTemplate: {spec: " + runSpec + "}}"
	Expect(tryApply(ctx, "NodeObservabilityTrigger", name, spec)).To(Succeed())
	DeferCleanup(kubectlLater("delete", "nobtr", name, "--ignore-not-found"))
	kubectl(ctx, "wait", "nobtr/"+name, "--for=condition=Ready", "--timeout="+patience.String())
}

// awaitOnlyRunOf returns the one Run that a Trigger creates.
func awaitOnlyRunOf(ctx context.Context, trigger string) *testRun {
	GinkgoHelper()
	var runs v1alpha2.NodeObservabilityRunList
	Eventually(ctx, func() ([]v1alpha2.NodeObservabilityRun, error) {
		err := api.List(ctx, &runs, client.InNamespace(namespace), client.MatchingLabels{v1alpha2.LabelTrigger: trigger})
		return runs.Items, err
	}).Should(HaveLen(1))
	return adoptRun(ctx, namespace, runs.Items[0].Name)
}

func reportOnFolder(ctx context.Context, dir string) (report diagnosis.Report) {
	GinkgoHelper()
	printed := mustRun(exec.CommandContext(ctx, program("kubectl-nodeobs"), "report", dir, "--output=json"))
	Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
	return report
}

var _ = Describe("With the agent's counters, a Trigger", devClusterOnly, slow, func() {
	It("catches a flood by the runtime's usage, names its pod, and tells when it began", func(ctx context.Context) {
		awaitAgentsLeaving()
		applySettings(ctx, "{agent: {enabled: true}}")
		awaitAgents(ctx, allNodes...)
		steady := time.Now().Add(45 * time.Second) // A rise counts only after 30 s of history.
		lab, err := faults.Open(ctx, dev, program("workload"))
		Expect(err).NotTo(HaveOccurred())
		Eventually(ctx, time.Now).Should(BeTemporally(">", steady))
		armUsageTrigger(ctx, "busy-runtime", node2, "{target: Runtime, cpu: 100m, for: 15s}", "{duration: 10s}")

		scene := lab.On(node2)
		DeferCleanup(func(ctx context.Context) error { return scene.Undo(ctx) })
		Expect(faults.LogFlood.Stage(ctx, scene)).To(Succeed())
		run := awaitOnlyRunOf(ctx, "busy-runtime").expectByAgent(ctx)
		Expect(run.Firing()).To(And(HaveField("Source", v1alpha2.SourceUsage), HaveField("Node", node2)))
		Expect(run.Status.Causes).To(ContainElement(And(HaveField("Kind", "LogFlood"), HaveField("Culprit.Owner", "Deployment/cart"))))

		dir := GinkgoT().TempDir()
		expectExit(nodeobs(ctx, "get", run.Name, "-d", dir), 0)
		report := reportOnFolder(ctx, dir)
		Expect(report.Causes).To(ContainElement(HaveField("Evidence", ContainElement(HaveField("Says", MatchRegexp("the log of .*/cart-.* rose from 0 B/s"))))))
		Expect(report.Timelines).To(ConsistOf(HaveField("Moments", ContainElements(HaveField("Kind", analysis.Rose), HaveField("Kind", analysis.TriggerFired)))))
	})

	It("has a node's first files in the bucket, though that node is deleted in mid-run", func(ctx context.Context) {
		const doomed = "doomed"
		bucket := newBucket(ctx)
		addNode(ctx, cluster.NodeSpec{Name: doomed})
		awaitAgentsLeaving()
		applySettings(ctx, "{agent: {enabled: true}, nodeSelector: {kubernetes.io/hostname: %s}, storage: {s3: %s}}", doomed, bucket)
		awaitAgents(ctx, doomed)
		armUsageTrigger(ctx, "any-kubelet", doomed, "{target: Kubelet, memory: 1Mi, for: 6s}", "{duration: 10m}")
		run := awaitOnlyRunOf(ctx, "any-kubelet")
		run.awaitCollecting(ctx, doomed)
		folder := artifact.NodeFolder(run.refresh(ctx).Status.Plan.Folder, doomed)
		early := []string{artifact.History.Pattern, "kubelet-heap.pprof", artifact.StacksFile(artifact.Kubelet, 1)}
		Eventually(ctx, func() bool { return bucket.has(ctx, artifact.UnfinishedFolder(folder), artifact.UnfinishedList) }).Should(BeTrue())
		Eventually(ctx, func() string {
			return string(bucket.download(ctx, artifact.UnfinishedFolder(folder), artifact.UnfinishedList).read(artifact.UnfinishedList))
		}).Should(And(ContainSubstring(early[0]), ContainSubstring(early[1]), ContainSubstring(early[2])))

		Expect(dev.Node(doomed).Remove(ctx)).To(Succeed())
		Expect(run.await(ctx).task(ctx, doomed).Outcome()).To(Equal(v1alpha2.OutcomeFailed))
		Expect(bucket.has(ctx, folder, artifact.ManifestFile)).To(BeFalse())
		dir := GinkgoT().TempDir()
		Expect(expectExit(nodeobs(ctx, "get", run.Name, "-d", dir), 2)).To(ContainSubstring("has written no manifest"))
		for _, name := range early {
			Expect(filepath.Join(dir, folder, name)).To(BeARegularFile())
		}
		Expect(reportOnFolder(ctx, dir)).To(And(
			HaveField("Nodes", ConsistOf(HaveField("Outcome", "Unfinished"))), HaveField("Timelines", HaveLen(1)), HaveField("Verdict", Not(Equal(diagnosis.Healthy)))))
	})
})
