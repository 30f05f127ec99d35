package controllers_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("A node whose root is a private mount", func() {
	const refused = `phase: Pending, containerStatuses: [{name: runner, state: {waiting: {reason: CreateContainerError,
		message: 'path "/" is mounted on "/" but it is not a shared or slave mount'}}}]`
	mountsRoot := ContainElement(HaveField("Name", "host"))

	BeforeEach(func() { sweep() })

	DescribeTable("gets a second Job in the place of the one that it refused", func(ctx context.Context, spec string, nodes ...string) {
		addNodes(ctx, nodes...)
		startManager()
		run := createRun(ctx, spec)
		first := run.createPod(ctx)
		Expect(first.Spec.Volumes).To(mountsRoot)
		first.report(ctx, refused)

		second := run.startPod(ctx)
		Expect(second.Spec.Volumes).NotTo(mountsRoot)
		Expect(second.Spec.NodeName).To(Equal(first.Spec.NodeName))
		Expect(run.jobs(ctx)).To(HaveLen(1))
		second.answer(ctx, whole)
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
		Expect(run.tasks(ctx)).To(ConsistOf(HaveField("Status.PrivateRoot", true)))
	},
		Entry("for itself", "{}", "a"),
		Entry("as a relay", "{executor: Relay, targets: [Kubelet], nodes: {names: [a]}}", "a", "b", "c"),
	)

	It("gets an agent from a second DaemonSet, for as long as the node exists", func(ctx context.Context) {
		second := func(ctx context.Context) (*appsv1.DaemonSet, error) {
			agents := &appsv1.DaemonSet{}
			return agents, api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha2.AgentName + "-private-root"}, agents)
		}
		hasNodes := func(fields OmegaMatcher) OmegaMatcher {
			return HaveField("Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms",
				ConsistOf(HaveField("MatchFields", fields)))
		}
		nodeA := func(operator corev1.NodeSelectorOperator) OmegaMatcher {
			return ConsistOf(corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: operator, Values: []string{"a"}})
		}
		addNodes(ctx, "a", "b")
		create(ctx, typedConfig("{agent: {enabled: true}}"))
		stop := startManager()
		Eventually(ctx, daemonSet).Should(hasNodes(BeEmpty()))
		usual, err := daemonSet(ctx)
		Expect(err).NotTo(HaveOccurred())
		pod := &testPod{corev1.Pod{ObjectMeta: usual.Spec.Template.ObjectMeta, Spec: usual.Spec.Template.Spec}}
		pod.Namespace, pod.Name, pod.Spec.NodeName = namespace, "agent-a", "a"
		Expect(api.Create(ctx, &pod.Pod)).To(Succeed())
		pod.report(ctx, refused)

		Eventually(ctx, daemonSet).Should(And(hasNodes(nodeA(corev1.NodeSelectorOpNotIn)), HaveField("Spec.Template.Spec.Volumes", mountsRoot)))
		Expect(second(ctx)).To(And(hasNodes(nodeA(corev1.NodeSelectorOpIn)), HaveField("Spec.Template.Spec.Volumes", Not(mountsRoot))))

		By("remembering that with the refused pod gone, and under a new manager")
		stop()
		Expect(api.Delete(ctx, &pod.Pod, client.GracePeriodSeconds(0))).To(Succeed())
		addNodes(ctx, "c")
		startManager()
		Eventually(ctx, currentConfig).Should(HaveField("Status.Count", BeEquivalentTo(3)))
		Expect(second(ctx)).To(hasNodes(nodeA(corev1.NodeSelectorOpIn)))

		Expect(api.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}})).To(Succeed())
		Eventually(ctx, daemonSet).Should(hasNodes(BeEmpty()))
		_, err = second(ctx)
		Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
