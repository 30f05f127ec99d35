// Package task gets one node's work done: it waits for the node's turn, has the
// agent, a Job or a relay collect, and records the result exactly once.
package task

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/metrics"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitytasks/status,verbs=update,namespace=node-observability-operator
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete,namespace=node-observability-operator
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch;delete,namespace=node-observability-operator
// +kubebuilder:rbac:groups="",resources=events,verbs=list;watch,namespace=node-observability-operator

type task = v1alpha2.NodeObservabilityTask

// Reconciler runs Tasks.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache.
	Live client.Reader
	// Recorder may be nil, and then no Node gets an Event.
	Recorder events.EventRecorder
	Clock    clock.PassiveClock
	// Namespace is the operator's. The cache must hold Tasks from no other.
	Namespace string
	Proxy     nodepod.Proxy

	queue queue
	pods  podLimit
	// restoring guards restored and leadingSince, which then do not change.
	restoring    sync.Mutex
	restored     bool
	leadingSince time.Time
	writes       ownWrites
	goneRuns     *lru.Cache
	events       recent[clusterfacts.Events]
	starts       recent[time.Time]
}

// Reconcile observes a Task, decides, and acts.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if err := r.prepareQueue(ctx); err != nil {
		return ctrl.Result{}, err
	}
	t := &task{}
	if err := r.Client.Get(ctx, req.NamespacedName, t); apierrors.IsNotFound(err) {
		r.queue.leave(req.Name)
		r.pods.release(req.Name)
		r.writes.forget(req.Name)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if r.writes.superseded(t, t) {
		// The cache has yet to see our own write. When it does, that brings us back.
		return ctrl.Result{}, nil
	}

	seen, err := r.observe(ctx, t)
	if err != nil {
		return ctrl.Result{}, err
	}
	if seen.wantsTurn() {
		seen.turn = r.queue.join(seen.ticket())
	} else {
		r.queue.leave(t.Name)
	}
	next, err := r.decideFully(ctx, seen)
	if err != nil {
		return ctrl.Result{}, err
	}
	if next, err = r.apply(ctx, seen, next); err != nil {
		return requeue.After(err)
	}
	return requeue.At(next.recheck, r.Clock.Now()), nil
}

// decideFully decides, and does so again if the decision rests on something that is too
// costly to observe every time.
func (r *Reconciler) decideFully(ctx context.Context, seen *observed) (next decision, err error) {
	switch next = decide(seen, r.Clock.Now()); {
	case next.action == createJob:
		var reserved bool
		if reserved, err = r.reservePod(ctx, seen); reserved {
			return next, nil
		}
		seen.hostFull = true
	case next.needsEvidence:
		r.notePod(seen)
		err = r.observeEvidence(ctx, seen)
	default:
		r.notePod(seen)
		return next, nil
	}
	return decide(seen, r.Clock.Now()), err
}

// notePod keeps a Task's place on its host for as long as its attempt has a Job.
func (r *Reconciler) notePod(seen *observed) {
	if !idle(seen.task) && seen.launched() && seen.host != nil {
		r.pods.hold(seen.task.Name, seen.reservation())
	} else {
		r.pods.release(seen.task.Name)
	}
}

// apply acts first and records after. A crash in between repeats the action, and
// each is harmless to repeat: the Job's name is its lock.
func (r *Reconciler) apply(ctx context.Context, seen *observed, next decision) (recorded decision, err error) {
	for _, object := range next.remove {
		if err := r.delete(ctx, seen.task, object); err != nil {
			return next, err
		}
	}
	if err := r.creditBacklog(ctx, next.status.Host, next.answer.Backlog); err != nil {
		return next, err
	}
	if offer := next.status.Agent; offer != nil && seen.task.Status.Agent == nil {
		offer.Cluster = r.clusterFacts(ctx, seen)
		offer.StartAt = r.agreedStart(seen)
	}
	switch next.action {
	case createJob:
		createErr := r.createJob(ctx, seen, attemptOf(next.status))
		next, err = afterCreate(seen, next, createErr, r.Clock.Now())
	case stopPod:
		// Deleting the pod could lose its termination message.
		patch := fmt.Appendf(nil, `{"spec":{"activeDeadlineSeconds":%d}}`, stopDeadlineSeconds)
		err = client.IgnoreNotFound(r.Client.Patch(ctx, seen.pod, client.RawPatch(types.MergePatchType, patch)))
	case deleteTask:
		return next, r.delete(ctx, seen.task, seen.task)
	case wait:
	}
	return next, errors.Join(err, r.record(ctx, seen.task, next))
}

func (r *Reconciler) createJob(ctx context.Context, seen *observed, attempt *v1alpha2.Attempt) error {
	job, err := newJob(seen, attempt, r.clusterFacts(ctx, seen), r.Proxy)
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(r.Client.Create(ctx, job))
}

func (r *Reconciler) delete(ctx context.Context, t *task, object client.Object) error {
	if object.GetDeletionTimestamp() != nil || r.writes.superseded(t, object) {
		return nil
	}
	// Without a policy, a Job's pod would be left running.
	err := r.Client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground), client.Preconditions{UID: new(object.GetUID())})
	if err = client.IgnoreNotFound(err); err == nil {
		r.writes.supersede(t, object)
	}
	return err
}

func (r *Reconciler) record(ctx context.Context, t *task, next decision) error {
	if equality.Semantic.DeepEqual(next.status, &t.Status) {
		return nil
	}
	updated := t.DeepCopy()
	updated.Status = *next.status
	err := r.Client.Status().Update(ctx, updated)
	if err == nil && updated.ResourceVersion != t.ResourceVersion {
		r.writes.supersede(t, t)
		metrics.TaskChanged(t, updated, next.answer.UploadedBytes)
		if len(t.Status.Causes) == 0 && len(updated.Status.Causes) > 0 {
			r.announceCause(updated)
		}
	}
	return err
}

// prepareQueue gives the queue the administrator's limits, without which it gives no
// turn. The first time, it fills the queue from the cluster before that, so that a
// new leader counts the work that is under way.
func (r *Reconciler) prepareQueue(ctx context.Context) error {
	r.restoring.Lock()
	defer r.restoring.Unlock()
	config, err := settings.Read(ctx, r.Client)
	if err != nil {
		return err
	}
	if !r.restored {
		tasks, err := r.currentTasks(ctx)
		if err != nil {
			return err
		}
		r.leadingSince = r.Clock.Now()
		for i := range tasks {
			if err := r.restoreTicket(ctx, &tasks[i]); err != nil {
				return err
			}
		}
		r.restored = true
	}
	r.queue.setLimits(limits{nodes: int(config.Limits.MaxActiveNodes), perNode: int(config.Limits.MaxTasksPerNode)})
	return nil
}

func (r *Reconciler) restoreTicket(ctx context.Context, t *task) error {
	if idle(t) {
		return nil
	}
	seen, err := r.observe(ctx, t)
	if err == nil && seen.wantsTurn() {
		r.queue.join(seen.ticket())
		r.notePod(seen)
	}
	return err
}
