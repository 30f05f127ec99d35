package run

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// recordInterval is how often an expired Run looks whether its Schedule or Trigger has recorded it.
const recordInterval = time.Second

// expire deletes a finished Run whose TTL has passed, or returns when to look again.
func (r *Reconciler) expire(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (time.Time, error) {
	ttl, now := run.Spec.TTLSecondsAfterFinished, r.Clock.Now()
	if ttl == nil {
		return time.Time{}, nil
	}
	if due := run.Status.FinishedTimestamp.Add(time.Duration(*ttl) * time.Second); now.Before(due) {
		return due, nil
	}
	if waits, err := r.awaitsRecord(ctx, run); waits || err != nil {
		return now.Add(recordInterval), err
	}
	// The precondition spares a Run whose TTL was just raised.
	return time.Time{}, r.Client.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
}

// awaitsRecord reports whether the Run belongs to a Schedule or Trigger that still needs it. The
// cache will do for a Schedule: it enters the cache before it creates a Run, and a stale status only delays.
func (r *Reconciler) awaitsRecord(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (bool, error) {
	if owner := metav1.GetControllerOf(run); owner != nil && owner.Kind == v1alpha2.TriggerKind {
		return r.awaitsTrigger(ctx, run, owner.Name)
	}
	name := run.Labels[v1alpha2.LabelSchedule]
	if name == "" {
		return false, nil
	}
	var schedule v1alpha2.NodeObservabilitySchedule
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, &schedule); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return metav1.IsControlledBy(run, &schedule) && schedule.DeletionTimestamp == nil && !schedule.Recorded(run), nil
}

// awaitsTrigger reads live, as the cache holds no Triggers where their CRD is missing.
func (r *Reconciler) awaitsTrigger(ctx context.Context, run *v1alpha2.NodeObservabilityRun, name string) (bool, error) {
	var trigger v1alpha2.NodeObservabilityTrigger
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, &trigger)
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return metav1.IsControlledBy(run, &trigger) && trigger.DeletionTimestamp == nil && !trigger.Recorded(run), nil
}
