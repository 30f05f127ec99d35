// Package trigger creates a Run for a node when one of a Trigger's sources sees trouble there.
//
// Sources only say what they see. This package's limits then decide, from the Trigger's status,
// which nodes get a Run. Firings are numbered, and a Run's name is the lock on its number until
// the status has counted it. So the order is: create the Run, record it, and only then let it be
// removed. That makes one Run of each firing wherever a manager dies, and when two fire at once.
package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitytriggers,verbs=get;list;watch
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitytriggers/status,verbs=update
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilityruns,verbs=get;list;watch;create;delete

// Reconciler fires Triggers, and keeps their Runs and their status.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache.
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock
	// Namespace is the operator's, where Runs are always allowed.
	Namespace string
	// Watched are the namespaces in which the manager looks for Triggers. Empty means all.
	Watched []string
	// AlertsAddress is where Alertmanager's webhook is served; empty means nowhere.
	AlertsAddress string
	// AlertsCertDir has the tls.crt and tls.key to serve it with; empty means a self-signed certificate.
	AlertsCertDir string

	sources  []source
	queue    atomic.Pointer[workQueue]
	memories memories
	joined   joinedNodes
}

// Reconcile asks the cache whether there is anything to do, but acts only on live
// reads: a cache can lack both the record of a firing and its Run.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	key := req.NamespacedName
	seen, err := r.observe(ctx, r.Client, key)
	if apierrors.IsNotFound(err) {
		r.forget(key)
	}
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if seen.trigger.DeletionTimestamp != nil {
		r.forget(key)
		return ctrl.Result{}, nil
	}
	known := r.memories.lock(seen.trigger)
	defer known.Unlock()
	if err := r.tryAdmission(ctx, seen, known); err != nil {
		return ctrl.Result{}, err
	}

	found := r.look(ctx, seen)
	next := decide(seen, found.symptoms)
	if next.fire == nil {
		known.suppressed.count(next.held, seen.now)
	}
	setReady(&next.status, seen, found)
	if next.changes(seen) || known.suppressed.isDue(seen.now) {
		if next, err = r.act(ctx, seen, known, found); err != nil {
			return requeue.After(err)
		}
	}
	return requeue.At(earliest(next.recheck, found.recheck, known.recheck()), r.Clock.Now()), nil
}

func (r *Reconciler) act(ctx context.Context, cached *observation, known *memory, found sighting) (decision, error) {
	seen, err := r.observe(ctx, r.Live, client.ObjectKeyFromObject(cached.trigger))
	if err != nil {
		return decision{}, err
	}
	if seen.trigger.UID != cached.trigger.UID || seen.trigger.Generation != cached.trigger.Generation {
		return decision{}, nil // The sources saw an older spec. The cache is about to bring the new one.
	}
	next, err := r.fire(ctx, seen, known, found.symptoms)
	if err != nil {
		return decision{}, err
	}
	setReady(&next.status, seen, found)
	if err := r.record(ctx, seen, known, next.status); err != nil {
		return decision{}, err
	}
	return next, childruns.Delete(ctx, r.Client, surplus(seen.trigger, seen.runs))
}

// fire creates each Run that the symptoms call for and the limits allow. seen must be from live reads.
func (r *Reconciler) fire(ctx context.Context, seen *observation, known *memory, symptoms []symptom) (decision, error) {
	for {
		seen.now, seen.refusal = r.Clock.Now(), known.refusal
		next := decide(seen, symptoms)
		if next.fire == nil {
			known.suppressed.count(next.held, seen.now)
			return next, nil
		}
		// Another manager may have taken the number for another node. Its Run then counts, and this node gets the next.
		run, err := childruns.Create(ctx, r.Client, r.Live, next.fire, seen.trigger)
		switch {
		case err == nil && run.FiringNumber() == next.fire.FiringNumber():
			seen.runs = append(seen.runs, run)
		case err == nil, errors.Is(err, childruns.ErrNameTaken):
			known.noteAdmission(seen, nameTaken(next.fire.Name))
		case childruns.Refused(err):
			known.noteAdmission(seen, refused(err))
		default:
			return decision{}, fmt.Errorf("creating the Run %s: %w", next.fire.Name, err)
		}
	}
}

// tryAdmission asks the API server whether it would take a Run, so that a Trigger which cannot
// work says so before the night that it is needed. It asks once for each spec, and again while the answer is no.
func (r *Reconciler) tryAdmission(ctx context.Context, seen *observation, known *memory) error {
	retry := known.refusal != nil && !seen.now.Before(known.triedAt.Add(retryRefused))
	switch {
	case !seen.armed():
		known.refusal, known.triedGeneration = nil, 0
	case retry || known.triedGeneration != seen.trigger.Generation:
		sample := sampleRun(seen)
		switch err := r.Client.Create(ctx, sample, client.DryRunAll); {
		case err == nil, apierrors.IsAlreadyExists(err): // The cache may be a firing behind.
			known.noteAdmission(seen, nil)
		case childruns.Refused(err):
			known.noteAdmission(seen, refused(err))
		default:
			return fmt.Errorf("trying a Run: %w", err)
		}
	}
	seen.refusal = known.refusal
	return nil
}

// record writes the status if it is new, and only then announces it.
func (r *Reconciler) record(ctx context.Context, seen *observation, known *memory, status v1alpha2.TriggerStatus) error {
	trigger := seen.trigger
	known.suppressed.addTo(&status, seen.now)
	if equality.Semantic.DeepEqual(status, trigger.Status) {
		return nil
	}
	news := noticesOf(seen, &status)
	trigger.Status = status
	if err := r.Client.Status().Update(ctx, trigger); err != nil {
		return err
	}
	known.suppressed.written(seen.now)
	for _, n := range news {
		r.Recorder.Eventf(trigger, n.related, n.kind, n.reason, eventAction, "%s", n.note)
	}
	return nil
}

// forget frees all that is held for a Trigger that has gone.
func (r *Reconciler) forget(key client.ObjectKey) {
	r.memories.forget(key)
	for _, s := range r.sources {
		s.forget(key)
	}
}

// earliest returns the first of the times that are not zero.
func earliest(times ...time.Time) time.Time {
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
