package task

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/lru"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// Cache indexes.
const (
	byRunUID    = "runUID"    // Tasks
	byNode      = "node"      // Tasks at work, by their own node
	byHost      = "host"      // Tasks at work, by their runner's node
	byBacklog   = "backlog"   // Tasks whose upload failed
	byTask      = "task"      // Jobs and their pods
	byAgentNode = "agentNode" // agents' pods
	byJobUID    = "jobUID"    // Events. A runner can create one and guess a Job's name, but not its UID.

	byUnendedPodHost = "unendedPodHost" // Jobs' pods that are pending or running
)

// RefusalEvents selects the Events that tell why a Job has no pod. Pod Security,
// SCCs and quotas refuse the pod and not the Job, so nothing else shows it.
const RefusalEvents = "involvedObject.kind=Job,reason=FailedCreate"

type (
	run       = v1alpha2.NodeObservabilityRun
	workQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]
)

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	if err := errors.Join(
		index(ctx, mgr, &task{}, byRunUID, func(t *task) string { return string(t.Spec.Run.UID) }),
		index(ctx, mgr, &task{}, byNode, whileAtWork(func(t *task) string { return t.Spec.NodeName })),
		index(ctx, mgr, &task{}, byHost, whileAtWork(func(t *task) string { return attemptOf(&t.Status).Host })),
		index(ctx, mgr, &task{}, byBacklog, backlogKey),
		index(ctx, mgr, &batchv1.Job{}, byTask, taskLabel[*batchv1.Job]),
		index(ctx, mgr, &corev1.Pod{}, byTask, taskLabel[*corev1.Pod]),
		index(ctx, mgr, &corev1.Pod{}, byAgentNode, agentNode),
		index(ctx, mgr, &corev1.Pod{}, byUnendedPodHost, unendedPodHost),
		index(ctx, mgr, &corev1.Event{}, byJobUID, func(e *corev1.Event) string { return string(e.InvolvedObject.UID) }),
	); err != nil {
		return err
	}

	r.goneRuns = lru.New(256)
	cache := mgr.GetCache()
	runMoved := predicate.TypedFuncs[*run]{UpdateFunc: func(e event.TypedUpdateEvent[*run]) bool {
		return stateOf(e.ObjectOld) != stateOf(e.ObjectNew) || e.ObjectOld.UID != e.ObjectNew.UID
	}}
	refusedTask := func(e *corev1.Event) string { return jobSuffix.ReplaceAllString(e.InvolvedObject.Name, "") }
	return ctrl.NewControllerManagedBy(mgr).
		For(&task{}).
		Owns(&batchv1.Job{}).
		WatchesRawSource(source.Kind(cache, &corev1.Pod{}, taskNamed(r, taskLabel[*corev1.Pod]))).
		WatchesRawSource(source.Kind(cache, &corev1.Pod{}, tasksBy(r, byNode, agentNode))).
		WatchesRawSource(source.Kind(cache, &corev1.Event{}, taskNamed(r, refusedTask))).
		WatchesRawSource(source.Kind(cache, &run{}, tasksBy(r, byRunUID, func(run *run) string { return string(run.UID) }), runMoved)).
		WatchesRawSource(source.Kind(cache, &corev1.Node{}, tasksBy(r, byNode, (*corev1.Node).GetName), nodes.Changed())).
		WatchesRawSource(source.Kind(cache, &corev1.Node{}, tasksBy(r, byHost, (*corev1.Node).GetName), nodes.Changed())).
		// Any reconcile applies a new limit, even one for a Task that does not exist.
		WatchesRawSource(source.Kind(cache, &v1alpha2.NodeObservability{}, taskNamed(r, (*v1alpha2.NodeObservability).GetName))).
		WatchesRawSource(source.Func(func(_ context.Context, work workQueue) error {
			r.queue.wake = func(name string) { work.Add(r.request(name)) }
			return nil
		})).
		WithOptions(requeue.Options(16)).
		Complete(r)
}

func whileAtWork(key func(*task) string) func(*task) string {
	return func(t *task) string {
		if idle(t) {
			return ""
		}
		return key(t)
	}
}

func taskLabel[T client.Object](object T) string { return object.GetLabels()[v1alpha2.LabelTask] }

func (r *Reconciler) request(name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: r.Namespace, Name: name}}
}

func index[T client.Object](ctx context.Context, mgr ctrl.Manager, kind T, name string, key func(T) string) error {
	return mgr.GetFieldIndexer().IndexField(ctx, kind, name, func(object client.Object) []string {
		if typed, ok := object.(T); ok && key(typed) != "" {
			return []string{key(typed)}
		}
		return nil
	})
}

// taskNamed maps an object to the one Task that it names.
func taskNamed[T client.Object](r *Reconciler, name func(T) string) handler.TypedEventHandler[T, ctrl.Request] {
	return handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, object T) []ctrl.Request {
		if name(object) == "" {
			return nil
		}
		return []ctrl.Request{r.request(name(object))}
	})
}

// tasksBy maps an object to the Tasks that an index holds under its key. The more they
// are, the longer they can wait: cancelling or deleting a fleet's Run takes thousands of
// writes, which must not hold up an incident's.
func tasksBy[T client.Object](r *Reconciler, index string, key func(T) string) handler.TypedEventHandler[T, ctrl.Request] {
	enqueue := func(ctx context.Context, object T, work workQueue) {
		var tasks v1alpha2.NodeObservabilityTaskList
		if err := r.Client.List(ctx, &tasks, client.MatchingFields{index: key(object)}, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list Tasks", "index", index)
		}
		requests := make([]ctrl.Request, len(tasks.Items))
		for i := range tasks.Items {
			requests[i] = r.request(tasks.Items[i].Name)
		}
		work.(priorityqueue.PriorityQueue[ctrl.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: new(1 - len(requests))}, requests...)
	}
	return handler.TypedFuncs[T, ctrl.Request]{
		CreateFunc: func(ctx context.Context, e event.TypedCreateEvent[T], work workQueue) { enqueue(ctx, e.Object, work) },
		DeleteFunc: func(ctx context.Context, e event.TypedDeleteEvent[T], work workQueue) { enqueue(ctx, e.Object, work) },
		UpdateFunc: func(ctx context.Context, e event.TypedUpdateEvent[T], work workQueue) {
			if key(e.ObjectOld) != key(e.ObjectNew) {
				enqueue(ctx, e.ObjectOld, work)
			}
			enqueue(ctx, e.ObjectNew, work)
		},
	}
}
