package run

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// Indexes of Tasks, by their Run's UID.
const (
	byRun           = "run"
	unfinishedByRun = "unfinishedRun"
)

// progressInterval is the least time between two writes of a Run's progress.
const progressInterval = time.Second

type (
	task      = v1alpha2.NodeObservabilityTask
	workQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]
)

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	index := func(name string, include func(*task) bool) error {
		return mgr.GetFieldIndexer().IndexField(ctx, &task{}, name, func(object client.Object) []string {
			if t, ok := object.(*task); ok && include(t) {
				return []string{string(t.Spec.Run.UID)}
			}
			return nil
		})
	}
	if err := errors.Join(
		index(byRun, func(*task) bool { return true }),
		index(unfinishedByRun, func(t *task) bool { return !t.Finished() || t.Status.Upload != nil }),
	); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha2.NodeObservabilityRun{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha2.NodeObservability{}, handler.EnqueueRequestsFromMapFunc(r.waitingRuns),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind(mgr.GetCache(), &task{}, handler.TypedFuncs[*task, ctrl.Request]{
			CreateFunc: func(ctx context.Context, e event.TypedCreateEvent[*task], q workQueue) {
				r.taskChanged(ctx, e.Object, q)
			},
			UpdateFunc: func(ctx context.Context, e event.TypedUpdateEvent[*task], q workQueue) {
				r.taskChanged(ctx, e.ObjectNew, q)
			},
			DeleteFunc: func(ctx context.Context, e event.TypedDeleteEvent[*task], q workQueue) {
				r.taskChanged(ctx, e.Object, q)
			},
		})).
		WithOptions(requeue.Options(8)).
		Complete(r)
}

// taskChanged batches a Run's progress, but lets its end through at once.
func (r *Reconciler) taskChanged(ctx context.Context, t *task, queue workQueue) {
	run := ctrl.Request{NamespacedName: t.Spec.Run.Key()}
	if t.Finished() {
		var rest v1alpha2.NodeObservabilityTaskList
		err := r.Client.List(ctx, &rest, client.MatchingFields{unfinishedByRun: string(t.Spec.Run.UID)},
			client.Limit(1), client.UnsafeDisableDeepCopy)
		if err == nil && len(rest.Items) == 0 {
			queue.Add(run)
			return
		}
	}
	queue.AddAfter(run, progressInterval)
}

func (r *Reconciler) waitingRuns(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	var runs v1alpha2.NodeObservabilityRunList
	if err := r.Client.List(ctx, &runs, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Runs; those that wait for the settings will see them at their timeout")
	}
	for i := range runs.Items {
		if run := &runs.Items[i]; !run.Started() && !run.Finished() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(run)})
		}
	}
	return requests
}
