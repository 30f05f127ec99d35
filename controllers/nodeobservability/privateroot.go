package nodeobservability

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// A node whose / is a private mount refuses the agent's usual pod. A DaemonSet has only one kind
// of pod, so such nodes get a second one, whose affinity is also the only record of which they are.
const (
	privateRootAgentName = v1alpha2.AgentName + "-private-root"
	privateRootLabel     = v1alpha2.Group + "/private-root"
)

// privateRootNodes returns, in order, the nodes that have refused an agent for that reason and that still exist.
func (r *Reconciler) privateRootNodes(ctx context.Context, config *v1alpha2.NodeObservability, all []corev1.Node) (names []string, err error) {
	var agents appsv1.DaemonSet
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: privateRootAgentName}, &agents); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := r.Client.List(ctx, &pods, client.InNamespace(r.Namespace), client.MatchingLabels(agentLabels(config)), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	refused := nodesNamedBy(agents.Spec.Template.Spec.Affinity)
	for i := range pods.Items {
		if pod := &pods.Items[i]; nodepod.RefusedForPrivateRoot(pod) {
			refused.Insert(pod.Spec.NodeName)
		}
	}
	for i := range all {
		if refused.Has(all[i].Name) {
			names = append(names, all[i].Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func nodesNamedBy(affinity *corev1.Affinity) sets.Set[string] {
	names := sets.New[string]()
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return names
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			names.Insert(field.Values...)
		}
	}
	return names
}

// keepOff keeps the usual DaemonSet off some nodes.
func keepOff(agents *appsv1.DaemonSet, nodes []string) {
	term := &requiredNodes(agents).NodeSelectorTerms[0]
	for _, node := range nodes {
		term.MatchFields = append(term.MatchFields, nodeName(corev1.NodeSelectorOpNotIn, node))
	}
}

// forPrivateRoot returns the counterpart of the usual DaemonSet for some nodes.
func forPrivateRoot(usual *appsv1.DaemonSet, nodes []string) *appsv1.DaemonSet {
	agents := usual.DeepCopy()
	agents.Name = privateRootAgentName
	agents.Spec.Selector.MatchLabels[privateRootLabel], agents.Spec.Template.Labels[privateRootLabel] = "true", "true"
	nodepod.AdaptToPrivateRoot(&agents.Spec.Template.Spec)

	var terms []corev1.NodeSelectorTerm
	for _, node := range nodes {
		terms = append(terms, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{nodeName(corev1.NodeSelectorOpIn, node)}})
	}
	requiredNodes(agents).NodeSelectorTerms = terms
	return agents
}

func requiredNodes(agents *appsv1.DaemonSet) *corev1.NodeSelector {
	return agents.Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// nodeName takes one node, as the API allows no more in a requirement on a field.
func nodeName(operator corev1.NodeSelectorOperator, node string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{node}}
}
