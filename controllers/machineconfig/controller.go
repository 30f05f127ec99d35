// Package machineconfig reports whether OpenShift's machine configuration turns CRI-O's
// profiling on. It never changes that: a rollout reboots the nodes, and so destroys what
// one came to profile.
package machineconfig

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/controllers/internal/upstream"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitymachineconfigs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilitymachineconfigs/status,verbs=update

// foreignFinalizer is the OpenShift operator's.
const foreignFinalizer = "NodeObservabilityMachineConfig"

// workers are what an empty selector means, as v1alpha1 has none.
var workers = labels.Set{"node-role.kubernetes.io/worker": ""}

// Reconciler keeps the status of each NodeObservabilityMachineConfig. It has one worker, and so no lock.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache, which holds nothing of OpenShift's but the pools' metadata.
	Live  client.Reader
	Clock clock.PassiveClock

	// watchPools is called once the pools' kind is known to exist, and is nil from then on.
	watchPools func() error
	// profiling holds what each rendered config says. Its name is a hash of its content.
	profiling map[string]bool
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	controller, err := ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha2.NodeObservabilityMachineConfig{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{}, everyReport[*corev1.Node](r.Client), nodes.Changed())).
		WithOptions(requeue.Options(1)).
		Build(r)
	r.profiling = map[string]bool{}
	r.watchPools = func() error {
		pools := &metav1.PartialObjectMetadata{}
		pools.SetGroupVersionKind(machineConfiguration.WithKind("MachineConfigPool"))
		return controller.Watch(source.Kind(mgr.GetCache(), pools, everyReport[*metav1.PartialObjectMetadata](r.Client)))
	}
	return err
}

func everyReport[T client.Object](cache client.Reader) handler.TypedEventHandler[T, ctrl.Request] {
	return handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ T) (requests []ctrl.Request) {
		var reports v1alpha2.NodeObservabilityMachineConfigList
		if err := cache.List(ctx, &reports, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list NodeObservabilityMachineConfigs")
		}
		for i := range reports.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&reports.Items[i])})
		}
		return requests
	})
}

// Reconcile brings the status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var report v1alpha2.NodeObservabilityMachineConfig
	if err := r.Client.Get(ctx, req.NamespacedName, &report); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := upstream.RemoveFinalizer(ctx, r.Client, &report, foreignFinalizer); err != nil {
		return requeue.After(err)
	}

	found, fault := r.investigate(ctx, &report.Spec)
	if fault != nil {
		found = unreadable(fault)
	}
	now := r.Clock.Now()
	if status := statusOf(&report, found, now); !equality.Semantic.DeepEqual(status, &report.Status) {
		report.Status = *status
		report.Status.LastReconcile = new(metav1.NewTime(now))
		if err := r.Client.Status().Update(ctx, &report); err != nil {
			return requeue.After(err)
		}
	}
	return ctrl.Result{}, fault
}

func (r *Reconciler) investigate(ctx context.Context, spec *v1alpha2.MachineConfigSpec) (finding, error) {
	pools, err := listPools(ctx, r.Live)
	if meta.IsNoMatchError(err) {
		return notOpenShift, nil
	} else if err != nil {
		return finding{}, fmt.Errorf("listing the MachineConfigPools: %w", err)
	}
	if r.watchPools != nil {
		if err := r.watchPools(); err != nil {
			return finding{}, err
		}
		r.watchPools = nil
	}

	wanted := labels.Set(spec.NodeSelector)
	if len(wanted) == 0 {
		wanted = workers
	}
	selector, err := labels.ValidatedSelectorFromSet(wanted)
	if err != nil {
		return invalidSelector(err), nil
	}
	all, err := nodes.List(ctx, r.Client)
	if err != nil {
		return finding{}, err
	}
	var machines []machine
	for i := range all {
		if node := &all[i]; selector.Matches(labels.Set(node.Labels)) && nodepod.Unsupported(node) == "" {
			m, err := r.observe(ctx, node, pools)
			if err != nil {
				return finding{}, err
			}
			machines = append(machines, m)
		}
	}
	return judge(machines, selector), nil
}

func (r *Reconciler) observe(ctx context.Context, node *corev1.Node, pools []pool) (m machine, err error) {
	m = machine{node: node.Name, pool: poolOf(node, pools)}
	if m.pool == nil {
		return m, nil
	}
	if m.on, err = r.turnsProfilingOn(ctx, m.pool.configOn(node)); err != nil {
		return m, err
	}
	m.willBeOn, err = r.turnsProfilingOn(ctx, m.pool.Spec.Configuration.Name)
	return m, err
}

// turnsProfilingOn reads each rendered config once, as one is hundreds of kilobytes.
func (r *Reconciler) turnsProfilingOn(ctx context.Context, name string) (bool, error) {
	if on, known := r.profiling[name]; known {
		return on, nil
	}
	config, err := getRendered(ctx, r.Live, name)
	if err != nil {
		return false, fmt.Errorf("reading the MachineConfig %s: %w", name, err)
	}
	r.profiling[name] = config.profiling()
	return r.profiling[name], nil
}
