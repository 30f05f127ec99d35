package schedule

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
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
	if seen.runs, err = ownedRuns(ctx, from, seen.schedule); err != nil {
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

func ownedRuns(ctx context.Context, from client.Reader, schedule *v1alpha2.NodeObservabilitySchedule) ([]*v1alpha2.NodeObservabilityRun, error) {
	var list v1alpha2.NodeObservabilityRunList
	if err := from.List(ctx, &list, client.InNamespace(schedule.Namespace), client.MatchingLabels{v1alpha2.LabelSchedule: schedule.Name}); err != nil {
		return nil, err
	}
	var runs []*v1alpha2.NodeObservabilityRun
	for i := range list.Items {
		if run := &list.Items[i]; metav1.IsControlledBy(run, schedule) {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *v1alpha2.NodeObservabilityRun) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return runs, nil
}
