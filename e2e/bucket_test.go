package e2e_test

import (
	"context"
	"path"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var _ = Describe("A bucket", devClusterOnly, func() {
	const quick = "{profiles: [Heap], nodes: {names: [%s]}}"
	var bucket testBucket

	BeforeEach(func(ctx context.Context) {
		bucket = newBucket(ctx)
		applySettings(ctx, "{storage: {s3: %s}}", bucket)
		awaitSettings(ctx, "StorageReady")
	})

	expectInBucket := func(ctx context.Context, run *testRun, node string) {
		GinkgoHelper()
		run.awaitUploaded(ctx, metav1.ConditionTrue)
		store, err := dev.ObjectStore().Client()
		Expect(err).NotTo(HaveOccurred())
		object, err := store.GetObject(ctx, dev.ObjectStore().Bucket, path.Join(string(bucket), run.Status.Plan.Folder, artifact.RecordFile), minio.GetObjectOptions{})
		Expect(err).NotTo(HaveOccurred())
		defer object.Close()
		Expect(artifact.ReadRecord(object)).To(HaveField("Nodes", ConsistOf(HaveField("Uploaded", true))))

		dir := GinkgoT().TempDir()
		session := nodeobs(ctx, "get", run.Name, "-d", dir)
		Eventually(session.Exited).Should(BeClosed())
		Expect(session.Err.Contents()).To(ContainSubstring("verified, from the bucket"))
		run.expectDownloaded(ctx, dir, node)
	}

	It("loses nothing to a wrong key or a missing Secret", func(ctx context.Context) {
		const wrongKey = "hunter2-hunter2"
		bucket.setSecretKey(ctx, wrongKey)
		awaitSettings(ctx, "StorageReady=false")
		refused := applyRun(ctx, "wrong-key", quick, node2).expectOutcome(ctx, v1alpha2.OutcomePartial)
		refused.expectFailure(ctx, node2, v1alpha2.ReasonUploadFailed, "SignatureDoesNotMatch")
		Expect(refused.awaitUploaded(ctx, metav1.ConditionFalse)).To(ContainSubstring("kubectl nodeobs upload"))

		By("showing no key anywhere")
		shown := kubectl(ctx, "get", "nodeobs,jobs,pods,events", "--output=yaml") + kubectl(ctx, "logs", "deployment/"+managerName) +
			kubectl(ctx, "logs", "--tail=-1", "--selector="+v1alpha2.LabelRun+"="+refused.Name) + string(refused.folder(ctx, node2).read(artifact.LogFile))
		Expect(shown).NotTo(Or(ContainSubstring(wrongKey), ContainSubstring(dev.ObjectStore().SecretKey), ContainSubstring(dev.ObjectStore().AccessKey)))

		By("still giving the files, from the node")
		dir := GinkgoT().TempDir()
		Expect(expectExit(nodeobs(ctx, "get", refused.Name, "-d", dir), 2)).To(ContainSubstring("from the node"))
		refused.expectDownloaded(ctx, dir, node2)

		kubectl(ctx, "delete", "secret", string(bucket))
		keyless := applyRun(ctx, "no-secret", quick, node3)
		keyless.expectFailure(ctx, node3, v1alpha2.ReasonUploadFailed, "the Secret "+string(bucket)+" is missing")
		Expect(expectExit(nodeobs(ctx, "upload", keyless.Name), 1)).To(ContainSubstring("is missing"))

		By("uploading on demand, and with the node's next Task, once the key is right")
		bucket.setSecretKey(ctx, dev.ObjectStore().SecretKey)
		awaitSettings(ctx, "StorageReady")
		expectExit(nodeobs(ctx, "upload", keyless.Name), 0)
		expectInBucket(ctx, keyless, node3)
		applyRun(ctx, "next", quick, node2).expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
		expectInBucket(ctx, refused, node2)
	})

	It("rides out MinIO being down", func(ctx context.Context) {
		startMinIO := kubectlLater("--namespace=minio", "scale", "deployment", "minio", "--replicas=1")
		DeferCleanup(kubectlLater("--namespace=minio", "rollout", "status", "deployment", "minio", "--timeout="+patience.String()))
		DeferCleanup(startMinIO)
		kubectl(ctx, "--namespace=minio", "scale", "deployment", "minio", "--replicas=0")
		Eventually(ctx, func() string { return kubectl(ctx, "--namespace=minio", "get", "pods", "--output=name") }).Should(BeEmpty())

		run := applyRun(ctx, "outage", quick, node2)
		run.awaitRunning(ctx, node2)
		Eventually(ctx, func() string { return kubectl(ctx, "logs", "--selector="+v1alpha2.LabelRun+"="+run.Name) }).Should(ContainSubstring("trying again"))
		startMinIO(ctx)
		expectInBucket(ctx, run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded), node2)
	})
})
