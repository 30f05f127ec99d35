package controllers_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func duration(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }

// sweep does, when a spec ends, what the garbage collector would. Call it before startManager.
func sweep() {
	DeferCleanup(func(ctx context.Context) {
		for _, kind := range []client.Object{&v1alpha2.NodeObservabilityTask{}, &batchv1.Job{}, &appsv1.DaemonSet{}, &corev1.Pod{}} {
			Expect(api.DeleteAllOf(ctx, kind, client.InNamespace(namespace),
				client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		}
	})
}

func addNodes(ctx context.Context, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		create(ctx, node)
	}
}

func setReady(ctx context.Context, node string, status corev1.ConditionStatus) {
	GinkgoHelper()
	Expect(api.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}},
		mergePatch(fmt.Sprintf("status: {conditions: [{type: Ready, status: %q}]}", status)))).To(Succeed())
}

func currentConfig(ctx context.Context) (config v1alpha2.NodeObservability) {
	GinkgoHelper()
	Expect(api.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config)).To(Succeed())
	return config
}

// haveCondition matches an object whose condition is "Status/Reason: message" with all the parts in it.
func haveCondition(kind string, parts ...string) types.GomegaMatcher {
	matchers := make([]types.GomegaMatcher, len(parts))
	for i, part := range parts {
		matchers[i] = ContainSubstring(part)
	}
	return HaveField("Status.Conditions", WithTransform(func(conditions []metav1.Condition) string {
		if c := meta.FindStatusCondition(conditions, kind); c != nil {
			return fmt.Sprintf("%s/%s: %s", c.Status, c.Reason, c.Message)
		}
		return ""
	}, And(matchers...)))
}

// testRun refers to a Run.
type testRun client.ObjectKey

func createRun(ctx context.Context, spec string) testRun { return createRunIn(ctx, namespace, spec) }

func createRunIn(ctx context.Context, in, spec string) testRun {
	GinkgoHelper()
	run := typed("NodeObservabilityRun", "run-"+rand.String(5), "spec: "+spec)
	run.SetNamespace(in)
	return testRun(client.ObjectKeyFromObject(create(ctx, run)))
}

func (r testRun) get(ctx context.Context) *v1alpha2.NodeObservabilityRun {
	GinkgoHelper()
	run := &v1alpha2.NodeObservabilityRun{}
	Expect(api.Get(ctx, client.ObjectKey(r), run)).To(Succeed())
	return run
}

func (r testRun) patch(ctx context.Context, spec string) {
	GinkgoHelper()
	Expect(api.Patch(ctx, r.get(ctx), mergePatch("spec: "+spec))).To(Succeed())
}

// ends waits for an outcome, whose message has all the parts in it.
func (r testRun) ends(ctx context.Context, outcome v1alpha2.Outcome, parts ...string) *v1alpha2.NodeObservabilityRun {
	GinkgoHelper()
	Eventually(ctx, r.get).Should(haveCondition(v1alpha2.ConditionFinished, "True/"))
	run := r.get(ctx)
	Expect(run).To(haveCondition(v1alpha2.ConditionSucceeded, append(parts, "/"+string(outcome)+":")...))
	return run
}

func (r testRun) tasks(ctx context.Context) []v1alpha2.NodeObservabilityTask {
	GinkgoHelper()
	var list v1alpha2.NodeObservabilityTaskList
	Expect(api.List(ctx, &list, client.MatchingLabels{v1alpha2.LabelRun: r.Name})).To(Succeed())
	return list.Items
}

func (r testRun) jobs(ctx context.Context) []batchv1.Job {
	GinkgoHelper()
	var list batchv1.JobList
	Expect(api.List(ctx, &list, client.MatchingLabels{v1alpha2.LabelRun: r.Name})).To(Succeed())
	return list.Items
}

// createPod plays the Job controller, for the Run's next Job that has no pod.
func (r testRun) createPod(ctx context.Context) *testPod {
	GinkgoHelper()
	pod := &testPod{}
	Eventually(ctx, func() bool {
		for _, job := range r.jobs(ctx) {
			pod.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: job.Name + "-pod", Labels: job.Spec.Template.Labels}
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&job, batchv1.SchemeGroupVersion.WithKind("Job"))}
			pod.Spec = job.Spec.Template.Spec
			err := api.Create(ctx, &pod.Pod)
			if Expect(client.IgnoreAlreadyExists(err)).To(Succeed()); err == nil {
				return true
			}
		}
		return false
	}).Should(BeTrue(), "%s got no further Job", r.Name)
	return pod
}

// startPod plays the kubelet too.
func (r testRun) startPod(ctx context.Context) *testPod {
	GinkgoHelper()
	pod := r.createPod(ctx)
	pod.report(ctx, "phase: Running, containerStatuses: [{name: runner, state: {running: {}}}]")
	return pod
}

type testPod struct{ corev1.Pod }

func (p *testPod) report(ctx context.Context, status string) {
	GinkgoHelper()
	Expect(api.Status().Patch(ctx, &p.Pod, mergePatch("status: {"+status+"}"))).To(Succeed())
}

func (p *testPod) answer(ctx context.Context, answer protocol.Answer) {
	GinkgoHelper()
	p.report(ctx, fmt.Sprintf("phase: Succeeded, containerStatuses: [{name: runner, state: {terminated: {containerID: c, exitCode: 0, message: %q}}}]", answer.Encode()))
}

func (p *testPod) assignment() *protocol.Assignment {
	GinkgoHelper()
	assignment, err := protocol.DecodeAssignment(p.Spec.Containers[0].Env[0].Value)
	Expect(err).NotTo(HaveOccurred())
	return assignment
}

var whole = protocol.Answer{Collected: 6}
