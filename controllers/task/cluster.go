package task

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=list

const (
	// eventsLifetime is for how long a Run's nodes share one list of Events. A node whose turn
	// comes later needs a new one, and so does a relay: why its node could not start our pod is in there.
	eventsLifetime = 30 * time.Second
	// nodeTimeout keeps a slow API server from holding a collection up for the Node's conditions.
	nodeTimeout = time.Second
)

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

// recentEvents holds the list that each Run made last, for eventsLifetime.
type recentEvents struct {
	mu    sync.Mutex
	byRun map[types.UID]func() clusterfacts.Events
}

// of calls list only if the Run has no recent one. Its other Tasks wait for that call.
func (e *recentEvents) of(run types.UID, list func() clusterfacts.Events) clusterfacts.Events {
	e.mu.Lock()
	if e.byRun == nil {
		e.byRun = map[types.UID]func() clusterfacts.Events{}
	}
	if e.byRun[run] == nil {
		e.byRun[run] = sync.OnceValue(list)
		time.AfterFunc(eventsLifetime, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			delete(e.byRun, run)
		})
	}
	shared := e.byRun[run]
	e.mu.Unlock()
	return shared()
}
