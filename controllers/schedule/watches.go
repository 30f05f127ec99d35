package schedule

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	ended := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		run, ok := e.ObjectNew.(*v1alpha2.NodeObservabilityRun)
		return ok && !childruns.Active(run)
	}}
	nodeChanged := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, node *corev1.Node) []ctrl.Request {
		return r.allSchedules(ctx, node)
	})
	return ctrl.NewControllerManagedBy(mgr).
		// Status changes count too: a stale status can look as if nothing were left to do.
		For(&v1alpha2.NodeObservabilitySchedule{}).
		Owns(&v1alpha2.NodeObservabilityRun{}, builder.WithPredicates(predicate.Or(ended, predicate.LabelChangedPredicate{}))).
		Watches(&v1alpha2.NodeObservability{}, handler.EnqueueRequestsFromMapFunc(r.allSchedules),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{}, nodeChanged, nodes.Changed())).
		WithOptions(requeue.Options(4)).
		Complete(r)
}

func (r *Reconciler) allSchedules(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	var schedules v1alpha2.NodeObservabilityScheduleList
	if err := r.Client.List(ctx, &schedules, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Schedules; their Ready conditions may be out of date")
	}
	for i := range schedules.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&schedules.Items[i])})
	}
	return requests
}
