package doctor

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// checkTriggers only warns, as other Runs succeed whatever a Trigger does.
func (e *exam) checkTriggers(ctx context.Context, l *Link) error {
	var list v1alpha2.NodeObservabilityTriggerList
	err := e.settle(ctx, func() (bool, error) {
		err := e.cluster.List(ctx, &list, client.InNamespace(e.runNamespace()))
		return !slices.ContainsFunc(list.Items, func(t v1alpha2.NodeObservabilityTrigger) bool { return readinessOf(&t) == nil }), err
	})
	if err != nil {
		return err
	}
	if len(list.Items) == 0 {
		l.add(Skipped, "The namespace %s has no Trigger.", e.runNamespace())
	}
	for i := range list.Items {
		switch t := &list.Items[i]; {
		case readinessOf(t) == nil:
			l.add(Warning, "The manager has not looked at the Trigger %s since it last changed, so it may not fire.", t.Name).
				fix("Its log says why:", e.Kubectl.in(e.cluster.Namespace, "logs", "deployment/"+managerName, "--tail=20"))
		case readinessOf(t).Status != metav1.ConditionTrue:
			l.add(Warning, "The Trigger %s is not ready. %s", t.Name, readinessOf(t).Message).Reason = v1alpha2.Reason(readinessOf(t).Reason)
		case t.Spec.Suspend:
			l.add(OK, "The Trigger %s is suspended.", t.Name)
		case readinessOf(t).Message != v1alpha2.TriggerArmed:
			l.add(OK, "The Trigger %s is ready. %s", t.Name, readinessOf(t).Message)
		default:
			l.add(OK, "The Trigger %s is ready. Fired: %d. Suppressed: %d.", t.Name, t.Status.Fired, t.Status.Suppressed)
		}
	}
	return nil
}

// readinessOf returns nil if the Ready condition is about an earlier spec.
func readinessOf(t *v1alpha2.NodeObservabilityTrigger) *metav1.Condition {
	if c := meta.FindStatusCondition(t.Status.Conditions, v1alpha2.ConditionReady); c != nil && c.ObservedGeneration == t.Generation {
		return c
	}
	return nil
}
