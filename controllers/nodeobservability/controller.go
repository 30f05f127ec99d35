// Package nodeobservability runs the optional agent, and reports whether Runs can work
// with the administrator's settings.
package nodeobservability

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/controllers/internal/upstream"
	"github.com/nodeobs/node-observability-operator/internal/admission"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilities/status,verbs=update
// +kubebuilder:rbac:groups=nodeobservability.olm.openshift.io,resources=nodeobservabilities,verbs=patch

// foreignFinalizer is the OpenShift operator's.
const foreignFinalizer = "NodeObservability"

// Reconciler keeps the NodeObservability's status.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
	// Namespace is the operator's, where the agent runs.
	Namespace string
	// Image is what runs on the nodes.
	Image string
	Proxy nodepod.Proxy

	// lastCheck needs no lock, as there is one worker.
	lastCheck admissionCheck
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha2.NodeObservability{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.DaemonSet{}).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Node{}, theConfig[*corev1.Node](), nodes.Changed())).
		WatchesRawSource(source.Kind(mgr.GetCache(), &corev1.Pod{}, theConfig[*corev1.Pod](), predicate.NewTypedPredicateFuncs(nodepod.RefusedForPrivateRoot))).
		Watches(&corev1.Namespace{}, theConfig[client.Object]()).
		WithOptions(requeue.Options(1)).
		Complete(r)
}

func theConfig[T client.Object]() handler.TypedEventHandler[T, ctrl.Request] {
	return handler.TypedEnqueueRequestsFromMapFunc(func(context.Context, T) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: v1alpha2.ConfigName}}}
	})
}

// Reconcile brings the agent and the status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var config v1alpha2.NodeObservability
	err := r.Client.Get(ctx, req.NamespacedName, &config)
	if apierrors.IsNotFound(err) {
		_, err = r.syncAgent(ctx, &config, nil) // The garbage collector can be slow to learn of a new kind of owner.
		return requeue.After(err)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if err := upstream.RemoveFinalizer(ctx, r.Client, &config, foreignFinalizer); err != nil {
		return requeue.After(err)
	}

	var seen observed
	if seen.nodes, err = nodes.List(ctx, r.Client); err != nil {
		return ctrl.Result{}, err
	}
	if seen.agents, seen.agentFault = r.syncAgent(ctx, &config, seen.nodes); apierrors.IsConflict(seen.agentFault) {
		return requeue.After(seen.agentFault)
	} else if seen.agentFault != nil {
		seen.agentFault = errors.New(excerpt.Of(seen.agentFault.Error(), 2*protocol.MaxDetail)) // It may quote the proxy's password.
	}
	seen.reachable = reachable(seen.nodes, &config.Spec)
	if err := r.checkAdmission(ctx, &config, seen.reachable); err != nil {
		return ctrl.Result{}, err
	}
	seen.admission, seen.admissionFault = r.lastCheck.verdict, r.lastCheck.fault
	now := r.Clock.Now()
	if status := assess(&config, seen, now); !equality.Semantic.DeepEqual(status, &config.Status) {
		config.Status = *status
		config.Status.LastUpdated = new(metav1.NewTime(now))
		if err := r.Client.Status().Update(ctx, &config); err != nil {
			return requeue.After(err)
		}
	}
	if seen.agentFault != nil {
		return ctrl.Result{}, seen.agentFault
	}
	return requeue.At(r.lastCheck.due, now), nil
}

type observed struct {
	nodes     []corev1.Node
	reachable []*corev1.Node
	// agents is empty while the agent is off.
	agents     []*appsv1.DaemonSet
	agentFault error
	admission  admission.Verdict
	// admissionFault is why there is no verdict.
	admissionFault error
}

// reachable returns the nodes that Runs can profile.
func reachable(all []corev1.Node, spec *v1alpha2.NodeObservabilitySpec) (within []*corev1.Node) {
	reach, err := settings.Reach(spec)
	for i := range all {
		if node := &all[i]; err == nil && reach.Matches(labels.Set(node.Labels)) && nodes.Usable(node) {
			within = append(within, node)
		}
	}
	return within
}

func assess(config *v1alpha2.NodeObservability, seen observed, now time.Time) *v1alpha2.NodeObservabilityStatus {
	status := config.Status.DeepCopy()
	status.Count, status.AdmissionRefusal = int32(len(seen.reachable)), ""
	reach, err := settings.Reach(&config.Spec)

	reason, message := v1alpha2.ReasonReady, fmt.Sprintf("Runs can profile %d of %d nodes.", status.Count, len(seen.nodes))
	switch {
	case err != nil:
		reason, message = v1alpha2.ReasonInvalid, fmt.Sprintf("No Run can start: %v.", err)
	case status.Count == 0:
		reason, message = v1alpha2.ReasonNoMatchingNodes, fmt.Sprintf(
			"No Ready Linux node matches spec.nodeSelector %q. Compare it with kubectl get nodes --show-labels.", reach)
	case slices.ContainsFunc(seen.reachable, seen.admission.Bars):
		reason, message = v1alpha2.ReasonAdmissionDenied, seen.admission.String()
		status.AdmissionRefusal = seen.admission.Detail
	case seen.admissionFault != nil:
		reason, message = v1alpha2.ReasonProgressing, fmt.Sprintf(
			"Cannot tell whether the runner's pods would be admitted: %v. If this lasts, run kubectl nodeobs doctor.", seen.admissionFault)
	case seen.agentFault != nil:
		reason, message = v1alpha2.ReasonAgentUnavailable, fmt.Sprintf("The agent's DaemonSet cannot be written: %v.", seen.agentFault)
	case len(seen.agents) > 0 && upToDate(seen.agents) < status.Count:
		reason, message = v1alpha2.ReasonProgressing, fmt.Sprintf(
			"The agent is ready on %d of %d nodes, and Jobs fill in for the rest. If this lasts, see kubectl -n %s describe daemonset %s.",
			upToDate(seen.agents), status.Count, seen.agents[0].Namespace, strings.Join(namesOf(seen.agents), " "))
	}
	conditions.For(&status.Conditions, config.Generation, now).Set(v1alpha2.ConditionReady, reason == v1alpha2.ReasonReady, reason, message)
	return status
}

// upToDate is how many agents surely are both ready and of the present spec.
func upToDate(sets []*appsv1.DaemonSet) (count int32) {
	for _, agents := range sets {
		if s := agents.Status; s.ObservedGeneration >= agents.Generation {
			count += max(s.NumberReady-(s.CurrentNumberScheduled-s.UpdatedNumberScheduled), 0)
		}
	}
	return count
}

func namesOf(sets []*appsv1.DaemonSet) (names []string) {
	for _, agents := range sets {
		names = append(names, agents.Name)
	}
	return names
}
