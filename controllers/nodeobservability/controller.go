// Package nodeobservability reports whether Runs can work with the administrator's settings.
package nodeobservability

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilities/status,verbs=update

// Reconciler keeps the NodeObservability's status.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	theConfig := handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, *corev1.Node) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: v1alpha2.ConfigName}}}
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha2.NodeObservability{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{}, theConfig, nodes.Changed())).
		WithOptions(requeue.Options(1)).
		Complete(r)
}

// Reconcile writes the status if it has changed.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var config v1alpha2.NodeObservability
	if err := r.Client.Get(ctx, req.NamespacedName, &config); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	all, err := nodes.List(ctx, r.Client)
	if err != nil {
		return ctrl.Result{}, err
	}
	now := r.Clock.Now()
	status := assess(&config, all, now)
	if equality.Semantic.DeepEqual(status, &config.Status) {
		return ctrl.Result{}, nil
	}
	config.Status = *status
	config.Status.LastUpdated = new(metav1.NewTime(now))
	return requeue.After(r.Client.Status().Update(ctx, &config))
}

func assess(config *v1alpha2.NodeObservability, all []corev1.Node, now time.Time) *v1alpha2.NodeObservabilityStatus {
	status := config.Status.DeepCopy()
	status.Count = 0
	write := conditions.For(&status.Conditions, config.Generation, now)

	reach, err := settings.Reach(&config.Spec)
	if err != nil {
		write.Set(v1alpha2.ConditionReady, false, v1alpha2.ReasonInvalid, fmt.Sprintf("No Run can start: %v.", err))
		return status
	}
	for i := range all {
		node := &all[i]
		if reach.Matches(labels.Set(node.Labels)) && nodes.Unsupported(node) == "" && nodes.Ready(node).Status == corev1.ConditionTrue {
			status.Count++
		}
	}
	if status.Count == 0 {
		write.Set(v1alpha2.ConditionReady, false, v1alpha2.ReasonNoMatchingNodes, fmt.Sprintf(
			"No Ready Linux node matches spec.nodeSelector %q. Compare it with kubectl get nodes --show-labels.", reach))
		return status
	}
	write.Set(v1alpha2.ConditionReady, true, v1alpha2.ReasonReady, fmt.Sprintf("Runs can profile %d of %d nodes.", status.Count, len(all)))
	return status
}
