package e2e_test

import (
	"context"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func nodeReadiness(ctx context.Context, name string) string {
	return kubectl(ctx, "get", "node", name, `--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
}

// Both nodes freeze at once, as it takes a while for a node to turn NotReady.
var _ = Describe("With a node's runtime frozen", devClusterOnly, Ordered, ContinueOnFailure, func() {
	const (
		withAgent    = node2
		withoutAgent = node3
		hang         = "{duration: 2s, startTimeout: 8s, profiles: [CPU, Stacks], nodes: {names: [%s]}}"
	)
	kubeletFiles := []string{"kubelet-cpu.pprof", "kubelet-stacks-1.txt", "kubelet-stacks-2.txt", "kubelet-stacks-3.txt"}
	expectKubelet := func(folder nodeFolder) {
		GinkgoHelper()
		folder.expectProfiles("kubelet-cpu.pprof")
		for _, name := range kubeletFiles[1:] {
			Expect(folder.read(name)).To(ContainSubstring("k8s.io/kubernetes/pkg/kubelet"))
		}
	}
	thaw := func(ctx context.Context) {
		for _, node := range []string{withAgent, withoutAgent} {
			Expect(dev.Node(node).ThawRuntime()).To(Succeed())
		}
		kubectl(ctx, "uncordon", withAgent)
		kubectl(ctx, "wait", "nodes", "--all", "--for=condition=Ready", "--timeout="+patience.String())
	}
	var relayed []*testRun

	BeforeAll(func(ctx context.Context) {
		awaitAgentsLeaving()
		DeferCleanup(thaw)
		Expect(dev.Node(withoutAgent).FreezeRuntime()).To(Succeed()) // So its agent never starts.
		applySettings(ctx, "{agent: {enabled: true}}")
		awaitAgents(ctx, node1, withAgent)
		kubectl(ctx, "cordon", withAgent) // So the relay goes straight to the healthy node.
		Expect(dev.Node(withAgent).FreezeRuntime()).To(Succeed())
	})

	collectEveryWay := func(ctx context.Context, ready string, causes ...v1alpha2.Reason) {
		byAgent, byRelay := applyRun(ctx, "agent", hang, withAgent), applyRun(ctx, "relay", hang, withoutAgent)
		byAgent.awaitRunning(ctx, withAgent)
		Expect(nodeReadiness(ctx, withAgent)).To(Equal(ready))

		By("the agent: the kubelet's profiles, the host's evidence, and the runtime named")
		byAgent.expectOutcome(ctx, v1alpha2.OutcomePartial).expectByAgent(ctx).expectFailure(ctx, withAgent, v1alpha2.ReasonTargetTimeout, "is unresponsive")
		folder := byAgent.folder(ctx, withAgent)
		expectKubelet(folder)
		Expect(folder.verify().Errors).To(ConsistOf(HaveField("Daemon", runtimeOf(withAgent))))
		Expect(folder.file("host/blocked-tasks-1.txt")).To(BeARegularFile())
		Expect(folder.file("host/" + string(runtimeOf(withAgent)) + "-threads.txt")).To(BeARegularFile())

		direct := GinkgoT().TempDir()
		session := nodeobs(ctx, "run", withAgent, "--direct", "--duration=2s", "--profile=cpu,stacks", "-d", direct)

		By("the relay: the kubelet's profiles, with the original cause, where get finds them")
		byRelay.expectOutcome(ctx, v1alpha2.OutcomePartial)
		Expect(byRelay.Status.Failures).To(ConsistOf(And(HaveField("Reason", BeElementOf(causes)), HaveField("Message", ContainSubstring("which are on "+node1)))))
		dir := GinkgoT().TempDir()
		expectExit(nodeobs(ctx, "get", byRelay.Name, "-d", dir), 2)
		expectKubelet(nodeFolder(filepath.Join(dir, artifact.NodeFolder(byRelay.Status.Plan.Folder, withoutAgent))))
		relayed = append(relayed, byRelay)

		By("--direct: the same files")
		expectExit(session, 0)
		folders, err := filepath.Glob(filepath.Join(direct, "direct/*/nodes", withAgent))
		Expect(folders, err).To(HaveLen(1))
		expectKubelet(nodeFolder(folders[0]))
	}

	It("collects while the node still shows Ready", func(ctx context.Context) {
		collectEveryWay(ctx, "True", v1alpha2.ReasonPodNotStarted)
	})

	It("collects after it has turned NotReady", func(ctx context.Context) {
		for _, node := range []string{withAgent, withoutAgent} {
			Eventually(ctx, nodeReadiness).WithArguments(node).WithPolling(time.Second).WithTimeout(2 * patience).Should(Equal("False"))
		}
		collectEveryWay(ctx, "False", v1alpha2.ReasonNodeNotReady)
	})

	It("runs nothing late after the thaw, and leaves no pod", func(ctx context.Context) {
		thaw(ctx)
		Expect(relayed).NotTo(BeEmpty())
		for _, run := range relayed {
			Eventually(ctx, run.pods).ShouldNot(ContainElement(HaveField("Spec.NodeName", withoutAgent)))
			Expect(dev.Node(withoutAgent).Path(filepath.Join(defaultHostDir, run.Status.Plan.Folder))).NotTo(BeAnExistingFile())
		}
		Expect(runnersOn(withoutAgent)).To(BeEmpty())

		By("finding a relayed node's files even when its Run is gone")
		dir := GinkgoT().TempDir()
		expectExit(nodeobs(ctx, "get", relayed[0].Name, "--from-nodes", "-d", dir), 2)
		expectKubelet(nodeFolder(filepath.Join(dir, artifact.NodeFolder(relayed[0].Status.Plan.Folder, withoutAgent))))
	})
})
