package machineconfig

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
)

// +kubebuilder:rbac:groups=machineconfiguration.openshift.io,resources=machineconfigpools,verbs=list;watch

var machineConfiguration = schema.GroupVersion{Group: "machineconfiguration.openshift.io", Version: "v1"}

// pool is as much of a MachineConfigPool as matters here.
type pool struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		NodeSelector *metav1.LabelSelector `json:"nodeSelector"`
		Paused       bool                  `json:"paused"`
		// Configuration is the rendered config that the pool is moving its nodes to.
		Configuration corev1.ObjectReference `json:"configuration"`
	} `json:"spec"`
	Status struct {
		// Configuration is the last one that all of them reached.
		Configuration corev1.ObjectReference `json:"configuration"`
	} `json:"status"`
}

func listPools(ctx context.Context, reader client.Reader) ([]pool, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(machineConfiguration.WithKind("MachineConfigPoolList"))
	if err := reader.List(ctx, &list); err != nil {
		return nil, err
	}
	pools := make([]pool, len(list.Items))
	for i := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.Items[i].Object, &pools[i]); err != nil {
			return nil, err
		}
	}
	return pools, nil
}

// poolOf picks as the Machine Config Operator does: master, then a custom pool, then worker.
// It returns nil for a node that is in none, in two custom ones, or in one with no config yet.
func poolOf(node *corev1.Node, pools []pool) *pool {
	var master, custom, worker *pool
	customs := 0
	for i := range pools {
		switch p := &pools[i]; {
		case !p.selects(node):
		case p.Name == "master":
			master = p
		case p.Name == "worker":
			worker = p
		default:
			custom = p
			customs++
		}
	}
	chosen := cmp.Or(master, custom, worker)
	if chosen == nil || customs > 1 || chosen.Spec.Configuration.Name == "" || chosen.configOn(node) == "" {
		return nil
	}
	return chosen
}

// selects takes an empty selector to match no node, as the Machine Config Operator does.
func (p *pool) selects(node *corev1.Node) bool {
	selector, err := metav1.LabelSelectorAsSelector(p.Spec.NodeSelector)
	return err == nil && !selector.Empty() && selector.Matches(labels.Set(node.Labels))
}

// configOn returns the rendered config that a node of the pool runs. The node's own
// word comes first, as it may be ahead of its pool in a rollout, or new to it.
func (p *pool) configOn(node *corev1.Node) string {
	return cmp.Or(node.Annotations[nodes.CurrentConfigAnnotation], p.Status.Configuration.Name)
}
