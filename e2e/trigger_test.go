package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/faults"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// applyTrigger applies a Trigger and waits until it is Ready. Its spec is YAML on one line, and a format for args.
func applyTrigger(ctx context.Context, name, spec string, args ...any) {
	GinkgoHelper()
	Expect(tryApply(ctx, v1alpha2.TriggerKind, name, fmt.Sprintf(spec, args...))).To(Succeed())
	DeferCleanup(kubectlLater("delete", "nobtr", name, "--ignore-not-found", "--cascade=foreground"))
	kubectl(ctx, "wait", "nobtr/"+name, "--for=condition=Ready", "--timeout="+patience.String())
}

func triggerStatus(ctx context.Context, name string) (v1alpha2.TriggerStatus, error) {
	var trigger v1alpha2.NodeObservabilityTrigger
	err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &trigger)
	return trigger.Status, err
}

// firedFor returns the node of each of a Trigger's Runs.
func firedFor(ctx context.Context, trigger string) (nodes []string) {
	GinkgoHelper()
	var runs v1alpha2.NodeObservabilityRunList
	Expect(api.List(ctx, &runs, client.InNamespace(namespace), client.MatchingLabels{v1alpha2.LabelTrigger: trigger})).To(Succeed())
	for i := range runs.Items {
		nodes = append(nodes, runs.Items[i].Firing().Node)
	}
	return nodes
}

func allowPodEvents(ctx context.Context) {
	GinkgoHelper()
	DeferCleanup(kubectlLater("delete", "--ignore-not-found", "--kustomize="+checkout+"/config/pod-events"))
	kubectl(ctx, "apply", "--kustomize="+checkout+"/config/pod-events")
}

// setNodeCondition plays a problem detector.
func setNodeCondition(ctx context.Context, node, kind string) {
	GinkgoHelper()
	DeferCleanup(kubectlLater(conditionPatch(node, kind, conditionGoes)...))
	kubectl(ctx, conditionPatch(node, kind, conditionHolds)...)
}

// The fields of a conditionPatch.
const (
	conditionHolds = `"status":"True"`
	conditionGoes  = `"$patch":"delete"`
)

// conditionPatch returns kubectl's arguments for changing one condition of a node.
func conditionPatch(node, kind, fields string) []string {
	return []string{"patch", "node", node, "--subresource=status", fmt.Sprintf(`--patch={"status":{"conditions":[{"type":%q,%s}]}}`, kind, fields)}
}

// expectCaught stages a fault that passes after a minute, and only then looks at what the Trigger made of it.
func expectCaught(ctx context.Context, trigger, faultName, node string) *testRun {
	GinkgoHelper()
	fault := faults.All[slices.IndexFunc(faults.All, func(f faults.Fault) bool { return f.Name == faultName })]
	lab, err := faults.Open(ctx, dev, program("workload"))
	Expect(err).NotTo(HaveOccurred())
	scene := lab.On(node)
	DeferCleanup(func(ctx context.Context) error { return scene.Undo(ctx) })
	Expect(firedFor(ctx, trigger)).To(BeEmpty())
	Expect(fault.Stage(ctx, scene)).To(Succeed())
	pause(ctx, time.Minute)
	Expect(scene.Undo(ctx)).To(Succeed())
	kubectl(ctx, "wait", "node/"+node, "--for=condition=Ready", "--timeout="+patience.String())

	Expect(firedFor(ctx, trigger)).To(Equal([]string{node}))
	run := awaitOnlyRunOf(ctx, trigger).await(ctx)
	var causes []diagnosis.Cause
	for _, c := range run.Status.Causes {
		causes = append(causes, diagnosis.Cause{Kind: diagnosis.FindingKind(c.Kind), Node: c.Node, Culprit: c.Culprit, Message: c.Message})
	}
	Expect(answer.Key{Faults: []answer.Fault{fault.On(node)}}.Check(causes)).To(Succeed())
	return run
}

var _ = Describe("A Trigger", devClusterOnly, func() {
	It("fires on a detector's condition, and its files say so", func(ctx context.Context) {
		applyTrigger(ctx, "deadlocks", "{when: [{nodeCondition: {type: KernelDeadlock}}], peers: 0, runTemplate: {spec: {profiles: [Heap], targets: [Kubelet]}}}")
		setNodeCondition(ctx, node3, "KernelDeadlock")
		run := awaitOnlyRunOf(ctx, "deadlocks").expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
		Expect(run.folder(ctx, node3).verify().Run.Trigger).To(Equal(artifact.Trigger{
			Name: "deadlocks", Source: "NodeCondition", Reason: "KernelDeadlock is True", Node: node3, Time: run.Firing().Time.UTC(),
		}))
		Expect(kubectl(ctx, "get", "nobr", run.Name, "--output=wide")).To(MatchRegexp(node3 + " +KernelDeadlock is True"))
	})

	It("from watch catches a node that is NotReady for a minute, and tells the cause afterwards", slow, func(ctx context.Context) {
		node := node2
		if runtimeOf(node) == artifact.CRIO { // It stays Ready without a CNI configuration.
			node = node3
		}
		DeferCleanup(kubectlLater("delete", "nobtr", "sick-nodes", "--ignore-not-found", "--cascade=foreground"))
		allowPodEvents(ctx)
		expectExit(nodeobs(ctx, "watch"), 0)
		run := expectCaught(ctx, "sick-nodes", "cni-gone", node)
		Expect(run.Firing().Source).To(Equal(v1alpha2.SourceNodeCondition))

		kind := run.Status.Causes[0].Kind
		Expect(kubectl(ctx, "get", "nobr", run.Name)).To(ContainSubstring(kind))
		Expect(kubectl(ctx, "describe", "node", node)).To(ContainSubstring(run.Name + " found a cause of the kind " + kind))
		Expect(mustRun(pluginProgram(program("kubectl-nodeobs")).command(ctx, "list", "--trigger=sick-nodes"))).
			To(MatchRegexp(run.Name + " .* " + kind + " .* sick-nodes, for " + node + ": Ready is False"))
	})

	It("catches pods that get no sandbox for a minute, by the kubelet's Events", slow, func(ctx context.Context) {
		allowPodEvents(ctx)
		applyTrigger(ctx, "sandboxes", "{when: [{event: {reasons: [FailedCreatePodSandBox], count: 3}}]}")
		Expect(expectCaught(ctx, "sandboxes", "cni-fails", node2).Firing().Source).To(Equal(v1alpha2.SourceEvent))
	})

	It("makes exactly one Run of each firing, while the leader is killed at random", slow, func(ctx context.Context) {
		const rounds = 5
		DeferCleanup(func(ctx context.Context) {
			scaleManager(ctx, 1)
			kubectl(ctx, "rollout", "restart", "deployment", managerName) // A new pod has no back-off.
			awaitOnlyManager(ctx, namespace)
			awaitLeader(ctx)
		})
		scaleManager(ctx, 2)
		dice := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		nameOf := func(round int) string { return fmt.Sprint("round-", round) }
		for round := range rounds {
			kind := fmt.Sprint("Fault", round)
			// The conditions become due at once, at a time that is known here.
			applyTrigger(ctx, nameOf(round), "{when: [{nodeCondition: {type: %s, for: 2s}}], peers: 0, runTemplate: {spec: {profiles: [Heap], targets: [Kubelet]}}}", kind)
			victims := awaitLeader(ctx).managers(true)
			var steps []func()
			for _, node := range allNodes {
				steps = append(steps, func() { setNodeCondition(ctx, node, kind) })
			}
			concurrently(steps...)
			pause(ctx, 1900*time.Millisecond+time.Duration(dice.Int64N(int64(400*time.Millisecond))))
			Expect(killAll(ctx, node1, victims)).To(BeTrue())
			status, err := triggerStatus(ctx, nameOf(round))
			GinkgoWriter.Printf("The leader died with %d Runs created and %d recorded (%v).\n", len(firedFor(ctx, nameOf(round))), status.Fired, err)
			awaitLeader(ctx)
			Eventually(ctx, triggerStatus).WithArguments(nameOf(round)).Should(HaveField("Fired", BeNumerically(">=", len(allNodes))))
		}
		// Every condition still holds, and each later leader has looked at it again.
		for round := range rounds {
			Expect(firedFor(ctx, nameOf(round))).To(ConsistOf(allNodes))
			Expect(triggerStatus(ctx, nameOf(round))).To(HaveField("Fired", BeEquivalentTo(len(allNodes))))
		}
	})
})
