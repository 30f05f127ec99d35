package schedule

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// observation is all that a decision rests on.
type observation struct {
	now      time.Time
	schedule *v1alpha2.NodeObservabilitySchedule
	// runs are those that the Schedule owns, oldest first.
	runs   []*v1alpha2.NodeObservabilityRun
	config settings.Settings
	nodes  []corev1.Node
	// namespace is the operator's.
	namespace string

	// refusal and nameTaken tell why the due slot's Run could not be created just now.
	refusal   error
	nameTaken bool
}

func (r *Reconciler) observe(ctx context.Context, from client.Reader, key client.ObjectKey) (*observation, error) {
	seen := &observation{schedule: &v1alpha2.NodeObservabilitySchedule{}, namespace: r.Namespace}
	err := from.Get(ctx, key, seen.schedule)
	if err != nil {
		return nil, err
	}
	if seen.runs, err = childruns.List(ctx, from, seen.schedule, v1alpha2.LabelSchedule); err != nil {
		return nil, err
	}
	if seen.config, err = settings.Read(ctx, from); err != nil {
		return nil, err
	}
	if seen.nodes, err = nodes.List(ctx, r.Client); err != nil {
		return nil, err
	}
	seen.now = r.Clock.Now()
	return seen, nil
}
