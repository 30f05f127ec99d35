package run

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// byRun indexes Tasks by their Run's UID.
const byRun = "run"

type (
	task      = v1alpha2.NodeObservabilityTask
	workQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]
)

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	runOf := func(object client.Object) []string { return []string{string(object.(*task).Spec.Run.UID)} }
	if err := mgr.GetFieldIndexer().IndexField(ctx, &task{}, byRun, runOf); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha2.NodeObservabilityRun{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha2.NodeObservability{}, handler.EnqueueRequestsFromMapFunc(r.waitingRuns),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind(mgr.GetCache(), &task{}, pacer{})).
		WithOptions(requeue.Options(8)).
		Complete(r)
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
