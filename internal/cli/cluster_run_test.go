package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
)

var _ = Describe("run", func() {
	var (
		t    = GinkgoT()
		dir  string
		plan v1alpha2.Plan
	)
	BeforeEach(func(ctx context.Context) { dir, plan = GinkgoT().TempDir(), configure(ctx, newBucket()) })
	upload := func(run *played, node string) tree {
		return collected(run.identity(), node).putIn(server, plan.Storage.S3.Prefix)
	}

	It("goes from nothing to verified files and their top functions", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "worker-1.example.test", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "worker-1.example.test")
		Expect(run.Name).To(HavePrefix("worker-1-"))
		Eventually(plugin.err).Should(gbytes.Say("worker-1.example.test: Running\n"))
		files := upload(run, "worker-1.example.test")
		run.finish(ctx, v1alpha2.OutcomeSucceeded)

		verdict, rest, _ := strings.Cut(plugin.exits(t, 0, "worker-1.example.test: Succeeded\n"), "\n\n")
		Expect(verdict).To(And(
			HavePrefix("No findings in what could be checked, and no verdict on the rest: something is missing or was not checked on worker-1.example.test."),
			ContainSubstring("Note: There is one node, so none to compare it with."),
			ContainSubstring("nodes/worker-1.example.test/kubelet-heap.pprof, nodes/worker-1.example.test/host/before.json."),
		))
		missing, rest, _ := strings.Cut(rest, "\n\n")
		Expect(missing).To(HavePrefix("MISSING\n  nodes/worker-1.example.test/kubelet-heap.pprof: FileUnreadable"))
		Expect(rest).To(Equal(`worker-1.example.test kubelet-cpu.pprof: 4.00s of CPU in 30s
    FLAT  FLAT%   CUM%  FUNCTION
   3.00s  75.0%  75.0%  kubelet.syncPod
   1.00s  25.0% 100.0%  kubelet.syncLoop

` + filepath.Join(dir, run.identity().Folder()) + "\n"))
		wantTree(t, readTree(t, dir).without("run.json"), files)
	})

	It("exits 2 when a node fails, and tells why", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "b", "-d", dir, "-o", "yaml")
		run := begin(ctx, awaitRun(ctx), plan, "a", "b")
		upload(run, "a")
		run.setNode(ctx, "a", v1alpha2.OutcomeSucceeded)
		run.setNode(ctx, "b", v1alpha2.OutcomeFailed, v1alpha2.Problem{Node: "b", Reason: v1alpha2.ReasonNodeNotFound, Message: "Check its name."})
		run.finish(ctx, v1alpha2.OutcomePartial)
		Expect(plugin.exits(t, 2, "NodeNotFound: Check its name.")).To(And(ContainSubstring("\noutcome: Partial\n"), ContainSubstring("name: kubelet.syncPod"),
			ContainSubstring("\nverdict: NoVerdict\n"), MatchRegexp(`(?s)\nmissing:\n.*node: b\n +reason: NodeNotFound`)))

		Expect(kubectl(ctx, "status", run.Name).exits(t, 0)).To(MatchRegexp(
			`(?s)Status: +Partial: 1 succeeded, 1 failed\n.*\nb +- +Failed \(NodeNotFound\)\n.*b NodeNotFound: Check its name.`))
		Expect(kubectl(ctx, "list").exits(t, 0)).To(MatchRegexp(`\n%s +Partial +1/2 `, run.Name))
		Expect(kubectl(ctx, "cancel", run.Name).exits(t, 0)).To(ContainSubstring("already finished"))
	})

	It("cancels the Run at Ctrl-C, and fetches what it has", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a")
		Eventually(plugin.err).Should(gbytes.Say("a: Running"))
		plugin.signals <- os.Interrupt
		Eventually(ctx, run.liveSpec).Should(HaveField("Cancel", true))
		files := upload(run, "a")
		run.finish(ctx, v1alpha2.OutcomeCancelled)
		plugin.exits(t, 1, "Cancelling", "a: 4 files")
		wantTree(t, readTree(t, dir).without("run.json"), files)
	})

	It("leaves at a second Ctrl-C", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a")
		Eventually(plugin.err).Should(gbytes.Say("a: Running"))
		plugin.signals <- os.Interrupt
		Eventually(ctx, run.liveSpec).Should(HaveField("Cancel", true))
		plugin.signals <- os.Interrupt
		plugin.exits(t, 1, "kubectl nodeobs get "+run.Name)
	})

	It("lets the Run go on when its terminal is lost", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "a", "-d", dir)
		run := begin(ctx, awaitRun(ctx), plan, "a")
		plugin.signals <- syscall.SIGHUP
		plugin.exits(t, 1, "interrupted")
		Expect(run.liveSpec(ctx)).To(HaveField("Cancel", false))
	})

	It("ends when the Run is refused or deleted", func(ctx context.Context) {
		plugin := kubectl(ctx, "run", "-l", "pool=gpu", "-d", dir)
		run := &played{NodeObservabilityRun: awaitRun(ctx)}
		run.update(ctx, func(status *v1alpha2.RunStatus) {
			status.Failures = []v1alpha2.Problem{{Reason: v1alpha2.ReasonNoMatchingNodes, Message: "No node has pool=gpu."}}
		})
		run.finish(ctx, v1alpha2.OutcomeFailed)
		plugin.exits(t, 1, "did not start: NoMatchingNodes: No node has pool=gpu.")
		Expect(api.Delete(ctx, run.NodeObservabilityRun)).To(Succeed())

		plugin = kubectl(ctx, "run", "a", "-d", dir)
		Expect(api.Delete(ctx, awaitRun(ctx))).To(Succeed())
		plugin.exits(t, 1, "was deleted")
	})

	It("creates nothing for a dry run, or for a directory that cannot be", func(ctx context.Context) {
		Expect(kubectl(ctx, "run", "a", "--dry-run=server").exits(t, 0)).To(ContainSubstring("duration: 30s"))
		kubectl(ctx, "run", "a", "-d", os.DevNull+"/x").exits(t, 1, "--dir")
		kubectl(ctx, "run", "a", "--name", "Not_A_Name", "-d", dir).exits(t, 1, "metadata.name")
		kubectl(ctx, "list", "-A").exits(t, 0, "There is no Run.")
	})

	It("detaches, and can then be cancelled and completed", func(ctx context.Context) {
		name := kubectl(ctx, "run", "--all-nodes", "--detach", "-n", "default", "--name", "mine").exits(t, 0, "get mine -n default")
		Expect(name).To(Equal("mine\n"))
		run := &played{NodeObservabilityRun: awaitRun(ctx)}
		kubectl(ctx, "run", "--all-nodes", "--detach", "-n", "default", "--name", "mine").exits(t, 1, "choose another --name")
		Expect(start(ctx, "__complete", "status", "--kubeconfig", kubeconfig, "-n", "default", "m").exits(t, 0)).To(HavePrefix("mine\n"))
		kubectl(ctx, "cancel", "lost", "mine", "-n", "default").exits(t, 1, "no Run named lost")
		Expect(run.liveSpec(ctx)).To(HaveField("Cancel", true))
	})

	It("creates a Schedule, starts its Run now, and finds that Run", func(ctx context.Context) {
		out := kubectl(ctx, "run", "--sample", "2", "--schedule", "30  4 * * SUN", "--time-zone", "Asia/Tokyo", "--name", "weekly").exits(t, 0)
		Expect(out).To(MatchRegexp(`next runs:\n(  Sun \S+ 04:30:00 JST\n){3}$`))
		schedule := &v1alpha2.NodeObservabilitySchedule{}
		Expect(api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "weekly"}, schedule)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, schedule) })

		name := strings.TrimSpace(kubectl(ctx, "run", "--from-schedule", "weekly", "--detach").exits(t, 0))
		run := begin(ctx, awaitRun(ctx), plan, "a")
		Expect(run.Spec.Nodes.Sample).To(BeEquivalentTo(2))
		kubectl(ctx, "get", "--schedule", "weekly", "-d", dir).exits(t, 1, "has not finished")
		files := upload(run.finish(ctx, v1alpha2.OutcomeSucceeded), "a")
		Expect(kubectl(ctx, "list", "--schedule", "weekly", "--since", "1h").exits(t, 0)).To(ContainSubstring(name))
		kubectl(ctx, "list", "--schedule", "daily").exits(t, 0, "no Run of the Schedule daily")

		trimmed := run.identity()
		trimmed.Name = "weekly-1"
		files = merged(files, uploaded(trimmed, "b").putIn(server, plan.Storage.S3.Prefix))
		kubectl(ctx, "get", "--schedule", "weekly", "-d", dir).exits(t, 0)
		wantTree(t, readTree(t, dir).without("run.json"), files.without("run.json"))
	})
})

var _ = Describe("upload", func() {
	It("raises uploadAttempt, and reports that attempt and not an earlier one", func(ctx context.Context) {
		t := GinkgoT()
		run := begin(ctx, newRun(ctx, "slow"), configure(ctx, newBucket()), "a")
		set := func(status metav1.ConditionStatus, message string) {
			run.update(ctx, func(s *v1alpha2.RunStatus) {
				meta.SetStatusCondition(&s.Conditions, metav1.Condition{
					Type: v1alpha2.ConditionUploaded, Status: status, Reason: "UploadFailed", Message: message, ObservedGeneration: run.Generation,
				})
			})
		}
		kubectl(ctx, "upload", "slow").exits(t, 1, "has not finished")
		run.finish(ctx, v1alpha2.OutcomePartial)
		kubectl(ctx, "upload", "slow").exits(t, 1, "ran with no bucket")

		set(metav1.ConditionFalse, "the first cause")
		plugin := kubectl(ctx, "upload", "slow")
		Eventually(ctx, run.liveSpec).Should(HaveField("UploadAttempt", int32(1)))
		set(metav1.ConditionUnknown, "")
		set(metav1.ConditionFalse, "the second cause")
		plugin.exits(t, 1, "the second cause", "still on the nodes")

		plugin = kubectl(ctx, "upload", "slow")
		Eventually(ctx, run.liveSpec).Should(HaveField("UploadAttempt", int32(2)))
		set(metav1.ConditionTrue, "")
		Expect(plugin.exits(t, 0)).To(ContainSubstring("is now in"))
		Expect(kubectl(ctx, "upload", "slow").exits(t, 0)).To(ContainSubstring("is already in"))
	})
})

var _ = Describe("A cluster without the operator's kinds", func() {
	It("is told from a missing object", func(ctx context.Context) {
		cluster, err := kube.Connect(ctx, env.Config, namespace)
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Get(ctx, client.ObjectKey{Name: "cluster"}, &v1alpha2.NodeObservability{})).To(And(HaveOccurred(), Not(Satisfy(kube.NotInstalled))))
		absent := kubernetes.NewForConfigOrDie(env.Config).RESTClient().Get().AbsPath("/apis/absent.example.test/v1").Namespace(namespace).Resource("runs")
		Expect(absent.Do(ctx).Error()).To(Satisfy(kube.NotInstalled))
	})
})

var _ = Describe("version", func() {
	It("names the operator's image", func(ctx context.Context) {
		Expect(kubectl(ctx, "version").exits(GinkgoT(), 0)).To(MatchRegexp(`^Plugin: \S+\nOperator: example.test/manager:2\n$`))
	})
})
