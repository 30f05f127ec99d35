package e2e_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/google/pprof/profile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

func agentPods(ctx context.Context) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(api.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{"app": "nodeobservability", "nodeobs_cr": "cluster"})).To(Succeed())
	return list.Items
}

// awaitAgentsLeaving makes the spec's clean-up wait for the agents. Call it before applySettings.
func awaitAgentsLeaving() {
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, agentPods).Should(BeEmpty()) })
}

// awaitAgents waits until these nodes, and no others, have an agent that watches for Tasks.
func awaitAgents(ctx context.Context, nodes ...string) {
	GinkgoHelper()
	Eventually(ctx, func() (watching []string) {
		for _, pod := range agentPods(ctx) {
			if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
				continue
			}
			if log, _ := output(kubectlCommand(ctx, "logs", pod.Name)); strings.Contains(log, "Watching for Tasks") {
				watching = append(watching, pod.Spec.NodeName)
			}
		}
		return watching
	}).Should(ConsistOf(nodes))
}

func (r *testRun) expectByAgent(ctx context.Context) *testRun {
	GinkgoHelper()
	Expect(r.await(ctx).tasks(ctx)).To(HaveEach(HaveField("Status.Executor", v1alpha2.ExecutorAgent)))
	Expect(r.jobs(ctx)).To(BeEmpty())
	return r
}

// applyAsUpstream applies a manifest in the words of the OpenShift operator's documentation.
func applyAsUpstream(ctx context.Context, version, selectorField, collect, runName string) *testRun {
	GinkgoHelper()
	apply := kubectlCommand(ctx, "apply", "--filename=-")
	apply.Stdin = strings.NewReader(strings.NewReplacer("VERSION", version, "SELECTOR", selectorField, "TYPE", collect, "RUN", runName).Replace(`
apiVersion: nodeobservability.olm.openshift.io/VERSION
kind: NodeObservability
metadata:
  name: cluster
spec:
  SELECTOR:
    node-role.kubernetes.io/worker: ""
  type: TYPE
---
apiVersion: nodeobservability.olm.openshift.io/VERSION
kind: NodeObservabilityRun
metadata:
  name: RUN
spec:
  nodeObservabilityRef:
    name: cluster
`))
	mustRun(apply)
	DeferCleanup(kubectlLater("delete", "nodeobservability", "cluster", "--ignore-not-found"))
	return adoptRun(ctx, namespace, runName)
}

var _ = It("The OpenShift operator's manifests finish in both versions, and leave no pod running", devClusterOnly, func(ctx context.Context) {
	profiling := applyAsUpstream(ctx, "v1alpha1", "labels", "crio-kubelet", "upstream-profiling")
	profiling.awaitRunning(ctx, node1)
	scripting := applyAsUpstream(ctx, "v1alpha2", "nodeSelector", "scripting", "upstream-scripting")

	profiling.expectWhole(ctx, allNodes...)
	scripting.expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	Expect(scripting.folder(ctx, node3).file("scripts/metrics/pidstat.txt")).To(BeARegularFile())
	Expect(profiling.Status.Agents).To(HaveLen(len(allNodes)))
	Eventually(ctx, func() []string {
		return strings.Fields(kubectl(ctx, "get", "pods", "--field-selector=status.phase!=Succeeded,status.phase!=Failed", "--output=name"))
	}).Should(ConsistOf(HavePrefix("pod/" + managerName)))
})

var _ = Describe("The agent", devClusterOnly, Ordered, ContinueOnFailure, func() {
	const onNode2 = "{duration: %s, executor: Agent, nodes: {names: [" + node2 + "]}}"
	inAgent := func(ctx context.Context, pod string, command ...string) string {
		GinkgoHelper()
		return kubectl(ctx, append([]string{"exec", pod, "--container=node-observability-agent", "--"}, command...)...)
	}

	BeforeAll(func(ctx context.Context) {
		awaitAgentsLeaving()
		applySettings(ctx, "{agent: {enabled: true}}")
		awaitSettings(ctx, "Ready")
		awaitAgents(ctx, allNodes...)
	})

	It("collects with no Job, listens on no port, and serves profiles by exec", func(ctx context.Context) {
		run := applyRun(ctx, "resident", "{duration: 2s}").expectByAgent(ctx)
		run.expectWhole(ctx, allNodes...)
		Expect(run.Status.Agents).To(HaveLen(len(allNodes)))
		pod := run.task(ctx, node2).Status.Pod.Name
		files := strings.Fields(inAgent(ctx, pod, "bash", "-c", "ls /run/node-observability/*.pprof"))
		Expect(files).To(HaveLen(2))
		for _, file := range files {
			content := []byte(inAgent(ctx, pod, "cat", file))
			daemon, _, _ := strings.Cut(path.Base(file), "-")
			Expect(content).To(Equal(run.folder(ctx, node2).read(daemon + "-cpu.pprof")))
			Expect(profile.ParseData(content)).Error().NotTo(HaveOccurred())
		}
		Expect(inAgent(ctx, pod, "ss", "--listening", "--processes", "--tcp", "--udp", "--unix")).To(And(ContainSubstring(`"kubelet"`), Not(ContainSubstring(`"runner"`))))
	})

	It("serves a script's output by exec", func(ctx context.Context) {
		run := applyRun(ctx, "scripting", "{duration: 1s, nodeObservabilityRef: {name: cluster, type: scripting}, nodes: {names: [%s]}}", node2)
		pod := run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).expectByAgent(ctx).Status.Agents[0].Name
		newest := strings.TrimSpace(inAgent(ctx, pod, "bash", "-c", "ls -t | grep node-observability-agent | head -1"))
		names := strings.Fields(inAgent(ctx, pod, "bash", "-c", "ls "+newest))
		Expect(fs.Glob(os.DirFS(run.folder(ctx, node2).file("scripts/metrics")), "*")).To(ConsistOf(names))
		Expect(inAgent(ctx, pod, "cat", newest+"/ps.txt")).To(And(ContainSubstring("kubelet"), BeEquivalentTo(run.folder(ctx, node2).read("scripts/metrics/ps.txt"))))
	})

	It("saves the minutes before each Task", func(ctx context.Context) {
		// The agent has its first step after 5 s, which as a rule the specs before this one have taken.
		var folder nodeFolder
		attempts := 0
		Eventually(ctx, func() string {
			attempts++
			folder = applyRun(ctx, fmt.Sprint("remembering-", attempts), onNode2, "1s").expectByAgent(ctx).folder(ctx, node2)
			return folder.file(artifact.History.Pattern)
		}).Should(BeARegularFile())
		folder.verify()
		file, err := history.Read(folder.read(artifact.History.Pattern))
		Expect(err).NotTo(HaveOccurred())
		Expect(file.Node.Cores.Peak()).To(BeNumerically(">", 0))
		Expect(file.Daemons).To(HaveLen(len(daemonsOf(node2))))
		for i, daemon := range daemonsOf(node2) {
			Expect(file.Daemons[i]).To(And(HaveField("Name", daemon), HaveField("RSSBytes", ContainElement(BeNumerically(">", 1<<20)))))
		}
		Expect(file.Pods).To(ContainElement(And(HaveField("Name", Not(BeEmpty())), HaveField("MemoryBytes", ContainElement(BeNumerically(">", 1<<20))))))
	})

	It("never reports success when it dies mid-Task", func(ctx context.Context) {
		run := applyRun(ctx, "killed", onNode2, "50s")
		run.awaitCollecting(ctx, node2)
		killOn(ctx, node2, "runner", "agent")
		run.expectOutcome(ctx, v1alpha2.OutcomeFailed).expectFailure(ctx, node2, v1alpha2.ReasonRunnerDied, "left no manifest")
	})

	It("outlives a runtime restart and an API server outage", func(ctx context.Context) {
		agent := processesOn(node2, "runner", "agent")
		Expect(dev.Node(node2).RestartRuntime(ctx, cluster.RuntimeOptions{})).To(Succeed())
		run := applyRun(ctx, "outage", onNode2, "3s")
		folder := run.awaitCollecting(ctx, node2)
		DeferCleanup(func(ctx context.Context) error { return dev.StartAPIServer(ctx) })
		Expect(dev.StopAPIServer(ctx)).To(Succeed())
		Eventually(folder.file).WithArguments("manifest.json").Should(BeARegularFile())
		Expect(dev.StartAPIServer(ctx)).To(Succeed())
		run.expectByAgent(ctx).expectWhole(ctx, node2)
		applyRun(ctx, "after", onNode2, "1s").expectWhole(ctx, node2)
		Expect(processesOn(node2, "runner", "agent")).To(Equal(agent))

		By("waiting until Jobs work again, as all who handle one must first regain their watches")
		applyRun(ctx, "by-job", "{executor: Job, profiles: [Heap]}").expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	})

	It("takes up new settings without cutting a Task short, and goes when turned off", func(ctx context.Context) {
		run := applyRun(ctx, "draining", onNode2, "8s")
		run.awaitCollecting(ctx, node2)
		kubectl(ctx, "patch", "nodeobservability", "cluster", "--type=merge", `--patch={"spec": {"storage": {"hostPath": {"path": "/var/lib/moved"}}}}`)
		Eventually(ctx, agentPods).Should(ContainElement(And(HaveField("Spec.NodeName", node2), HaveField("DeletionTimestamp", Not(BeNil())))))
		run.expectByAgent(ctx).expectWhole(ctx, node2)

		moved := applyRun(ctx, "moved", onNode2, "1s").expectByAgent(ctx)
		moved.expectWhole(ctx, node2)
		Expect(moved.Status.Output).To(HavePrefix("/var/lib/moved/"))

		kubectl(ctx, "patch", "nodeobservability", "cluster", "--type=merge", `--patch={"spec": {"agent": {"enabled": false}}}`)
		Eventually(ctx, agentPods).Should(BeEmpty())
	})
})
