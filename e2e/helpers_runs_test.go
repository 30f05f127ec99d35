package e2e_test

import (
	"context"
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const runKind = "NodeObservabilityRun"

// testRun is a Run as it was last read.
type testRun struct{ v1alpha2.NodeObservabilityRun }

// applyRun applies a Run whose name starts with name. Its spec is YAML on one line,
// and a format for args.
func applyRun(ctx context.Context, name, spec string, args ...any) *testRun {
	GinkgoHelper()
	return applyRunIn(ctx, namespace, name, fmt.Sprintf(spec, args...))
}

func applyRunIn(ctx context.Context, runNamespace, name, spec string) *testRun {
	GinkgoHelper()
	name += "-" + rand.String(5)
	Expect(tryApply(ctx, runKind, name, spec, "--namespace="+runNamespace)).To(Succeed())
	return adoptRun(ctx, runNamespace, name)
}

// adoptRun reads a Run that exists. When the spec ends, it deletes the Run and waits
// until it holds no node.
func adoptRun(ctx context.Context, runNamespace, name string) *testRun {
	GinkgoHelper()
	r := &testRun{}
	r.Namespace, r.Name = runNamespace, name
	r.refresh(ctx)
	DeferCleanup(func(ctx context.Context) {
		Expect(client.IgnoreNotFound(api.Delete(ctx, &r.NodeObservabilityRun))).To(Succeed())
		Eventually(ctx, r.tasks).ShouldNot(ContainElement(HaveField("Status.FinishedTimestamp", BeNil())))
	})
	return r
}

func (r *testRun) refresh(ctx context.Context) *testRun {
	GinkgoHelper()
	var fresh v1alpha2.NodeObservabilityRun
	Expect(api.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, &fresh)).To(Succeed())
	r.NodeObservabilityRun = fresh
	return r
}

// await waits until the Run has finished, whatever the outcome.
func (r *testRun) await(ctx context.Context) *testRun {
	GinkgoHelper()
	Eventually(ctx, func() bool { return r.refresh(ctx).Finished() }).Should(BeTrue(), "The Run %s did not finish.", r.Name)
	return r
}

// expectOutcome waits until the Run has finished, and checks how.
func (r *testRun) expectOutcome(ctx context.Context, want v1alpha2.Outcome) *testRun {
	GinkgoHelper()
	Expect(r.await(ctx).Outcome()).To(Equal(want), "The Run %s has the failures %+v", r.Name, r.Status.Failures)
	return r
}

// expectFailure checks that the finished Run tells of a node's failure and its remedy,
// in its status and as an Event. An empty node stands for the whole Run.
func (r *testRun) expectFailure(ctx context.Context, node string, reason v1alpha2.Reason, remedy string) {
	GinkgoHelper()
	r.expectTold(ctx, r.await(ctx).Status.Failures, node, reason, remedy)
}

// expectWarning is expectFailure for a problem that failed no node.
func (r *testRun) expectWarning(ctx context.Context, node string, reason v1alpha2.Reason, remedy string) {
	GinkgoHelper()
	r.expectTold(ctx, r.await(ctx).Status.Warnings, node, reason, remedy)
}

func (r *testRun) expectTold(ctx context.Context, problems []v1alpha2.Problem, node string, reason v1alpha2.Reason, remedy string) {
	GinkgoHelper()
	var problem v1alpha2.Problem
	Expect(problems).To(ContainElement(And(HaveField("Node", node), HaveField("Reason", reason)), &problem))
	GinkgoWriter.Printf("%s: %s\n", reason, problem.Message)
	Expect(problem.Message).To(ContainSubstring(remedy))
	Eventually(ctx, r.events).Should(ContainElement(And(
		HaveField("Type", corev1.EventTypeWarning), HaveField("Reason", string(reason)), HaveField("Message", problem.Message))))
}

func (r *testRun) events(ctx context.Context) ([]corev1.Event, error) {
	var list corev1.EventList
	err := api.List(ctx, &list, client.InNamespace(r.Namespace), client.MatchingFields{"involvedObject.uid": string(r.UID)})
	return list.Items, err
}

// children selects the Run's Tasks, Jobs and pods.
func (r *testRun) children() client.ListOption {
	options := &client.ListOptions{Namespace: namespace}
	client.MatchingLabels{v1alpha2.LabelRunUID: string(r.UID)}.ApplyToList(options)
	return options
}

func (r *testRun) tasks(ctx context.Context) []v1alpha2.NodeObservabilityTask {
	GinkgoHelper()
	var list v1alpha2.NodeObservabilityTaskList
	Expect(api.List(ctx, &list, r.children())).To(Succeed())
	return list.Items
}

// task returns the Run's Task for a node, once there is one.
func (r *testRun) task(ctx context.Context, node string) *v1alpha2.NodeObservabilityTask {
	GinkgoHelper()
	var task v1alpha2.NodeObservabilityTask
	Eventually(ctx, r.tasks).Should(ContainElement(HaveField("Spec.NodeName", node), &task))
	return &task
}

func (r *testRun) jobs(ctx context.Context) []batchv1.Job {
	GinkgoHelper()
	var list batchv1.JobList
	Expect(api.List(ctx, &list, r.children())).To(Succeed())
	return list.Items
}

func (r *testRun) pods(ctx context.Context) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(api.List(ctx, &list, r.children())).To(Succeed())
	return list.Items
}

// awaitRunning waits until the manager has seen a node's runner at work.
func (r *testRun) awaitRunning(ctx context.Context, node string) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		task := r.task(ctx, node)
		g.Expect(task.Status.RunningTimestamp).NotTo(BeNil(), "The Task %s has the conditions %+v", task.Name, task.Status.Conditions)
	}).Should(Succeed())
}

// watchPods follows the matching pods of the operator's namespace.
func watchPods(ctx context.Context, matching ...client.ListOption) watch.Interface {
	GinkgoHelper()
	// Without a version, the dev cluster's API server waits for a progress report that its etcd never sends.
	fromCache := &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := api.Watch(ctx, &corev1.PodList{}, append(matching, fromCache)...)
	Expect(err).NotTo(HaveOccurred())
	return changes
}

// recordPods returns a function that lists the node of every pod that the Run has had
// since now, deleted pods too.
func (r *testRun) recordPods(ctx context.Context) (nodes func(context.Context) []string) {
	GinkgoHelper()
	// A watch outlives the context of a BeforeAll.
	changes := watchPods(context.WithoutCancel(ctx), r.children())
	DeferCleanup(changes.Stop)
	var seen sync.Map
	go func() {
		for event := range changes.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				seen.Store(pod.UID, pod.Spec.NodeName)
			}
		}
	}()
	return func(ctx context.Context) (nodes []string) {
		for _, pod := range r.pods(ctx) { // The watch may be behind.
			seen.Store(pod.UID, pod.Spec.NodeName)
		}
		for _, node := range seen.Range {
			nodes = append(nodes, node.(string))
		}
		return nodes
	}
}
