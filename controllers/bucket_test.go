package controllers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

var _ = DescribeTable("The bucket's schema says what to write", func(ctx context.Context, s3, advice string) {
	Expect(api.Create(ctx, typedConfig("{storage: {s3: {"+s3+"}}}"), client.DryRunAll)).To(MatchError(ContainSubstring(advice)))
},
	Entry(nil, "credentialsSecret: k, bucket: 's3://profiles/prod'", "write bucket: profiles and prefix: prod"),
	Entry(nil, "credentialsSecret: k, bucket: abc, endpoint: 'https://s3.example.com/profiles'", "write only the scheme, host and port"),
	Entry(nil, "credentialsSecret: k, bucket: abc, endpoint: 'https://me:secret@s3.example.com'", "write only the scheme, host and port"),
	Entry(nil, "credentialsSecret: k, bucket: abc, prefix: ../other", "without s3://, . or .."),
	Entry(nil, "credentialsSecret: k, bucket: abc, maxAge: 30d", "write 30 days as 720h"),
	Entry(nil, "credentialsSecret: k, bucket: abc, encryption: {type: SSE-S3, kmsKeyID: k}", "needs type SSE-KMS"),
	Entry(nil, "credentialsSecret: k, bucket: abc, workloadIdentity: true", "set either"),
	Entry(nil, "bucket: abc", "never used anonymously"),
)

var _ = Describe("With a bucket", Ordered, ContinueOnFailure, func() {
	var (
		store *buckettest.Server
		keys  *corev1.Secret
	)
	var (
		uploaded    = protocol.Answer{Collected: 6, Uploaded: true}
		notUploaded = protocol.Answer{Collected: 6, Failures: []protocol.Fault{{Reason: v1alpha2.ReasonUploadFailed, Detail: "SlowDown"}}}
	)
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	configure := func(ctx context.Context, change string) {
		config := create(ctx, typedConfig(fmt.Sprintf(
			"{storage: {s3: {endpoint: '%s/', bucket: %s, prefix: /prod/, credentialsSecret: keys, caConfigMap: ca}}}", store.Address, store.Bucket)))
		Expect(api.Patch(ctx, config, mergePatch("spec: {storage: {s3: {"+change+"}}}"))).To(Succeed())
	}
	record := func(run *v1alpha2.NodeObservabilityRun) *artifact.Record {
		GinkgoHelper()
		record, err := artifact.ReadRecord(bytes.NewReader(store.Get("prod/" + protocol.RunOf(new(run.Reference())).Folder() + "/run.json")))
		Expect(err).NotTo(HaveOccurred())
		return record
	}

	BeforeAll(func() { store = buckettest.Start(GinkgoT(), buckettest.TLS) })
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a")
		keys = create(ctx, &corev1.Secret{ObjectMeta: named("keys"), StringData: map[string]string{
			bucket.AccessKeyID: store.AccessKey + "\n", bucket.SecretAccessKey: store.SecretKey + "\r\n",
		}})
		create(ctx, &corev1.ConfigMap{ObjectMeta: named("ca"), Data: map[string]string{"service-ca.crt": string(store.CA)}})
		create(ctx, &corev1.Secret{ObjectMeta: named("write-only"), Data: store.SecretFor("s3:PutObject")})
		create(ctx, &corev1.Secret{ObjectMeta: named("empty")})
		startManager()
	})

	DescribeTable("StorageReady names a fault", func(ctx context.Context, change, want string) {
		configure(ctx, change)
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionStorageReady, want))
	},
		Entry(nil, "nodeCredentialsSecret: write-only", "True/Ready"),
		Entry(nil, "credentialsSecret: absent", `secrets "absent" not found`),
		Entry(nil, "credentialsSecret: empty", "in the Secret empty, AWS_ACCESS_KEY_ID is missing"),
		Entry(nil, "nodeCredentialsSecret: empty", "with nodeCredentialsSecret"),
		Entry(nil, "credentialsSecret: write-only", "AccessDenied"),
		Entry(nil, "bucket: absent", "NoSuchBucket"),
		Entry(nil, "caConfigMap: null", "unknown authority"),
	)

	It("StorageReady follows a rotated Secret, and shows no key", func(ctx context.Context) {
		configure(ctx, "")
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionStorageReady, "True/"))
		Expect(api.Patch(ctx, keys, mergePatch("stringData: {AWS_SECRET_ACCESS_KEY: hunter2-hunter2}"))).To(Succeed())
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionStorageReady, "False/", "SignatureDoesNotMatch"))
		Expect(json.Marshal(currentConfig(ctx))).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring(store.AccessKey)))
	})

	It("run.json tells the whole story, from the start", func(ctx context.Context) {
		configure(ctx, "")
		run := createRun(ctx, "{nodes: {names: [a, typo]}}")
		pod := run.startPod(ctx)
		Expect(json.Marshal(pod.Spec)).NotTo(Or(ContainSubstring(store.SecretKey), ContainSubstring(store.AccessKey)))
		Eventually(ctx, run.get).Should(HaveField("Status.Recorded", Not(BeEmpty())))
		Expect(record(run.get(ctx))).To(And(HaveField("Outcome", "Running"), HaveField("Nodes", HaveLen(2)), HaveField("ClusterID", HaveLen(36))))

		pod.answer(ctx, uploaded)
		ended := run.ends(ctx, v1alpha2.OutcomePartial)
		Expect(ended).To(And(haveCondition(v1alpha2.ConditionUploaded, "True/"), HaveField("Status.Output", HavePrefix("s3://"+store.Bucket+"/prod/"+namespace))))
		Expect(record(ended)).To(And(HaveField("Outcome", "Partial"), HaveField("Nodes", HaveExactElements(
			And(HaveField("Name", "a"), HaveField("Uploaded", true)),
			And(HaveField("Name", "typo"), HaveField("Errors", ConsistOf(HaveField("Reason", "NodeNotFound"))))))))

		none := createRun(ctx, "{nodes: {selector: {matchLabels: {pool: none}}}}").ends(ctx, v1alpha2.OutcomeFailed)
		Expect(record(none).Errors).To(ConsistOf(HaveField("Reason", "NoMatchingNodes")))
	})

	It("Uploaded is True only on a node's own word", func(ctx context.Context) {
		configure(ctx, "")
		silent, empty := createRun(ctx, "{}"), protocol.Failed(v1alpha2.ReasonDiskFull, "")
		silent.startPod(ctx).answer(ctx, empty)
		Expect(silent.ends(ctx, v1alpha2.OutcomeFailed)).To(haveCondition(v1alpha2.ConditionUploaded, "False/UploadFailed", "No runner confirmed"))

		empty.NoFiles = true
		none := createRun(ctx, "{}")
		none.startPod(ctx).answer(ctx, empty)
		Expect(none.ends(ctx, v1alpha2.OutcomeFailed)).To(haveCondition(v1alpha2.ConditionUploaded, "False/NoFiles"))

		deleted := createRun(ctx, "{}")
		deleted.startPod(ctx)
		Eventually(ctx, deleted.get).Should(HaveField("Status.Counts.Running", BeEquivalentTo(1)))
		Expect(api.Delete(ctx, &deleted.tasks(ctx)[0])).To(Succeed())
		Expect(deleted.ends(ctx, v1alpha2.OutcomeFailed)).To(haveCondition(v1alpha2.ConditionUploaded, "False/UploadUnconfirmed", "not confirmed"))
	})

	It("a pod that its kubelet never reports is judged by what it put in the bucket", func(ctx context.Context) {
		configure(ctx, "")
		run := createRun(ctx, "{duration: 1s, startTimeout: 3s, executor: Job}")
		work := run.createPod(ctx).assignment()
		store.Put("prod/"+work.Folder()+"/.started-on-a", nil)
		Eventually(ctx, run.get).Should(HaveField("Status.Counts.Running", BeEquivalentTo(1)))

		manifest, err := json.Marshal(artifact.Manifest{FormatVersion: 1, Run: work.Run, Node: "a", Outcome: "Succeeded", Collected: 6})
		Expect(err).NotTo(HaveOccurred())
		store.Put("prod/"+work.Folder()+"/manifest.json", manifest)
		Expect(run.ends(ctx, v1alpha2.OutcomeSucceeded)).To(haveCondition(v1alpha2.ConditionUploaded, "True/"))
	})

	Context("a failed upload", func() {
		var run testRun
		BeforeEach(func(ctx context.Context) {
			configure(ctx, "")
			run = createRun(ctx, "{}")
			run.startPod(ctx).answer(ctx, notUploaded)
			Expect(run.ends(ctx, v1alpha2.OutcomePartial)).To(haveCondition(v1alpha2.ConditionUploaded, "False/UploadFailed", "SlowDown"))
		})
		mended := func(ctx context.Context) {
			Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionUploaded, "True/"))
			Expect(record(run.ends(ctx, v1alpha2.OutcomePartial)).Nodes).To(ConsistOf(HaveField("Uploaded", true)))
		}

		It("is tried again on demand, with today's keys", func(ctx context.Context) {
			Expect(api.Patch(ctx, new(currentConfig(ctx)), mergePatch("spec: {storage: {s3: {nodeCredentialsSecret: write-only}}}"))).To(Succeed())
			Eventually(ctx, currentConfig).Should(HaveField("Status.Conditions", HaveEach(HaveField("ObservedGeneration", currentConfig(ctx).Generation))))
			for attempt, answer := range []protocol.Answer{notUploaded, uploaded} {
				Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionUploaded, "False/"))
				run.patch(ctx, fmt.Sprintf("{uploadAttempt: %d}", attempt+1))
				pod := run.startPod(ctx)
				Expect(pod.assignment()).To(And(HaveField("UploadOnly", true), HaveField("Storage.S3.NodeSecret()", BeEquivalentTo("write-only"))))
				Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionUploaded, "Unknown/"))
				pod.answer(ctx, answer)
			}
			mended(ctx)
		})

		It("is made good by a runner that never says so", func(ctx context.Context) {
			ended := run.get(ctx)
			manifest, err := json.Marshal(artifact.Manifest{FormatVersion: 1, Run: protocol.RunOf(new(ended.Reference())), Node: "a"})
			Expect(err).NotTo(HaveOccurred())
			store.Put("prod/"+artifact.NodeFolder(ended.Status.Plan.Folder, "a")+"/manifest.json", manifest)
			Expect(api.Patch(ctx, keys, mergePatch("stringData: {note: brings the next check forward}"))).To(Succeed())
			mended(ctx)
		})

		It("is made good by the node's next Task", func(ctx context.Context) {
			answer := uploaded
			answer.Backlog = []string{protocol.FolderID(artifact.NodeFolder(run.get(ctx).Status.Plan.Folder, "a"))}
			createRun(ctx, "{}").startPod(ctx).answer(ctx, answer)
			mended(ctx)
		})
	})

	It("a Run without its run.json is no success, until the key is mended", func(ctx context.Context) {
		configure(ctx, "credentialsSecret: empty, nodeCredentialsSecret: keys")
		run := createRun(ctx, "{}")
		run.startPod(ctx).answer(ctx, uploaded)
		Expect(run.ends(ctx, v1alpha2.OutcomePartial)).To(haveCondition(v1alpha2.ConditionUploaded, "False/", "run.json"))
		Expect(api.Patch(ctx, new(currentConfig(ctx)), mergePatch("spec: {storage: {s3: {credentialsSecret: keys}}}"))).To(Succeed())
		Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionUploaded, "True/"))
	})

	It("maxAge removes finished runs, and spares one under way", func(ctx context.Context) {
		configure(ctx, "prefix: aging, maxAge: 1s")
		long := createRun(ctx, "{}")
		long.startPod(ctx)
		Eventually(ctx, long.get).Should(HaveField("Status.Recorded", Not(BeEmpty())))
		short := createRun(ctx, "{profiles: [Heap]}")
		short.startPod(ctx).answer(ctx, uploaded)
		short.ends(ctx, v1alpha2.OutcomeSucceeded)
		Eventually(ctx, store.Keys).WithArguments("aging/" + namespace).Should(ConsistOf(ContainSubstring(long.Name)))
		Eventually(ctx, short.get).Should(haveCondition(v1alpha2.ConditionUploaded, "False/Expired", "maxAge of 1s"))
		Expect(long.get(ctx)).To(haveCondition(v1alpha2.ConditionUploaded, "Unknown/"))

		short.patch(ctx, "{uploadAttempt: 1}")
		Eventually(ctx, short.get).Should(HaveField("Status.Conditions", HaveEach(HaveField("ObservedGeneration", BeEquivalentTo(2)))))
		Expect(short.get(ctx)).To(haveCondition(v1alpha2.ConditionUploaded, "False/Expired"))
	})
})
