package run

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// recordInterval is how often an expired Run looks, in the cache, whether its Schedule has recorded it.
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

// awaitsRecord reports whether the Run belongs to a Schedule that still needs it. The
// cache will do: a Schedule enters it before it creates a Run, and a stale status only delays.
func (r *Reconciler) awaitsRecord(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (bool, error) {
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
