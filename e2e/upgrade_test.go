package e2e_test

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// The specs that must wait, for the long Run and for the Schedule's next slot, come last, so that the others use that time.
var _ = Describe("An upgrade from the last release", devClusterOnly, Ordered, ContinueOnFailure, func() {
	const (
		scheduleName = "across-upgrade"
		quick        = "{duration: 1s, nodes: {names: [%s]}}"
	)
	var (
		releasePlugin, todaysPlugin pluginProgram
		releaseImage                string
		upgraded                    time.Time

		// The release finished these.
		onNodesOnly, notUploaded, inBucket, firstScheduled *testRun
		// The release began these.
		running, queued *testRun
	)
	awaitScheduled := func(ctx context.Context, after time.Time) *testRun {
		GinkgoHelper()
		name := fmt.Sprintf("%s-%d", scheduleName, after.Unix()/60+1)
		Eventually(ctx, func() error {
			return api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &v1alpha2.NodeObservabilityRun{})
		}).Should(Succeed())
		return adoptRun(ctx, namespace, name)
	}
	readSchedule := func(ctx context.Context) (schedule v1alpha2.NodeObservabilitySchedule) {
		GinkgoHelper()
		Expect(api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: scheduleName}, &schedule)).To(Succeed())
		return schedule
	}

	BeforeAll(func(ctx context.Context) {
		By("installing the release, with its own CRDs and roles")
		tree := buildLastRelease(ctx)
		releasePlugin, todaysPlugin = pluginProgram(filepath.Join(tree, "bin", "kubectl-nodeobs")), pluginProgram(program("kubectl-nodeobs"))
		DeferCleanup(func(ctx context.Context) error { return dev.InstallOperator(ctx) })
		var err error
		releaseImage, err = dev.InstallOperatorFrom(ctx, tree, "last-release")
		Expect(err).NotTo(HaveOccurred())

		By("making a Run with no bucket")
		hostDir := "/var/lib/upgrade-" + rand.String(5)
		for _, node := range allNodes {
			DeferCleanup(func(ctx context.Context) { onNode(ctx, node, "rm", "-rf", hostDir) })
		}
		applySettings(ctx, "{storage: {hostPath: {path: %s}}}", hostDir)
		onNodesOnly = applyRun(ctx, "on-nodes", quick, node3).expectOutcome(ctx, v1alpha2.OutcomeSucceeded)

		By("making a Run whose upload is refused")
		bucket := newBucket(ctx)
		bucket.setSecretKey(ctx, "not-the-key")
		applySettings(ctx, "{storage: {hostPath: {path: %s}, s3: %s}}", hostDir, bucket)
		awaitSettings(ctx, "StorageReady=false")
		notUploaded = applyRun(ctx, "not-uploaded", quick, node1).expectOutcome(ctx, v1alpha2.OutcomePartial)
		notUploaded.awaitUploaded(ctx, metav1.ConditionFalse)
		bucket.setSecretKey(ctx, dev.ObjectStore().SecretKey)

		By("making a Schedule, and Runs that upload")
		Expect(tryApply(ctx, "NodeObservabilitySchedule", scheduleName,
			`{schedule: "* * * * *", successfulRunsHistoryLimit: 100, runTemplate: {spec: `+fmt.Sprintf(quick, node3)+"}}")).To(Succeed())
		DeferCleanup(kubectlLater("delete", "nobs", scheduleName, "--cascade=foreground"))
		inBucket = applyRun(ctx, "in-bucket", quick, node2+", "+node3)
		inBucket.expectUploadedBy(ctx, releaseImage, node2, node3)
		firstScheduled = awaitScheduled(ctx, readSchedule(ctx).CreationTimestamp.Time)
		firstScheduled.expectUploadedBy(ctx, releaseImage, node3)

		By("upgrading while one Run is at work, and another waits for its node")
		running = applyRun(ctx, "running", "{duration: 45s, nodes: {names: [%s]}}", node2)
		running.awaitCollecting(ctx, node2)
		queued = applyRun(ctx, "queued", quick, node2)
		Eventually(ctx, func() bool { return queued.refresh(ctx).Started() }).Should(BeTrue())
		Expect(dev.InstallOperator(ctx)).To(Succeed())
		upgraded = time.Now()
		Expect(running.refresh(ctx).Finished()).To(BeFalse(), "The upgrade took too long to show anything.")
		Expect(queued.jobs(ctx)).To(BeEmpty())
	})

	It("serves the release's plugin", func(ctx context.Context) {
		name, dir := "old-plugin-"+rand.String(5), GinkgoT().TempDir()
		releasePlugin.succeeds(ctx, "run", node3, "--name", name, "--duration", "1s", "-d", dir)
		run := adoptRun(ctx, namespace, name)
		run.expectUploadedBy(ctx, cluster.OperatorImage, node3)
		run.expectDownloaded(ctx, dir, node3)
		releasePlugin.expectReadsUploaded(ctx, run, node3)
	})

	It("lets the release's plugin fetch a run with NodeCPU and a sampled kubelet", func(ctx context.Context) {
		holdCPUProfiler(ctx, node3)
		run := applyRun(ctx, "sampled", "{duration: 1s, profiles: [CPU, NodeCPU], nodes: {names: [%s]}}", node3)
		run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).awaitUploaded(ctx, metav1.ConditionTrue)
		dir := GinkgoT().TempDir()
		Expect(releasePlugin.succeeds(ctx, "get", run.Name, "-d", dir)).To(ContainSubstring("from the bucket"))
		folder := run.expectDownloaded(ctx, dir, node3)
		folder.profile("node-cpu.pprof")
		folder.expectSampled("kubelet-cpu.pprof")
	})

	It("uploads what the release could not, with the node's next Task", func(ctx context.Context) {
		notUploaded.awaitUploaded(ctx, metav1.ConditionFalse)
		applyRun(ctx, "next", quick, node1).expectUploadedBy(ctx, cluster.OperatorImage, node1)
		notUploaded.awaitUploaded(ctx, metav1.ConditionTrue)
		dir := GinkgoT().TempDir()
		// The exit code follows the Run's outcome, which the refused upload made Partial.
		session := nodeobs(ctx, "get", notUploaded.Name, "-d", dir)
		Eventually(session.Exited).Should(BeClosed())
		Expect(string(session.Err.Contents())).To(ContainSubstring("verified, from the bucket"))
		notUploaded.expectDownloaded(ctx, dir, node1)
	})

	It("keeps the status of the Runs that the release finished, and reads their files", func(ctx context.Context) {
		for _, run := range []*testRun{onNodesOnly, inBucket, firstScheduled} {
			before := run.Status
			Expect(run.refresh(ctx).Status).To(HaveField("Conditions", before.Conditions), run.Name)
			Expect(run.Status.Counts).To(Equal(before.Counts), run.Name)
		}
		todaysPlugin.expectReads(ctx, onNodesOnly, node3)
		todaysPlugin.expectReadsUploaded(ctx, inBucket, node2, node3)
		todaysPlugin.expectReadsUploaded(ctx, firstScheduled, node3)
	})

	It("finds the release's files once their Runs are gone", func(ctx context.Context) {
		for run, flags := range map[*testRun][]string{onNodesOnly: {"--from-nodes"}, inBucket: nil} {
			want, dir := run.folder(ctx, node3).verify(), GinkgoT().TempDir()
			kubectl(ctx, "delete", "nobr", run.Name)
			todaysPlugin.succeeds(ctx, append([]string{"get", run.Name, "-d", dir}, flags...)...)
			Expect(nodeFolder(filepath.Join(dir, artifact.NodeFolder(run.Status.Plan.Folder, node3))).verify()).To(Equal(want))
		}
	})

	It("finishes the Runs that the release began, with the release's runner", func(ctx context.Context) {
		releaseRunner := firstScheduled.folder(ctx, node3).verify().Versions.Runner
		for _, run := range []*testRun{running, queued} {
			run.expectUploadedBy(ctx, releaseImage, node2)
			Expect(run.folder(ctx, node2).verify().Versions.Runner).To(Equal(releaseRunner))
		}
		Expect(running.folder(ctx, node2).profile("kubelet-cpu.pprof").DurationNanos).To(BeNumerically("~", 45*time.Second, 2*time.Second))
		expectOneAtATime(running.folder(ctx, node2), queued.folder(ctx, node2))
		todaysPlugin.expectReadsUploaded(ctx, running, node2)
	})

	It("goes on with the Schedule, and reports on its runs from both versions", func(ctx context.Context) {
		next := awaitScheduled(ctx, upgraded)
		kubectl(ctx, "patch", "nobs", scheduleName, "--type=merge", `--patch={"spec":{"suspend":true}}`)
		next.expectUploadedBy(ctx, cluster.OperatorImage, node3)
		Expect(readSchedule(ctx).Status.LastMissedTime).To(BeNil())

		var trend struct{ Runs []struct{ Name string } }
		todaysPlugin.decode(ctx, &trend, "report", "--schedule", scheduleName)
		Expect(trend.Runs).To(ContainElements(HaveField("Name", firstScheduled.Name), HaveField("Name", next.Name)))
	})
})

// expectUploadedBy checks that the Run was planned with an image, succeeded on the nodes, and says that it is in the bucket.
func (r *testRun) expectUploadedBy(ctx context.Context, image string, nodes ...string) {
	GinkgoHelper()
	r.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).expectWhole(ctx, nodes...)
	r.awaitUploaded(ctx, metav1.ConditionTrue)
	Expect(r.Status.Plan.Image).To(Equal(image))
}
