package run

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// expire deletes a finished Run whose TTL has passed, or returns when it will have.
func (r *Reconciler) expire(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (time.Time, error) {
	ttl := run.Spec.TTLSecondsAfterFinished
	if ttl == nil {
		return time.Time{}, nil
	}
	if due := run.Status.FinishedTimestamp.Add(time.Duration(*ttl) * time.Second); r.Clock.Now().Before(due) {
		return due, nil
	}
	// The precondition spares a Run whose TTL was just raised.
	return time.Time{}, r.Client.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
}
