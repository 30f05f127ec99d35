package controllers_test

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/agent"
)

func daemonSet(ctx context.Context) (*appsv1.DaemonSet, error) {
	agents := &appsv1.DaemonSet{}
	return agents, api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha2.AgentName}, agents)
}

// testAgent is the real agent, with the spec in the place of its runner.
type testAgent struct {
	begun   chan *protocol.Assignment
	answers chan protocol.Answer
	// away makes its writes fail, and refused counts them.
	away    atomic.Bool
	refused atomic.Int32
	// terminate is its SIGTERM, and exited is closed when it has ended.
	terminate context.CancelFunc
	exited    chan struct{}
}

func startAgent(pod *testPod) *testAgent {
	a := &testAgent{begun: make(chan *protocol.Assignment, 8), answers: make(chan protocol.Answer, 8), exited: make(chan struct{})}
	config := rest.CopyConfig(cluster)
	onWrite(func(*http.Request) bool { return !a.away.Load() || a.refused.Add(1) < 0 })(nil, config)
	resident := &agent.Agent{
		Namespace: namespace, Node: pod.Spec.NodeName, Pod: pod.Name, Log: slog.New(slog.NewTextHandler(GinkgoWriter, nil)),
		Run: func(ctx context.Context, assignment *protocol.Assignment) protocol.Answer {
			a.begun <- assignment
			select {
			case answer := <-a.answers:
				return answer
			case <-ctx.Done():
				return protocol.Answer{Collected: 2, Interrupted: true}
			}
		},
	}
	var serving context.Context
	serving, a.terminate = context.WithCancel(context.Background())
	go func() {
		defer GinkgoRecover()
		defer close(a.exited)
		Expect(resident.Serve(serving, config)).To(Succeed())
	}()
	DeferCleanup(func() {
		a.terminate()
		close(a.answers)
		Eventually(a.exited).Should(BeClosed())
	})
	return a
}

var _ = Describe("The agent", func() {
	var pod *testPod

	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a")
		create(ctx, typedConfig("{agent: {enabled: true}}"))
		// The pod is there before the manager that the spec uses, so its cache cannot miss it.
		stop := startManager()
		Eventually(ctx, daemonSet).Should(HaveField("Spec.Template.Spec.Containers", HaveLen(1)))
		stop()
		agents, err := daemonSet(ctx)
		Expect(err).NotTo(HaveOccurred())
		pod = &testPod{corev1.Pod{ObjectMeta: agents.Spec.Template.ObjectMeta, Spec: agents.Spec.Template.Spec}}
		pod.Namespace, pod.Name, pod.Spec.NodeName = namespace, "agent-a", "a"
		Expect(api.Create(ctx, &pod.Pod)).To(Succeed())
		pod.report(ctx, "phase: Running, conditions: [{type: Ready, status: 'False'}]")
		setReady(ctx, "a", corev1.ConditionFalse)
		startManager()
	})

	It("collects on a NotReady node, and answers after an API server outage", func(ctx context.Context) {
		resident := startAgent(pod)
		run := createRun(ctx, "{}")
		Eventually(resident.begun).Should(Receive(HaveField("Node.KubeletAddress", "127.0.0.1:10250")))
		resident.away.Store(true)
		resident.answers <- whole
		Eventually(resident.refused.Load).Should(BeNumerically(">", 1))
		resident.away.Store(false)
		Expect(run.ends(ctx, v1alpha2.OutcomeSucceeded).Status.Agents).To(ConsistOf(HaveField("Name", pod.Name)))
		Expect(run.jobs(ctx)).To(BeEmpty())
		Expect(resident.begun).NotTo(Receive())
	})

	It("is offered a census with the node's Events, which the Task then forgets", func(ctx context.Context) {
		resident := startAgent(pod)
		warnOfPod(ctx, "a", "FailedMount")
		run := createRun(ctx, "{profiles: [Census]}")
		Eventually(resident.begun).Should(Receive(HaveField("Cluster.Events", ConsistOf(HaveField("Reason", "FailedMount")))))
		resident.answers <- counted
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
		Expect(run.tasks(ctx)).To(ConsistOf(HaveField("Status.Agent.Cluster", BeNil())))
	})

	It("stops for a cancel, and for a deleted Run", func(ctx context.Context) {
		resident := startAgent(pod)
		run := createRun(ctx, "{}")
		Eventually(resident.begun).Should(Receive())
		run.patch(ctx, "{cancel: true}")
		run.ends(ctx, v1alpha2.OutcomeCancelled, "Profiles kept: 2")

		run = createRun(ctx, "{}")
		Eventually(resident.begun).Should(Receive())
		Expect(api.Delete(ctx, run.get(ctx))).To(Succeed())
		resident.terminate()
		Eventually(resident.exited).Should(BeClosed())
	})

	It("finishes its Task before it exits", func(ctx context.Context) {
		resident := startAgent(pod)
		run := createRun(ctx, "{}")
		Eventually(resident.begun).Should(Receive())
		resident.terminate()
		Eventually(ctx, run.get).Should(haveCondition(v1alpha2.ConditionSucceeded, "1 running"))
		Expect(resident.exited).NotTo(BeClosed())
		resident.answers <- whole
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
		Eventually(resident.exited).Should(BeClosed())
	})

	It("is no success when its pod goes mid-Task", func(ctx context.Context) {
		resident := startAgent(pod)
		run := createRun(ctx, "{}")
		Eventually(resident.begun).Should(Receive())
		Expect(api.Delete(ctx, &pod.Pod, client.GracePeriodSeconds(0))).To(Succeed())
		run.ends(ctx, v1alpha2.OutcomeFailed, "the agent's pod is gone")
		Expect(run.jobs(ctx)).To(BeEmpty())
	})

	It("loses a Task that it does not claim", func(ctx context.Context) {
		createRun(ctx, "{executor: Agent, startTimeout: 1s}").ends(ctx, v1alpha2.OutcomeFailed, "did not take the Task")
		run := createRun(ctx, "{}")
		Eventually(ctx, run.tasks).Should(ConsistOf(HaveField("Status.Agent", Not(BeNil()))))
		job := run.startPod(ctx)
		resident := startAgent(pod)
		job.answer(ctx, whole)
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
		Expect(resident.begun).NotTo(Receive())
	})

	It("follows the settings, is passed over while it is behind them, and goes when turned off", func(ctx context.Context) {
		Expect(api.Patch(ctx, new(currentConfig(ctx)), mergePatch("spec: {labels: {pool: a}, storage: {hostPath: {path: /data}}}"))).To(Succeed())
		Eventually(ctx, daemonSet).Should(HaveField("Spec.Template.Spec", And(
			HaveField("NodeSelector", HaveKeyWithValue("pool", "a")), HaveField("Volumes", ContainElement(HaveField("HostPath.Path", "/data"))))))

		Expect(api.Patch(ctx, new(currentConfig(ctx)), mergePatch("spec: {labels: null}"))).To(Succeed())
		run := createRun(ctx, "{}")
		Eventually(ctx, run.tasks).Should(ConsistOf(HaveField("Status.Executor", Not(BeEmpty()))))
		Expect(run.tasks(ctx)[0].Status.Executor).To(Equal(v1alpha2.ExecutorJob))

		Expect(api.Patch(ctx, new(currentConfig(ctx)), mergePatch("spec: {agent: {enabled: false}}"))).To(Succeed())
		Eventually(ctx, func() error { _, err := daemonSet(ctx); return err }).Should(Satisfy(apierrors.IsNotFound))
	})
})

var _ = Describe("The relay", func() {
	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "sick", "healthy")
	})

	It("takes over from a pod that does not start, once that pod can no longer run", func(ctx context.Context) {
		startManager()
		run := createRun(ctx, "{nodes: {names: [sick]}, startTimeout: 8s}")
		stuck := run.createPod(ctx)
		relay := run.startPod(ctx)
		Expect(relay.Spec.NodeName).To(Equal("healthy"))
		Expect(relay.CreationTimestamp.Time).To(BeTemporally(">=", stuck.assignment().NotAfter))
		Expect(relay.assignment()).To(And(HaveField("Node.Name", "sick"), HaveField("Relay.Cause.Reason", "PodNotStarted")))
		Expect(run.jobs(ctx)).To(HaveLen(1))
		relay.answer(ctx, protocol.Answer{Collected: 3})
		run.ends(ctx, v1alpha2.OutcomePartial, "did not start", "which are on healthy")
		Expect(run.tasks(ctx)[0].StoredOn()).To(Equal("healthy"))
	})

	It("passes over a cordoned host, unless the other cannot start it", func(ctx context.Context) {
		addNodes(ctx, "cordoned")
		Expect(api.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "cordoned"}}, mergePatch("spec: {unschedulable: true}"))).To(Succeed())
		startManager()
		run := createRun(ctx, "{nodes: {names: [sick]}, executor: Relay}")
		first := run.createPod(ctx)
		Expect(first.Spec.NodeName).To(Equal("healthy"))
		first.report(ctx, "phase: Failed, reason: OutOfpods")
		second := run.startPod(ctx)
		Expect(second.Spec.NodeName).To(Equal("cordoned"))
		second.answer(ctx, protocol.Answer{Collected: 3})
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
	})

	awaitsKubelets := func(ctx context.Context, run testRun) {
		GinkgoHelper()
		waiting := HaveField("Message", HavePrefix("Waiting for the kubelets"))
		Eventually(ctx, run.tasks).Should(ConsistOf(HaveField("Status.Conditions", ContainElement(waiting))))
	}

	It("waits for a host that an outage has left silent", func(ctx context.Context) {
		setReady(ctx, "healthy", corev1.ConditionUnknown)
		startManager()
		awaitsKubelets(ctx, createRun(ctx, "{nodes: {names: [sick]}, executor: Relay}"))
	})

	It("is not called for while an outage has left every node silent", func(ctx context.Context) {
		setReady(ctx, "sick", corev1.ConditionUnknown)
		setReady(ctx, "healthy", corev1.ConditionUnknown)
		startManager()
		run := createRun(ctx, "{nodes: {names: [sick]}}")
		awaitsKubelets(ctx, run)

		setReady(ctx, "sick", corev1.ConditionTrue)
		pod := run.startPod(ctx)
		Expect(pod.Spec.NodeName).To(Equal("sick"))
		pod.answer(ctx, protocol.Answer{Collected: 6})
		run.ends(ctx, v1alpha2.OutcomeSucceeded)
	})

	It("goes at once for a silent node, and says so when no node can do it", func(ctx context.Context) {
		setReady(ctx, "sick", corev1.ConditionUnknown)
		startManager()
		run := createRun(ctx, "{nodes: {names: [sick]}}")
		run.startPod(ctx).answer(ctx, protocol.Failed(v1alpha2.ReasonTargetUnreachable, ""))
		Expect(run.ends(ctx, v1alpha2.OutcomeFailed).Status.Failures).To(HaveExactElements(
			HaveField("Reason", v1alpha2.ReasonNodeNotReady), HaveField("Reason", v1alpha2.ReasonTargetUnreachable)))
		setReady(ctx, "sick", corev1.ConditionFalse)
		createRun(ctx, "{nodes: {names: [healthy]}, executor: Relay}").ends(ctx, v1alpha2.OutcomeFailed, "--direct")
	})
})
