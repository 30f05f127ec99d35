package trigger

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// observation is all that a decision rests on, besides the symptoms.
type observation struct {
	now     time.Time
	trigger *v1alpha2.NodeObservabilityTrigger
	// runs are those that the Trigger owns, oldest first.
	runs   []*v1alpha2.NodeObservabilityRun
	config settings.Settings
	// all are the cluster's nodes. They are the cache's, and must not be changed.
	all []corev1.Node
	// nodes are those that the Trigger covers and a Run can reach, by name.
	nodes map[string]*corev1.Node
	// joining are those of nodes that are still starting, with when that stops being an excuse.
	joining timeByNode

	// obstacle is why the spec or the settings allow no Run.
	obstacle *v1alpha2.Problem
	// refusal is why the API server took no Run when it was last asked.
	refusal *v1alpha2.Problem
}

// armed reports whether the Trigger's sources are to be watched.
func (o *observation) armed() bool {
	return o.obstacle == nil && !o.trigger.Spec.Suspend && o.trigger.DeletionTimestamp == nil
}

func (r *Reconciler) observe(ctx context.Context, from client.Reader, key client.ObjectKey) (*observation, error) {
	seen := &observation{trigger: &v1alpha2.NodeObservabilityTrigger{}}
	// The Trigger comes before its Runs, so that no firing is missing from both.
	err := from.Get(ctx, key, seen.trigger)
	if err != nil {
		return nil, err
	}
	if seen.runs, err = childruns.List(ctx, from, seen.trigger, v1alpha2.LabelTrigger); err != nil {
		return nil, err
	}
	if seen.config, err = settings.Read(ctx, from); err != nil {
		return nil, err
	}
	if seen.all, err = nodes.List(ctx, r.Client); err != nil {
		return nil, err
	}
	seen.now = r.Clock.Now()
	var selector labels.Selector
	if selector, seen.obstacle = check(seen, r.Namespace); seen.obstacle == nil {
		seen.nodes = covered(seen.all, selector)
		seen.joining = r.joined.stillJoining(seen.nodes, seen.now)
	}
	return seen, nil
}

func covered(all []corev1.Node, selector labels.Selector) map[string]*corev1.Node {
	byName := make(map[string]*corev1.Node, len(all))
	for i := range all {
		if node := &all[i]; selector.Matches(labels.Set(node.Labels)) && nodepod.Unsupported(node) == "" {
			byName[node.Name] = node
		}
	}
	return byName
}
