package cli_test

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

var _ = Describe("get", func() {
	var (
		t    = GinkgoT()
		dir  string
		a, b *kubelet
	)
	BeforeEach(func(ctx context.Context) {
		dir, a, b = GinkgoT().TempDir(), startKubelet(ctx, "a"), startKubelet(ctx, "b")
	})
	AfterEach(expectNoPods)
	wantFiles := func(trees ...tree) {
		GinkgoHelper()
		wantTree(t, readTree(t, dir).without("run.json"), merged(trees...).without("run.json"))
	}

	Context("with a bucket", func() {
		var s3 *v1alpha2.S3Storage
		var run *played
		var files tree
		BeforeEach(func() { s3 = newBucket() })
		JustBeforeEach(func(ctx context.Context) {
			run = begin(ctx, newRun(ctx, "slow"), configure(ctx, s3), "a", "b").finish(ctx, v1alpha2.OutcomeSucceeded)
			files = uploaded(run.identity(), "a", "b").putIn(server, s3.Prefix)
		})

		It("uses the configured Secret and CA, and starts no pod", func(ctx context.Context) {
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the bucket")
			wantFiles(files)
			Expect(append(a.seen(), b.seen()...)).To(BeEmpty())
			record, err := os.Open(filepath.Join(dir, run.identity().Folder(), "run.json"))
			Expect(err).NotTo(HaveOccurred())
			defer record.Close()
			Expect(artifact.ReadRecord(record)).To(And(HaveField("Outcome", "Succeeded"), HaveField("Nodes", HaveLen(2))))
		})

		It("works after the Run is deleted", func(ctx context.Context) {
			Expect(api.Delete(ctx, run.NodeObservabilityRun)).To(Succeed())
			kubectl(ctx, "status", "slow").exits(t, 1, "its files remain: kubectl nodeobs get slow")
			Expect(kubectl(ctx, "list", "--from-bucket").exits(t, 0)).To(MatchRegexp(`slow +Succeeded +2/2`))
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0)
			wantTree(t, readTree(t, dir), files)
			kubectl(ctx, "get", "fast", "-d", dir).exits(t, 1, "no run named fast", "--from-nodes")
		})

		It("also serves report, by a Run's name", func(ctx context.Context) {
			Expect(kubectl(ctx, "report", "slow", "-d", dir).exits(t, 0, "from the bucket")).To(And(
				ContainSubstring("Run slow: 2 nodes"), ContainSubstring("nodes/a/kubelet-heap.pprof: FileUnreadable")))
			wantFiles(files)
			kubectl(ctx, "report", "fast", "-d", dir).exits(t, 1, "fast is not a file or a folder, and no run named fast")
		})

		It("takes from a node only what the bucket lacks or has damaged", func(ctx context.Context) {
			collected(run.identity(), "a").writeTo(t, a.dir)
			collected(run.identity(), "b").without("cpu", "host/", "runner.log").writeTo(t, b.dir)
			server.Put(s3.Prefix+"/"+run.identity().Folder()+"/nodes/b/kubelet-heap.pprof", []byte("heap of z"))
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "is corrupted", "b: 4 files")
			wantFiles(files)
			Expect(a.seen()).To(BeEmpty())

			for name := range collected(run.identity(), "a") {
				server.Remove(s3.Prefix + "/" + name)
			}
			dir = GinkgoT().TempDir()
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the node")
			wantFiles(files)
		})

		It("takes no image, path or endpoint from the Run's status", func(ctx context.Context) {
			run.update(ctx, func(status *v1alpha2.RunStatus) {
				status.Output, status.Plan.Folder, status.Plan.Image = "s3://forged/x", "../..", "example.test/forged"
				status.Plan.Storage.HostPath.Path, status.Plan.Storage.S3.Bucket = "/etc", "forged"
			})
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the bucket")
			collected(run.identity(), "a").writeTo(t, a.dir)
			kubectl(ctx, "get", "slow", "-d", dir, "--from-nodes", "--node", "a").exits(t, 0, "from the node")
			Expect(a.seen()).To(HaveLen(1))
			pod := a.seen()[0]
			Expect(pod.Spec.Containers[0].Image).To(Equal("example.test/agent:1"))
			Expect(pod.Spec.Volumes).To(ConsistOf(HaveField("HostPath.Path", hostPath)))
		})

		It("sends the cluster's key to no endpoint but the cluster's", func(ctx context.Context) {
			kubectl(ctx, "list", "--from-bucket", "--endpoint", server.Endpoint).exits(t, 1, "neither AWS_ACCESS_KEY_ID nor an AWS profile")
		})

		It("serves a user who may read no Secret with their own credentials, and says what it tried", func(ctx context.Context) {
			user, err := env.AddUser(envtest.User{Name: "profiler"}, nil)
			Expect(err).NotTo(HaveOccurred())
			content, err := user.KubeConfig()
			Expect(err).NotTo(HaveOccurred())
			create(ctx, &rbacv1.Role{ObjectMeta: named(namespace, "profiler"), Rules: []rbacv1.PolicyRule{{
				APIGroups: []string{v1alpha2.Group}, Resources: []string{"nodeobservabilityruns", "nodeobservabilitytasks"}, Verbs: []string{"get", "list"},
			}}})
			create(ctx, &rbacv1.RoleBinding{
				ObjectMeta: named(namespace, "profiler"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "profiler"},
				Subjects: []rbacv1.Subject{{Kind: "User", Name: "profiler"}},
			})
			as := []string{"--kubeconfig", saveKubeconfig(content), "--operator-namespace", namespace}
			Eventually(func() int {
				list := start(ctx, append(as, "list")...)
				<-list.ended
				return list.code
			}).Should(BeZero())

			get := append(as, "get", "slow", "-d", dir)
			start(ctx, get...).exits(t, 1, "with the Secret profiling/keys", "forbidden", "neither AWS_ACCESS_KEY_ID", "ask an administrator")
			for key, value := range server.SecretFor("s3:GetObject", "s3:ListBucket") {
				GinkgoT().Setenv(key, string(value))
			}
			start(ctx, get...).exits(t, 1, "without the CA in the ConfigMap ca", "unknown authority")
			home := GinkgoT().TempDir()
			tree{"ca": string(server.CA)}.writeTo(t, home)
			start(ctx, append(get, "--ca-file", home+"/ca")...).exits(t, 0)
			wantFiles(files)
		})

		Context("whose Secret is missing", func() {
			BeforeEach(func() { s3.CredentialsSecret = "lost" })
			It("says so, and reads the nodes", func(ctx context.Context) {
				collected(run.identity(), "a").writeTo(t, a.dir)
				collected(run.identity(), "b").writeTo(t, b.dir)
				kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, `secrets "lost" not found`, "from the node")
				wantFiles(files)
			})
		})

		Context("inside the cluster", func() {
			BeforeEach(func() { s3.Endpoint = buckettest.ServiceHost })
			It("goes through a port-forward, and verifies the Service's name", func(ctx context.Context) {
				labels := map[string]string{"app": "store"}
				create(ctx, &corev1.Service{ObjectMeta: named("storage", "store"), Spec: corev1.ServiceSpec{
					Selector: labels, Ports: []corev1.ServicePort{{Port: 443, TargetPort: intstr.FromString("s3")}},
				}})
				kubectl(ctx, "list", "--from-bucket").exits(t, 1, "Service storage/store", "none of its 0 pods is ready")

				port := int32(netip.MustParseAddrPort(server.Address).Port())
				pod := create(ctx, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: "store", Labels: labels},
					Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{
						Name: "store", Image: "example.test/store", Ports: []corev1.ContainerPort{{Name: "s3", ContainerPort: port}},
					}}},
				})
				pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
				Expect(api.Status().Update(ctx, pod)).To(Succeed())
				kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the bucket")
				wantFiles(files)
			})
		})
	})

	Context("with no bucket", func() {
		var run *played
		var onA, onB tree
		BeforeEach(func(ctx context.Context) {
			run = begin(ctx, newRun(ctx, "slow"), configure(ctx, nil), "a", "b")
			onA, onB = collected(run.identity(), "a").writeTo(t, a.dir), collected(run.identity(), "b").writeTo(t, b.dir)
		})

		It("reads each node through a pod that has no more than it needs", func(ctx context.Context) {
			run.finish(ctx, v1alpha2.OutcomeSucceeded)
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the node")
			wantFiles(onA, onB)
			Expect(a.seen()).To(HaveLen(1))
			pod := a.seen()[0]
			Expect(pod.Labels).NotTo(HaveKey(v1alpha2.LabelTask))
			Expect(pod.Spec).To(And(
				HaveField("HostPID", false), HaveField("AutomountServiceAccountToken", new(false)), HaveField("ActiveDeadlineSeconds", Not(BeNil())),
				HaveField("Containers", ConsistOf(And(
					HaveField("SecurityContext.Privileged", BeNil()), HaveField("VolumeMounts", ConsistOf(HaveField("ReadOnly", true))))))))
		})

		It("goes on past a node whose pod cannot start", func(ctx context.Context) {
			run.finish(ctx, v1alpha2.OutcomeSucceeded)
			a.keepWaiting("ImagePullBackOff")
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 2, "the reader pod cannot start: ImagePullBackOff")
			wantFiles(onB)
		})

		It("removes its pods when interrupted, and those that a killed plugin left", func(ctx context.Context) {
			left := create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "left", Labels: map[string]string{"app.kubernetes.io/name": "node-observability-reader"}},
				Spec:       corev1.PodSpec{NodeName: "elsewhere", Containers: []corev1.Container{{Name: "reader", Image: "example.test/agent:1"}}},
			})
			left.Status.Phase = corev1.PodFailed
			Expect(api.Status().Update(ctx, left)).To(Succeed())
			run.finish(ctx, v1alpha2.OutcomeSucceeded)
			a.keepWaiting("ContainerCreating")
			get := kubectl(ctx, "get", "slow", "-d", dir)
			Eventually(a.seen).ShouldNot(BeEmpty())
			get.signals <- os.Interrupt
			get.exits(t, 1, "interrupted")
		})

		It("starts no pod where no runner ran, or where one still runs", func(ctx context.Context) {
			run.setNode(ctx, "a", v1alpha2.OutcomeFailed, v1alpha2.Problem{Reason: v1alpha2.ReasonPodRejected, Message: "The node is full."})
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 1, "PodRejected: The node is full.", "It is still Running")
			Expect(append(a.seen(), b.seen()...)).To(BeEmpty())
		})

		It("saves what a runner had finished before it died", func(ctx context.Context) {
			folder := filepath.Join(a.dir, run.identity().Folder(), "nodes/a")
			Expect(os.Rename(folder+"/manifest.json", folder+"/.manifest.json.tmp")).To(Succeed())
			run.setNode(ctx, "a", v1alpha2.OutcomeFailed, v1alpha2.Problem{Reason: v1alpha2.ReasonRunnerDied})
			run.finish(ctx, v1alpha2.OutcomePartial)
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 2, "written no manifest")
			wantFiles(onA.without("manifest.json"), onB)
		})

		It("follows no link on a node", func(ctx context.Context) {
			heap := filepath.Join(a.dir, run.identity().Folder(), "nodes/a/kubelet-heap.pprof")
			Expect(os.Rename(heap, a.dir+"/elsewhere")).To(Succeed())
			Expect(os.Symlink("../../../../elsewhere", heap)).To(Succeed())
			run.finish(ctx, v1alpha2.OutcomeSucceeded)
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 2, "is not a regular file")
			wantFiles(onA.without("manifest.json", "heap"), onB)
		})

		It("finds a deleted Run on the nodes, with the Deployment's image for them", func(ctx context.Context) {
			Expect(api.Delete(ctx, run.NodeObservabilityRun)).To(Succeed())
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 1, "add --from-nodes")
			kubectl(ctx, "get", "slow", "-d", dir, "--from-nodes").exits(t, 0, "Searching 2 nodes")
			wantFiles(onA, onB)
			Expect(filepath.Join(dir, run.identity().Folder(), "run.json")).To(BeARegularFile())
			Expect(a.seen()).To(HaveEach(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "example.test/agent:2")))))
		})
	})
})
