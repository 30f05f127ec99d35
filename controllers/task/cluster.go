package task

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=list

// nodeTimeout keeps a slow API server from holding a collection up for the Node's conditions.
const nodeTimeout = time.Second

// clusterFacts returns what a runner that is about to begin needs for the profile Census, and
// nil for any other. They are read now, and not kept in the Task's spec, so that they are
// fresh and neither the cache nor a viewer of old Tasks holds tenants' Events.
func (r *Reconciler) clusterFacts(ctx context.Context, seen *observed) *v1alpha2.ClusterFacts {
	if !seen.plan().Collection.NamesCensus() || seen.task.Status.Upload != nil || seen.node == nil {
		return nil
	}
	events := r.events.of(seen.task.Spec.Run.UID, func() clusterfacts.Events { return clusterfacts.ListEvents(ctx, r.Live, r.Clock.Now()) })

	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	node := &corev1.Node{}
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(seen.node), node); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot read the Node, so its census has the conditions without their reasons")
		node = seen.node
	}
	return clusterfacts.Of(node, events)
}
