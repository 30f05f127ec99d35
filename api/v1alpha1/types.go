// Package v1alpha1 is the API's earlier version, which the OpenShift operator's users
// still write. Both versions share one schema, so it needs no conversion webhook, and
// its types are those of v1alpha2. A scheme can therefore hold only one of the two.
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: v1alpha2.Group, Version: "v1alpha1"}

type (
	// NodeObservability calls its node selector labels in this version.
	NodeObservability = v1alpha2.NodeObservability
	// NodeObservabilityList is a list of NodeObservability.
	NodeObservabilityList = v1alpha2.NodeObservabilityList
	// NodeObservabilityRun is the same in both versions.
	NodeObservabilityRun = v1alpha2.NodeObservabilityRun
	// NodeObservabilityRunList is a list of NodeObservabilityRun.
	NodeObservabilityRunList = v1alpha2.NodeObservabilityRunList
	// NodeObservabilityMachineConfig has no node selector in this version, and so means the workers.
	NodeObservabilityMachineConfig = v1alpha2.NodeObservabilityMachineConfig
	// NodeObservabilityMachineConfigList is a list of NodeObservabilityMachineConfig.
	NodeObservabilityMachineConfigList = v1alpha2.NodeObservabilityMachineConfigList
)

// AddToScheme registers the kinds of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NodeObservability{}, &NodeObservabilityList{},
		&NodeObservabilityRun{}, &NodeObservabilityRunList{},
		&NodeObservabilityMachineConfig{}, &NodeObservabilityMachineConfigList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
