package trigger

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/access"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/metrics"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/webhook"
)

const (
	// gatherTime is how long news waits for more. A look goes over all nodes, and in an outage thousands change at once.
	gatherTime = 200 * time.Millisecond
	// retryMissingKind is how often a manager that cannot list Triggers tries again.
	retryMissingKind = 10 * time.Second
)

type workQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// SetupWithManager has the leader register the reconciler as soon as it can list Triggers. After an upgrade
// that left out the CRD or the roles, a watch on them would never sync, and that would stop the whole manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	if r.AlertsAddress != "" {
		guard, err := access.NewGuard(mgr.GetConfig(), mgr.GetHTTPClient())
		if err != nil {
			return err
		}
		server := &webhook.Server{Address: r.AlertsAddress, CertDir: r.AlertsCertDir, Guard: guard, Receive: r.receive, Log: mgr.GetLogger().WithName("alerts")}
		if err := mgr.Add(server); err != nil {
			return err
		}
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		told := false
		_ = wait.PollUntilContextCancel(ctx, retryMissingKind, true, func(ctx context.Context) (bool, error) {
			err := r.Live.List(ctx, &v1alpha2.NodeObservabilityTriggerList{}, client.InNamespace(r.Namespace), client.Limit(1))
			if err != nil && !told && ctx.Err() == nil {
				mgr.GetLogger().Error(err, "Cannot list Triggers, so none fires until their CRD and the manager's roles are installed. See kubectl nodeobs doctor")
				told = true
			}
			return err == nil, nil
		})
		if ctx.Err() == nil {
			if err := r.start(ctx, mgr); ctx.Err() == nil { // A manager that is stopping takes no more.
				return err
			}
		}
		return nil
	}))
}

// start registers the reconciler. ctx lasts while this manager leads.
func (r *Reconciler) start(ctx context.Context, mgr ctrl.Manager) error {
	watcher, err := client.NewWithWatch(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	rights, err := authorization.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	usage := newUsageSource(ctx, r, watcher)
	r.sources = []source{
		newConditionSource(),
		newEventSource(ctx, r, watcher, rights.SelfSubjectAccessReviews()),
		alertSource{served: r.AlertsAddress != ""},
		usage,
	}

	ended := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		run, ok := e.ObjectNew.(*v1alpha2.NodeObservabilityRun)
		return ok && !childruns.Active(run)
	}}
	return errors.Join(mgr.Add(metrics.Triggers(r.Client)), ctrl.NewControllerManagedBy(mgr).
		WatchesRawSource(ctrlsource.Func(func(_ context.Context, q workQueue) error {
			r.queue.Store(&q)
			return nil
		})).
		// Status changes count too: a stale status can look as if nothing were left to do.
		For(&v1alpha2.NodeObservabilityTrigger{}).
		Owns(&v1alpha2.NodeObservabilityRun{}, builder.WithPredicates(predicate.Or(ended, predicate.LabelChangedPredicate{}))).
		Watches(&v1alpha2.NodeObservability{}, handler.EnqueueRequestsFromMapFunc(r.allTriggers)).
		WatchesRawSource(ctrlsource.Kind(mgr.GetCache(), &corev1.Node{}, r.onNodeChange())).
		WatchesRawSource(usage.onAgentChange(mgr)).
		WatchesRawSource(usage.onConfigMapChange(mgr)).
		WithOptions(requeue.Options(2)).
		Complete(r))
}

func (r *Reconciler) onNodeChange() handler.TypedFuncs[*corev1.Node, ctrl.Request] {
	changed := nodes.Changed()
	return handler.TypedFuncs[*corev1.Node, ctrl.Request]{
		CreateFunc: func(ctx context.Context, e event.TypedCreateEvent[*corev1.Node], _ workQueue) {
			if !e.IsInInitialList {
				r.wakeAll(ctx)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.TypedUpdateEvent[*corev1.Node], _ workQueue) {
			if changed.Update(e) || !nodes.SameConditions(e.ObjectOld, e.ObjectNew) {
				r.joined.noteUpdate(e.ObjectOld, e.ObjectNew, r.Clock.Now())
				r.wakeAll(ctx)
			}
		},
		DeleteFunc: func(ctx context.Context, _ event.TypedDeleteEvent[*corev1.Node], _ workQueue) { r.wakeAll(ctx) },
	}
}

// wake has a Trigger looked at soon. Sources call it, from any goroutine and as often as they like.
func (r *Reconciler) wake(trigger client.ObjectKey) {
	if q := r.queue.Load(); q != nil { // Until then no Trigger has been looked at, and each will be.
		(*q).AddAfter(ctrl.Request{NamespacedName: trigger}, gatherTime)
	}
}

func (r *Reconciler) wakeAll(ctx context.Context) {
	for _, request := range r.allTriggers(ctx, nil) {
		r.wake(request.NamespacedName)
	}
}

func (r *Reconciler) allTriggers(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	var triggers v1alpha2.NodeObservabilityTriggerList
	if err := r.Client.List(ctx, &triggers, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Triggers, so they may miss a change")
	}
	for i := range triggers.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&triggers.Items[i])})
	}
	return requests
}
