package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("A disk that fills in mid-run", devClusterOnly, func() {
	const dir = "/var/lib/filling"
	var (
		bucket testBucket
		disk   smallDisk
	)
	BeforeEach(func(ctx context.Context) {
		bucket, disk = newBucket(ctx), mountSmallDisk(ctx, node3, dir, "4m")
		applySettings(ctx, "{storage: {hostPath: {path: %s, maxAge: 1s}, s3: %s}}", dir, bucket)
		awaitSettings(ctx, "StorageReady")
	})
	runWhileItFills := func(ctx context.Context) (*testRun, nodeFolder) {
		GinkgoHelper()
		run := applyRun(ctx, "filling", "{duration: 6s, nodes: {names: [%s]}}", node3)
		folder := run.awaitCollecting(ctx, node3)
		Eventually(ctx, folder.file).WithArguments(artifact.MetricsFile(artifact.Before)).Should(BeARegularFile())
		disk.fill(ctx)
		return run.expectOutcome(ctx, v1alpha2.OutcomePartial), folder
	}

	It("keeps nothing from the bucket, and the node's manifest says what it lacks", func(ctx context.Context) {
		run, onHost := runWhileItFills(ctx)
		run.expectFailure(ctx, node3, v1alpha2.ReasonDiskFull, "only the bucket has")
		run.awaitUploaded(ctx, metav1.ConditionTrue)
		bucket.downloadNode(ctx, run.Status.Plan.Folder, node3).expectProfiles(defaultProfiles(daemonsOf(node3)...)...)
		Expect(onHost.verify().Errors).To(ConsistOf(HaveField("Items", ContainElement("kubelet-cpu.pprof"))))
	})

	It("is not called uploaded if the bucket refuses too, and no later Run prunes it", func(ctx context.Context) {
		bucket.setSecretKey(ctx, "not-the-right-key")
		run, onHost := runWhileItFills(ctx)
		run.expectFailure(ctx, node3, v1alpha2.ReasonDiskFull, "kubelet-cpu.pprof")
		run.awaitUploaded(ctx, metav1.ConditionFalse)
		expectExit(nodeobs(ctx, "upload", run.Name), 1)

		refused := applyRun(ctx, "full", "{profiles: [Heap], nodes: {names: [%s]}}", node3).expectOutcome(ctx, v1alpha2.OutcomeFailed)
		refused.expectFailure(ctx, node3, v1alpha2.ReasonDiskFull, "Free space")
		refused.awaitUploaded(ctx, metav1.ConditionFalse)
		snapshots := profileFiles(daemonsOf(node3), "heap", "goroutine")
		onHost.expectProfiles(snapshots...)

		By("uploading from the disk while it is still full")
		bucket.setSecretKey(ctx, dev.ObjectStore().SecretKey)
		expectExit(nodeobs(ctx, "upload", run.Name), 0)
		bucket.downloadNode(ctx, run.Status.Plan.Folder, node3).expectProfiles(snapshots...)
	})
})
