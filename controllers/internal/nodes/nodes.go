// Package nodes holds what the controllers need to know about a Node.
package nodes

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch

const defaultKubeletPort = 10250

// CurrentConfigAnnotation names, on OpenShift, the rendered MachineConfig that a node runs.
const CurrentConfigAnnotation = "machineconfiguration.openshift.io/currentConfig"

// List returns the cached nodes, which the caller must not change.
func List(ctx context.Context, cache client.Reader) ([]corev1.Node, error) {
	var list corev1.NodeList
	err := cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Ready returns the node's Ready condition. Unknown means that its kubelet is silent.
func Ready(node *corev1.Node) corev1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Message: "it has never reported"}
	}
	return node.Status.Conditions[i]
}

// Usable reports whether a node can be expected to run a Job.
func Usable(node *corev1.Node) bool {
	return nodepod.Unsupported(node) == "" && Ready(node).Status == corev1.ConditionTrue
}

// Facts returns what a runner needs to know of a node.
func Facts(node *corev1.Node) v1alpha2.NodeFacts {
	host := "127.0.0.1"
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			host = address.Address
			break
		}
	}
	port := cmp.Or(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port), defaultKubeletPort)
	return v1alpha2.NodeFacts{
		Name:           node.Name,
		KubeletAddress: net.JoinHostPort(host, strconv.Itoa(port)),
		KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		RuntimeVersion: node.Status.NodeInfo.ContainerRuntimeVersion,
	}
}

// Changed passes the events that matter here, and so drops heartbeats.
func Changed() predicate.TypedPredicate[*corev1.Node] {
	return predicate.TypedFuncs[*corev1.Node]{UpdateFunc: func(e event.TypedUpdateEvent[*corev1.Node]) bool {
		before, after := e.ObjectOld, e.ObjectNew
		return Ready(before).Status != Ready(after).Status || nodepod.Unsupported(before) != nodepod.Unsupported(after) ||
			!maps.Equal(before.Labels, after.Labels) || before.Annotations[CurrentConfigAnnotation] != after.Annotations[CurrentConfigAnnotation]
	}}
}

// Trim is a cache transform that keeps only what the controllers read. The rest,
// the list of images above all, is most of a Node.
func Trim(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	info := node.Status.NodeInfo
	var annotations map[string]string
	if config, ok := node.Annotations[CurrentConfigAnnotation]; ok {
		annotations = map[string]string{CurrentConfigAnnotation: config}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, CreationTimestamp: node.CreationTimestamp,
			Labels: shared(node.Labels), Annotations: annotations,
		},
		Spec: corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable},
		Status: corev1.NodeStatus{
			Conditions:      trimConditions(node),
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

// shared returns labels whose strings are those of other nodes, as most are alike across a fleet.
func shared(labels map[string]string) map[string]string {
	interned := make(map[string]string, len(labels))
	for key, value := range labels {
		interned[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return interned
}
