package cli_test

import (
	"context"
	"encoding/json"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

func setReady(ctx context.Context, name string, status corev1.ConditionStatus) {
	GinkgoHelper()
	var node corev1.Node
	Expect(api.Get(ctx, client.ObjectKey{Name: name}, &node)).To(Succeed())
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	Expect(api.Status().Update(ctx, &node)).To(Succeed())
}

func decodeReport(text string) (report diagnosis.Report) {
	GinkgoHelper()
	var keys struct {
		Dir        string
		Verdict    diagnosis.Verdict
		Causes     []diagnosis.Cause
		Notes      []string
		Missing    []bundle.Gap
		NotChecked []diagnosis.Unchecked
	}
	Expect(json.Unmarshal([]byte(text), &keys)).To(Succeed())
	return diagnosis.Report{Dir: keys.Dir, Verdict: keys.Verdict, Causes: keys.Causes, Notes: keys.Notes, Missing: keys.Missing, NotChecked: keys.NotChecked}
}

var _ = Describe("diagnose", func() {
	var (
		t        = GinkgoT()
		dir      string
		kubelets map[string]*kubelet
	)
	BeforeEach(func(ctx context.Context) {
		dir, kubelets = GinkgoT().TempDir(), map[string]*kubelet{}
		for _, node := range []string{"a", "b", "c"} {
			kubelets[node] = startKubelet(ctx, node)
			setReady(ctx, node, corev1.ConditionTrue)
		}
	})
	keepStarting := func(ctx context.Context, run *played, node string) {
		run.tasks[node].Status.Executor = v1alpha2.ExecutorJob
		run.setNode(ctx, node, v1alpha2.OutcomePending)
	}
	flood := v1alpha2.Cause{
		Kind: "OfANewerRunner", Node: "a", Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Namespace: "shop", Name: "cart"},
		Message: "shop/cart writes \x1b[2Jtoo much.", Remedy: "See kubectl logs cart",
	}

	It("starts its readers during the window, and does not wait for a peer", func(ctx context.Context) {
		plan := configure(ctx, nil)
		plugin := kubectl(ctx, "diagnose", "a", "-d", dir, "-o", "json")
		run := begin(ctx, awaitRun(ctx), plan, "a", "b", "c")
		Expect(run.Spec).To(And(HaveField("Nodes.Names", []string{"a", "b", "c"}), HaveField("Profiles", v1alpha2.DiagnosisProfiles())))
		for _, node := range []string{"a", "b"} {
			Eventually(kubelets[node].seen).Should(HaveLen(1))
			collected(run.identity(), node).writeTo(t, kubelets[node].dir)
			run.setNode(ctx, node, v1alpha2.OutcomeSucceeded)
		}
		report := decodeReport(plugin.exits(t, 0, "Comparing a with b, c.", "The peer c is left out"))
		Expect(report.Missing).NotTo(ContainElement(HaveField("Node", "c")))
		Expect(filepath.Join(report.Dir, "nodes/b/kubelet-cpu.pprof")).To(BeARegularFile())
		Expect(kubelets["a"].seen()).To(HaveLen(1))
		expectNoPods(ctx)
	})

	It("prints the causes in the status to a user who can fetch nothing, and so do status and list", func(ctx context.Context) {
		user, plan := userWho(ctx), configure(ctx, nil)
		profiler := func(args ...string) *invocation { return kubectl(ctx, append(args, user...)...) }
		plugin := profiler("diagnose", "a", "-d", dir, "-o", "json", "--fail-on", "cause")
		run := begin(ctx, awaitRun(ctx), plan, "a")
		run.tasks["a"].Status.Causes = []v1alpha2.Cause{flood}
		run.update(ctx, func(status *v1alpha2.RunStatus) { status.Causes = []v1alpha2.Cause{flood} })
		run.finish(ctx, v1alpha2.OutcomeSucceeded)

		report := decodeReport(plugin.exits(t, 3, "you may not list nodes", "you will not be able to fetch the files: there is no bucket",
			"are not downloaded. To try again: kubectl nodeobs get "+run.Name))
		Expect(report.Verdict).To(Equal(diagnosis.CauseFound))
		Expect(report.Causes).To(HaveExactElements(HaveField("Brief()", flood)))
		Expect(report.Notes).To(ContainElement(ContainSubstring("evidence is not downloaded")))
		Expect(report.NotChecked).To(HaveEach(HaveField("Why", "its files are not downloaded")))

		Expect(kubectl(ctx, "status", run.Name).exits(t, 0)).To(And(
			ContainSubstring("OfANewerRunner on a"), ContainSubstring("See kubectl --kubeconfig="), Not(ContainSubstring("\x1b"))))
		Expect(kubectl(ctx, "list").exits(t, 0)).To(MatchRegexp(`CAUSE\n.* OfANewerRunner shop/cart on a\n`))
		profiler("diagnose").exits(t, 1, "name a node")
	})

	It("looks at an unwell node's kubelet while its Job is still trying", func(ctx context.Context) {
		plan := configure(ctx, nil)
		setReady(ctx, "a", corev1.ConditionFalse)
		plugin := start(ctx, "diagnose", "--peers", "0", "--duration", "1", "-d", dir, "-o", "json", "--kubeconfig", withNodeProxy("a"))
		run := begin(ctx, awaitRun(ctx), plan, "a")
		keepStarting(ctx, run, "a")
		Eventually(plugin.err).Should(gbytes.Say("a is not Ready, so its kubelet gets an early look"))
		early := filepath.Join(dir, run.identity().Folder(), "early/a")
		Eventually(filepath.Join).WithArguments(early, "kubelet-stacks-3.txt").Should(BeARegularFile())
		Expect(filepath.Join(early, "kubelet-cpu.pprof")).NotTo(BeAnExistingFile())
		run.setNode(ctx, "a", v1alpha2.OutcomeFailed, v1alpha2.Problem{Reason: v1alpha2.ReasonPodRejected})
		run.finish(ctx, v1alpha2.OutcomeFailed)

		report := decodeReport(plugin.exits(t, 2, "a looks unwell: Ready is False"))
		Expect(report.Missing).To(ContainElement(HaveField("Reason", bundle.EarlyLook)))
		Expect(decodeReport(kubectl(ctx, "report", report.Dir, "-o", "json").exits(t, 0))).To(Equal(report))
	})

	It("takes the early look by a relay's Run for a user who may not reach kubelets", func(ctx context.Context) {
		profiler, plan := userWith(ctx, "node-observability-profiler"), configure(ctx, newBucket())
		for key, value := range server.SecretFor("s3:GetObject", "s3:ListBucket") {
			t.Setenv(key, string(value))
		}
		ca := t.TempDir()
		tree{"ca": string(server.CA)}.writeTo(t, ca)
		plugin := profiler("diagnose", "a", "--name", "stuck", "--peers", "0", "-d", dir, "--ca-file", ca+"/ca")
		run := begin(ctx, awaitRun(ctx), plan, "a")
		keepStarting(ctx, run, "a")

		var relayed v1alpha2.NodeObservabilityRun
		Eventually(func() ([]v1alpha2.NodeObservabilityRun, error) {
			var list v1alpha2.NodeObservabilityRunList
			err := api.List(ctx, &list)
			return list.Items, err
		}).Should(ContainElement(HaveField("Name", HavePrefix("stuck-early-")), &relayed))
		DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, &relayed) })
		Expect(relayed.Spec).To(And(HaveField("Executor", v1alpha2.ExecutorRelay), HaveField("Profiles", Not(ContainElement(v1alpha2.ProfileCPU)))))
		relay := begin(ctx, &relayed, plan, "a")
		collected(relay.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
		relay.finish(ctx, v1alpha2.OutcomeSucceeded)
		Eventually(filepath.Join).WithArguments(dir, run.identity().Folder(), "early/a/manifest.json").Should(BeARegularFile())

		By("waiting for the node's own pod, which starts after all")
		run.setNode(ctx, "a", v1alpha2.OutcomeRunning)
		collected(run.identity(), "a").putIn(server, plan.Storage.S3.Prefix)
		run.finish(ctx, v1alpha2.OutcomeSucceeded)
		Expect(plugin.exits(t, 0, "a has not started its pod", "a: 4 files")).NotTo(ContainSubstring(bundle.EarlyLook))
	})

	It("creates nothing for a mistyped node", func(ctx context.Context) {
		kubectl(ctx, "diagnose", "aa", "-d", dir).exits(t, 1, `node "aa" not found (did you mean a?)`)
		Expect(kubectl(ctx, "list").exits(t, 0)).To(BeEmpty())
	})

	It("says what --direct could not check, and leaves out the peers that do not answer", func(ctx context.Context) {
		plugin := start(ctx, "diagnose", "a", "--direct", "--duration", "1", "-q", "-d", dir, "--kubeconfig", withNodeProxy("a"))
		<-plugin.ended
		Expect(string(plugin.err.Contents())).To(ContainSubstring("The peer b is left out"))
		Expect(plugin.stderr()).To(ContainSubstring("The files are in " + dir))
		Expect(string(plugin.out.Contents())).To(ContainSubstring("--direct cannot see into a node"))
	})
})
