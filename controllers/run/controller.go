// Package run turns a Run into one Task per node, and sums the Tasks up.
package run

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/metrics"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilityruns,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilityruns/status,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitytasks,verbs=get;list;watch;create;delete,namespace=node-observability-operator

// Reconciler takes a Run from its creation to its TTL.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache.
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock
	// Namespace is the operator's, where Tasks live.
	Namespace string
	// Image is what runs on the nodes.
	Image string
	// ClusterID marks this cluster's runs in a bucket.
	ClusterID string

	budgets progressBudgets
}

// Reconcile moves a Run on by one stage.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	run := &v1alpha2.NodeObservabilityRun{}
	err := r.Client.Get(ctx, req.NamespacedName, run)
	if err == nil && !run.Started() && !run.Finished() {
		// The cache may be behind, and starting twice would replace Tasks that are at work.
		run = &v1alpha2.NodeObservabilityRun{}
		err = r.Live.Get(ctx, req.NamespacedName, run)
	}
	if err != nil || run.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	var recheck time.Time
	switch {
	case run.Finished():
		recheck, err = r.followUploads(ctx, run)
	case run.Started():
		recheck, err = r.follow(ctx, run)
	default:
		recheck, err = r.start(ctx, run)
	}
	if err == nil && run.Finished() {
		var expiry time.Time
		if expiry, err = r.expire(ctx, run); recheck.IsZero() || !expiry.IsZero() && expiry.Before(recheck) {
			recheck = expiry
		}
	}
	if err != nil {
		return requeue.After(err)
	}
	return requeue.At(recheck, r.Clock.Now()), nil
}

// follow brings the status up to date with the Tasks.
func (r *Reconciler) follow(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (recheck time.Time, err error) {
	seen, err := r.readTasks(ctx, run)
	if err != nil {
		return time.Time{}, err
	}
	status := summarize(run, seen, r.Clock.Now())
	switch plan := seen.bucketPlan(); {
	case plan == nil:
		// With all of its Tasks deleted, only the Run's own status tells that it had a bucket.
		if status.FinishedTimestamp != nil && meta.FindStatusCondition(status.Conditions, v1alpha2.ConditionUploaded) != nil {
			reportUploads(status, run, seen, nil, r.Clock.Now())
		}
	case status.FinishedTimestamp != nil:
		return r.finishWithBucket(ctx, run, status, seen)
	case status.Recorded == "" && seen.missing(run) == 0:
		r.tryToPublish(ctx, run, status, plan, seen.tasks)
	}
	return time.Time{}, r.record(ctx, run, status)
}

func (r *Reconciler) readTasks(ctx context.Context, run *v1alpha2.NodeObservabilityRun) (knownTasks, error) {
	var tasks v1alpha2.NodeObservabilityTaskList
	if err := r.Client.List(ctx, &tasks, client.MatchingFields{byRun: string(run.UID)}, client.UnsafeDisableDeepCopy); err != nil {
		return knownTasks{}, err
	}
	if seen := (knownTasks{tasks: tasks.Items}); !seen.waitsOnlyForMissing(run) {
		return seen, nil
	}
	// The cache is behind, or someone deleted Tasks. Only a live read can tell.
	live, err := r.liveTasks(ctx, run)
	return knownTasks{tasks: live, complete: true}, err
}

// record writes a status if it is new, and only then announces it. Mere progress must also be within the Run's budget.
func (r *Reconciler) record(ctx context.Context, run *v1alpha2.NodeObservabilityRun, status *v1alpha2.RunStatus) error {
	conditions.For(&status.Conditions, run.Generation, r.Clock.Now()).Observe()
	if equality.Semantic.DeepEqual(status, &run.Status) {
		return nil
	}
	charge, allowed := r.budgets.allow(run, status)
	if !allowed {
		return nil
	}
	news, wasFinished := eventsBetween(&run.Status, status), run.Finished()
	run.Status = *status
	if err := r.Client.Status().Update(ctx, run); err != nil {
		return err
	}
	charge()
	if run.Finished() && !wasFinished {
		metrics.RunFinished(run)
	}
	for _, e := range news {
		e.record(r.Recorder, run)
	}
	return nil
}
