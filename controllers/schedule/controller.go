// Package schedule creates exactly one Run for each slot of a Schedule, and trims old Runs.
//
// A Run's name is the lock on its slot until the Schedule's status records the slot.
// So the order is: create the Run, record it, and only then let it be removed.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilityschedules,verbs=get;list;watch
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilityschedules/status,verbs=update
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilityruns,verbs=get;list;watch;create;patch;delete

// Reconciler keeps a Schedule's Runs and its status.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache.
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock
	// Namespace is the operator's, where Runs are always allowed.
	Namespace string
}

// Reconcile asks the cache whether there is anything to do, but acts only on live
// reads: a cache can lack both the record of a slot and its Run.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	seen, err := r.observe(ctx, r.Client, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	next := decide(seen)
	if next.changes(seen.schedule) {
		if next, err = r.act(ctx, req.NamespacedName); err != nil {
			return requeue.After(err)
		}
	}
	return requeue.At(next.recheck, r.Clock.Now()), nil
}

func (r *Reconciler) act(ctx context.Context, key client.ObjectKey) (decision, error) {
	seen, err := r.observe(ctx, r.Live, key)
	if err != nil {
		return decision{}, err
	}
	next := decide(seen)
	if !next.start.IsZero() {
		if err := r.start(ctx, seen, next.start, next.status.SampledNodes); err != nil {
			return decision{}, err
		}
		next = decide(seen)
	}
	for _, run := range next.cancel {
		if err := r.cancel(ctx, seen.schedule, run); err != nil {
			return decision{}, err
		}
	}
	if err := r.record(ctx, seen.schedule, &next); err != nil {
		return decision{}, err
	}
	return next, childruns.Delete(ctx, r.Client, next.trim)
}

// start creates a slot's Run, and adds what came of it to seen.
func (r *Reconciler) start(ctx context.Context, seen *observation, slot time.Time, sample []string) error {
	run, err := childruns.Create(ctx, r.Client, r.Live, runFor(seen.schedule, slot, sample), seen.schedule)
	switch {
	case err == nil && run.Slot().Equal(slot):
		seen.runs = append(seen.runs, run)
	case err == nil, errors.Is(err, childruns.ErrNameTaken):
		seen.nameTaken = true
	case childruns.Refused(err):
		seen.refusal = err
	default:
		return fmt.Errorf("creating the Run %s: %w", runName(seen.schedule, slot), err)
	}
	return nil
}

// cancel patches, as an update would race with the Run's progress and respell its spec.
func (r *Reconciler) cancel(ctx context.Context, schedule *v1alpha2.NodeObservabilitySchedule, run *v1alpha2.NodeObservabilityRun) error {
	err := r.Client.Patch(ctx, run, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"cancel":true}}`)))
	if err == nil {
		r.Recorder.Eventf(schedule, run, corev1.EventTypeNormal, "Replaced", eventAction, "Cancelled the Run %s, which keeps what it has.", run.Name)
	}
	return client.IgnoreNotFound(err)
}

// record writes the status if it is new, and only then announces it.
func (r *Reconciler) record(ctx context.Context, schedule *v1alpha2.NodeObservabilitySchedule, next *decision) error {
	if equality.Semantic.DeepEqual(next.status, schedule.Status) {
		return nil
	}
	news := eventsOf(schedule, next)
	schedule.Status = next.status
	if err := r.Client.Status().Update(ctx, schedule); err != nil {
		return err
	}
	for _, e := range news {
		r.Recorder.Eventf(schedule, nil, e.kind, e.reason, eventAction, "%s", e.note)
	}
	return nil
}
