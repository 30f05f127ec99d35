// Package nodes holds what the controllers need to know about a Node.
package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch

// List returns the cached nodes, which the caller must not change.
func List(ctx context.Context, cache client.Reader) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Unsupported says what a node is if it cannot run a privileged Linux pod, and else nothing.
func Unsupported(node *corev1.Node) string {
	switch os := cmp.Or(node.Status.NodeInfo.OperatingSystem, node.Labels[corev1.LabelOSStable], "linux"); {
	case os != "linux":
		return "a " + os + " node"
	case node.Labels["eks.amazonaws.com/compute-type"] == "fargate":
		return "a Fargate node"
	case node.Labels["type"] == "virtual-kubelet":
		return "a virtual kubelet"
	default:
		return ""
	}
}

// Ready returns the node's Ready condition. Unknown means that its kubelet is silent.
func Ready(node *corev1.Node) corev1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Message: "it has never reported"}
	}
	return node.Status.Conditions[i]
}

// Changed passes the events that matter here, and so drops heartbeats.
func Changed() predicate.TypedPredicate[*corev1.Node] {
	return predicate.TypedFuncs[*corev1.Node]{UpdateFunc: func(e event.TypedUpdateEvent[*corev1.Node]) bool {
		before, after := e.ObjectOld, e.ObjectNew
		return Ready(before).Status != Ready(after).Status || Unsupported(before) != Unsupported(after) ||
			!maps.Equal(before.Labels, after.Labels)
	}}
}

// Trim is a cache transform that keeps only what the controllers read. The rest,
// the list of images above all, is most of a Node.
func Trim(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	ready, info := Ready(node), node.Status.NodeInfo
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
		Status: corev1.NodeStatus{
			Conditions:      []corev1.NodeCondition{{Type: ready.Type, Status: ready.Status, Message: ready.Message}},
			Addresses:       node.Status.Addresses,
			DaemonEndpoints: node.Status.DaemonEndpoints,
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem:         info.OperatingSystem,
				KubeletVersion:          info.KubeletVersion,
				ContainerRuntimeVersion: info.ContainerRuntimeVersion,
			},
		},
	}, nil
}
