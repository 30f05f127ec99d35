package cli_test

import (
	"context"
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// setUploaded gives the Run its place in the bucket and its Uploaded condition, and has some nodes report their upload.
func (r *played) setUploaded(ctx context.Context, status metav1.ConditionStatus, reason string, reported ...string) {
	GinkgoHelper()
	for _, node := range reported {
		meta.SetStatusCondition(&r.tasks[node].Status.Conditions, metav1.Condition{Type: v1alpha2.ConditionUploaded, Status: metav1.ConditionTrue, Reason: "Uploaded"})
		Expect(api.Status().Update(ctx, r.tasks[node])).To(Succeed())
	}
	r.update(ctx, func(s *v1alpha2.RunStatus) {
		s.Output = "s3://profiles/" + r.identity().Folder()
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: v1alpha2.ConditionUploaded, Status: status, Reason: reason, ObservedGeneration: r.Generation})
	})
}

func (r *played) failNode(ctx context.Context, node string, reason v1alpha2.Reason) {
	GinkgoHelper()
	r.setNode(ctx, node, v1alpha2.OutcomeFailed, v1alpha2.Problem{Node: node, Reason: reason, Message: "So it went."})
}

func (i *invocation) stderr() string { return string(i.err.Contents()) }

var _ = Describe("A Run's status and its files", func() {
	var (
		t    = GinkgoT()
		dir  string
		a    *kubelet
		plan v1alpha2.Plan
	)
	BeforeEach(func(ctx context.Context) {
		dir, a, plan = GinkgoT().TempDir(), startKubelet(ctx, "a"), configure(ctx, newBucket())
	})
	AfterEach(expectNoPods)

	It("agree on Partial when only the host's evidence was collected", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "--preset", "hang", "--target", "runtime", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a")
		hostEvidence(run.identity()).putIn(server, plan.Storage.S3.Prefix)
		run.finish(ctx, v1alpha2.OutcomePartial)
		plugin.exits(t, 2, "For the whole report")
		Expect(plugin.stderr()).NotTo(Or(ContainSubstring("flame"), ContainSubstring("disagree")))
	})

	Context("when the manager gave up on a pod", func() {
		var run *played
		BeforeEach(func(ctx context.Context) {
			run = begin(ctx, newRun(ctx, "slow"), plan, "a")
			run.failNode(ctx, "a", v1alpha2.ReasonPodNotStarted)
			run.finish(ctx, v1alpha2.OutcomeFailed).setUploaded(ctx, metav1.ConditionFalse, "NoFiles")
		})

		It("go by the manifest in the bucket", func(ctx context.Context) {
			Expect(kubectl(ctx, "list").exits(t, 0)).To(MatchRegexp(`slow +Failed +0/1 +NoFiles `))
			collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
			Expect(kubectl(ctx, "list").exits(t, 0, "disagree for 1 run (slow)")).To(MatchRegexp(`slow +Succeeded +1/1 +True `))
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the bucket", "The status and the files disagree")
			Expect(a.seen()).To(BeEmpty())
		})

		It("go by the manifest on the node", func(ctx context.Context) {
			files := collected(run.identity(), "a").writeTo(t, a.dir)
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 0, "from the node", "The status and the files disagree")
			wantTree(t, readTree(t, dir).without("run.json"), files)
		})

		It("wait only briefly for a node that starts no pod", func(ctx context.Context) {
			a.keepWaiting("ContainerCreating")
			kubectl(ctx, "get", "slow", "-d", dir).exits(t, 1, "PodNotStarted", "Warning: Not fetched from the node: the reader pod did not start within 15s")
		})

		It("are listed by status, with a warning, where the bucket cannot be read", func(ctx context.Context) {
			list := kubectl(ctx, "list", "--endpoint", server.Endpoint)
			Expect(list.exits(t, 0, "(slow) was not compared with the bucket")).To(MatchRegexp(`slow +Failed `))
		})

		It("give upload nothing to do", func(ctx context.Context) {
			Expect(kubectl(ctx, "status", "slow").exits(t, 0)).To(And(MatchRegexp(`Files: +none`), Not(ContainSubstring("s3://"))))
			kubectl(ctx, "upload", "slow", "--timeout", "0").exits(t, 1, "nothing to upload")
			Expect(run.liveSpec(ctx)).To(HaveField("UploadAttempt", BeZero()))
		})
	})

	It("leave a fleet's unstarted nodes unread unless asked", func(ctx context.Context) {
		nodes := []string{"a"}
		for i := range 8 {
			nodes = append(nodes, fmt.Sprintf("gone-%d", i))
		}
		run := begin(ctx, newRun(ctx, "fleet"), plan, nodes...)
		for _, node := range nodes {
			run.failNode(ctx, node, v1alpha2.ReasonPodNotStarted)
		}
		collected(run.finish(ctx, v1alpha2.OutcomeFailed).identity(), "a").writeTo(t, a.dir)
		kubectl(ctx, "get", "fleet", "-d", dir).exits(t, 1, "The node was not read", "--from-nodes --node a")
		Expect(a.seen()).To(BeEmpty())
		kubectl(ctx, "get", "fleet", "-d", dir, "--from-nodes").exits(t, 2, "a: 4 files")
	})

	It("are not compared for a Run that succeeded", func(ctx context.Context) {
		begin(ctx, newRun(ctx, "fine"), plan, "a").finish(ctx, v1alpha2.OutcomeSucceeded).setUploaded(ctx, metav1.ConditionTrue, "Uploaded", "a")
		list := kubectl(ctx, "list", "--endpoint", server.Endpoint) // This endpoint has no credentials, so a look at it would warn.
		Expect(list.exits(t, 0)).To(MatchRegexp(`fine +Succeeded +1/1 +True `))
		Expect(list.stderr()).To(BeEmpty())
	})

	It("say that an expired run has left the bucket, and lead to the nodes", func(ctx context.Context) {
		run := begin(ctx, newRun(ctx, "old"), plan, "a").finish(ctx, v1alpha2.OutcomeSucceeded)
		run.setUploaded(ctx, metav1.ConditionFalse, "Expired", "a")
		files := collected(run.identity(), "a").writeTo(t, a.dir)

		Expect(kubectl(ctx, "status", "old").exits(t, 0)).To(And(
			MatchRegexp(`Files: +removed from the bucket`), MatchRegexp(`\na +Expired +Succeeded`), Not(ContainSubstring("s3://"))))
		Expect(kubectl(ctx, "list").exits(t, 0)).To(MatchRegexp(`old +Succeeded +1/1 +Expired `))
		kubectl(ctx, "upload", "old", "--timeout", "0").exits(t, 1, "has expired", "kubectl nodeobs get old")
		Expect(run.liveSpec(ctx)).To(HaveField("UploadAttempt", BeZero()))

		kubectl(ctx, "get", "old", "-d", dir).exits(t, 0, "expired from the bucket", "from the node")
		got := readTree(t, dir)
		wantTree(t, got.without("run.json"), files)
		Expect(got[run.identity().Folder()+"/run.json"]).To(ContainSubstring(`"uploaded": false`))
	})

	It("do not take the first release's word for an upload from a full disk", func(ctx context.Context) {
		run := begin(ctx, newRun(ctx, "full"), plan, "a", "b", "c")
		run.failNode(ctx, "a", v1alpha2.ReasonDiskFull)
		run.setNode(ctx, "b", v1alpha2.OutcomeSucceeded)
		run.failNode(ctx, "c", v1alpha2.ReasonNodeNotFound)
		run.finish(ctx, v1alpha2.OutcomePartial).setUploaded(ctx, metav1.ConditionTrue, "Uploaded", "b")

		Expect(kubectl(ctx, "upload", "full").exits(t, 1, "no upload was reported from a,", "kubectl nodeobs get full")).To(BeEmpty())
		Expect(kubectl(ctx, "status", "full").exits(t, 0)).To(MatchRegexp(`Uploaded: +Unknown. .* from a\.`))
		Expect(kubectl(ctx, "list").exits(t, 0)).To(MatchRegexp(`full +Partial +1/3 +Unknown `))

		collected(run.identity(), "a").without("manifest.json").writeTo(t, a.dir)
		kubectl(ctx, "get", "full", "-d", dir, "--node", "a").exits(t, 2, "a: 4 files")
	})

	Context("when a full disk left the node with less than the bucket", func() {
		var inBucket tree
		var folder string
		BeforeEach(func(ctx context.Context) {
			run := begin(ctx, newRun(ctx, "full"), plan, "a").finish(ctx, v1alpha2.OutcomeSucceeded)
			inBucket = collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
			sealed(run.identity(), artifact.Manifest{Outcome: "Partial", Collected: 1, Errors: because("DiskFull")},
				tree{"kubelet-heap.pprof": "heap of a", "host/before.json": "{}"}).writeTo(t, a.dir)
			folder = artifact.NodeFolder(run.identity().Folder(), "a")
		})

		It("mend the bucket's folder from the node, and keep its manifest", func(ctx context.Context) {
			server.Remove(plan.Storage.S3.Prefix + "/" + folder + "/kubelet-heap.pprof")
			kubectl(ctx, "get", "full", "-d", dir).exits(t, 0, "a: 4 files")
			wantTree(t, readTree(t, dir).without("run.json"), inBucket)
		})

		It("do not call the node's smaller folder whole", func(ctx context.Context) {
			server.Remove(plan.Storage.S3.Prefix + "/" + folder + "/kubelet-cpu.pprof")
			kubectl(ctx, "get", "full", "-d", dir).exits(t, 2, "kubelet-cpu.pprof")
			Expect(filepath.Join(dir, folder, "manifest.json")).NotTo(BeAnExistingFile())
			kubectl(ctx, "get", "full", "-d", GinkgoT().TempDir(), "--from-nodes").exits(t, 2, "DiskFull")
		})

		It("keep an earlier, fuller download", func(ctx context.Context) {
			kubectl(ctx, "get", "full", "-d", dir).exits(t, 0)
			kubectl(ctx, "get", "full", "-d", dir, "--from-nodes").exits(t, 0, "4 already here")
			wantTree(t, readTree(t, dir).without("run.json"), inBucket)
		})
	})

	It("are not sought on nodes that run none of our pods", func(ctx context.Context) {
		for name, labels := range map[string]map[string]string{
			"fargate": {"eks.amazonaws.com/compute-type": "fargate"}, "virtual": {"type": "virtual-kubelet"}, "windows": nil,
		} {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
			if name == "windows" {
				node.Status.NodeInfo.OperatingSystem = name
			}
			// Were one of them tried, it would be refused at once for its silent kubelet.
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
			create(ctx, node)
		}
		run := runOf("gone", 0)
		run.Namespace = namespace
		collected(run, "a").writeTo(t, a.dir)
		kubectl(ctx, "get", "gone", "-d", dir, "--from-nodes").exits(t, 0, "Searching 1 node.")
		kubectl(ctx, "get", "gone", "-d", dir, "--from-nodes", "--node", "a,fargate").exits(t, 2, "it is a Fargate node")
	})
})
