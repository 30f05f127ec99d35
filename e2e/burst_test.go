package e2e_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// recordMostPods returns a function that tells the most pods of Tasks that a node has had
// pending or running at once. It follows every change that the API server has made.
func recordMostPods(ctx context.Context, node string) (most func() int) {
	GinkgoHelper()
	changes := watchPods(ctx, client.HasLabels{v1alpha2.LabelTask}, client.MatchingFields{"spec.nodeName": node})
	var following sync.WaitGroup
	peak, unended := 0, sets.New[types.UID]()
	var ended atomic.Bool
	following.Go(func() {
		defer ended.Store(true)
		for change := range changes.ResultChan() {
			if change.Type == watch.Error {
				GinkgoWriter.Printf("The watch on pods has ended: %v\n", change.Object)
			} else if pod, ok := change.Object.(*corev1.Pod); ok {
				unended.Insert(pod.UID)
				if change.Type == watch.Deleted || podEnded(pod) {
					unended.Delete(pod.UID)
				}
				peak = max(peak, unended.Len())
			}
		}
	})
	return func() int {
		Expect(ended.Load()).To(BeFalse(), "The watch on pods ended early, so it may have missed some.")
		changes.Stop()
		following.Wait()
		return peak
	}
}

var _ = DescribeTable("A burst of Runs on one node has few pods, and a hang Run passes it", devClusterOnly, func(ctx context.Context, count int) {
	const window = 5 * time.Second
	scripts := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "burst"}, Data: map[string]string{"nap": "sleep 1; echo done"}}
	Expect(api.Create(ctx, scripts)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return api.Delete(ctx, scripts) })
	applySettings(ctx, "{limits: {maxActiveNodes: 1}, scripts: [{name: nap, configMap: {name: burst, key: nap}}], storage: {s3: %s}}", newBucket(ctx))
	awaitSettings(ctx, "StorageReady")
	mostPods, began := recordMostPods(ctx, node3), time.Now()

	burst := make([]*testRun, count)
	for i := range burst {
		run := &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "burst-"}, Spec: v1alpha2.RunSpec{
			Nodes: v1alpha2.NodeSelection{Names: []string{node3}}, Scripts: []v1alpha2.ScriptName{"nap"}, Duration: metav1.Duration{Duration: time.Second},
		}}
		Expect(api.Create(ctx, run)).To(Succeed())
		burst[i] = adoptRun(ctx, namespace, run.Name)
	}
	// Runs of the same second start in any order.
	Eventually(ctx, func() (tasks []v1alpha2.NodeObservabilityTask) {
		for _, run := range burst {
			tasks = append(tasks, run.tasks(ctx)...)
		}
		return tasks
	}).Should(ContainElement(HaveField("Status.RunningTimestamp", Not(BeNil()))))

	asked := time.Now()
	hang := applyRun(ctx, "hang", "{profiles: [Stacks], duration: %s, nodes: {names: [%s]}}", window, node3).expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	expectExit(nodeobs(ctx, "get", hang.Name, "-d", GinkgoT().TempDir()), 0)
	beyondWindow := time.Since(asked) - window
	Expect(beyondWindow).To(BeNumerically("<", 15*time.Second))
	Expect(hang.task(ctx, node3).Status).To(And(HaveField("Executor", v1alpha2.ExecutorJob), HaveField("QueuedTimestamp", BeNil())))

	for _, run := range burst {
		run.expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	}
	Expect(mostPods()).To(Equal(3), "Two places are for routine work, and one for the hang Run.")
	AddReportEntry("Burst", fmt.Sprintf("%d Runs took %s. The hang Run's files were here %s beyond its window.",
		count, time.Since(began).Round(time.Second), beyondWindow.Round(100*time.Millisecond)))
},
	Entry("8 Runs", 8),
	Entry("100 Runs", slow, 100),
)
