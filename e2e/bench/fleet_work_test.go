//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// simulatedDuration is how long testdata/kwok.yaml lets a pod run.
const simulatedDuration = time.Second

// watchFromNow returns the changes to a kind in the operator's namespace. It resumes
// when the API server ends the watch, and lasts as long as ctx.
func (f *fleet) watchFromNow(ctx context.Context, kind client.ObjectList, only ...client.ListOption) <-chan watch.Event {
	GinkgoHelper()
	only = append(only, client.InNamespace(namespace))
	Expect(f.api.List(ctx, kind, append(only, client.Limit(1))...)).To(Succeed())
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, kind.GetResourceVersion(), &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return f.api.Watch(ctx, kind, append(only, &client.ListOptions{Raw: &options})...)
		},
	})
	Expect(err).NotTo(HaveOccurred())
	return watcher.ResultChan()
}

// nextChange fails if the watch has ended, or nothing happens for too long.
func nextChange[T client.Object](changes <-chan watch.Event) T {
	GinkgoHelper()
	var change watch.Event
	select {
	case change = <-changes:
	case <-time.After(patience):
	}
	object, ok := change.Object.(T)
	Expect(ok).To(BeTrue(), "The watch for %T gave nothing for %s, or ended with %v.", object, patience, change.Object)
	return object
}

// run creates a Run, shows each of its versions to observe, and returns it once it has finished.
func (f *fleet) run(ctx context.Context, run *v1alpha2.NodeObservabilityRun, observe func(*v1alpha2.NodeObservabilityRun)) *v1alpha2.NodeObservabilityRun {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes := f.watchFromNow(ctx, &v1alpha2.NodeObservabilityRunList{}, client.MatchingFields{"metadata.name": run.Name})
	Expect(f.api.Create(ctx, run)).To(Succeed())
	for !run.Finished() {
		if run = nextChange[*v1alpha2.NodeObservabilityRun](changes); observe != nil {
			observe(run)
		}
	}
	return run
}

func newSimulatedRun(nodes v1alpha2.NodeSelection) *v1alpha2.NodeObservabilityRun {
	run := &v1alpha2.NodeObservabilityRun{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "bench-" + rand.String(8)}}
	run.Spec.Nodes, run.Spec.Duration.Duration = nodes, simulatedDuration
	return run
}

// timeToJob creates a Run, and returns how long it took until it had a Job.
func (f *fleet) timeToJob(ctx context.Context, nodes v1alpha2.NodeSelection) time.Duration {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	run := newSimulatedRun(nodes)
	jobs := f.watchFromNow(ctx, &batchv1.JobList{}, client.MatchingLabels{v1alpha2.LabelRun: run.Name})
	start := time.Now()
	Expect(f.api.Create(ctx, run)).To(Succeed())
	nextChange[*batchv1.Job](jobs)
	return time.Since(start)
}

// remove deletes a Run, and waits until the manager has deleted its Tasks and Jobs.
func (f *fleet) remove(ctx context.Context, run *v1alpha2.NodeObservabilityRun) {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ofRun := client.MatchingLabels{v1alpha2.LabelRun: run.Name}
	deletions := f.watchFromNow(ctx, &v1alpha2.NodeObservabilityTaskList{}, ofRun)
	Expect(f.api.Delete(ctx, run)).To(Succeed())
	for range run.Status.Counts.Total {
		nextChange[*v1alpha2.NodeObservabilityTask](deletions)
	}
	for _, kind := range []client.ObjectList{&v1alpha2.NodeObservabilityTaskList{}, &batchv1.JobList{}} {
		Expect(f.api.List(ctx, kind, ofRun, client.InNamespace(namespace))).To(Succeed())
		Expect(kind).To(HaveField("Items", BeEmpty()))
	}
}

// jobSpecOf returns the spec of one of a Run's Jobs, without what ties it to that Job.
func (f *fleet) jobSpecOf(ctx context.Context, run *v1alpha2.NodeObservabilityRun) batchv1.JobSpec {
	GinkgoHelper()
	var jobs batchv1.JobList
	Expect(f.api.List(ctx, &jobs, client.InNamespace(namespace), client.MatchingLabels{v1alpha2.LabelRun: run.Name}, client.Limit(1))).To(Succeed())
	Expect(jobs.Items).NotTo(BeEmpty())
	spec := jobs.Items[0].Spec
	spec.Selector = nil
	for _, label := range []string{batchv1.JobNameLabel, batchv1.ControllerUidLabel, "job-name", "controller-uid"} {
		delete(spec.Template.Labels, label)
	}
	return spec
}

// runBareJobs is the best that can be done by hand: a Job for each node, the next one
// created as soon as a watch shows that a pod has terminated. It returns when all have.
func (f *fleet) runBareJobs(ctx context.Context, spec batchv1.JobSpec, nodes, parallelism int) time.Duration {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pods := f.watchFromNow(ctx, &corev1.PodList{})

	start := time.Now()
	var creates errgroup.Group
	for created, ended := 0, sets.New[string](); ended.Len() < nodes; {
		for ; created < min(nodes, ended.Len()+parallelism); created++ {
			job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("bare-", created)}, Spec: *spec.DeepCopy()}
			job.Spec.Template.Spec.NodeName = poolNodeName(created)
			creates.Go(func() error { return f.api.Create(ctx, job) })
		}
		pod := nextChange[*corev1.Pod](pods)
		if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].State.Terminated != nil {
			ended.Insert(pod.Spec.NodeName)
		}
	}
	Expect(creates.Wait()).To(Succeed())
	return time.Since(start)
}
