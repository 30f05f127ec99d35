// Package v1alpha2 holds the types of the nodeobservability.olm.openshift.io API.
//
// There is no webhook, so every default and every rule is a marker here. The
// rules on a spec also guarantee that it decodes: one object that did not would
// fail each list of its kind.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=nodeobservability.olm.openshift.io
package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group, and the prefix of the operator's labels.
const Group = "nodeobservability.olm.openshift.io"

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha2"}

// AddToScheme registers the kinds of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NodeObservability{}, &NodeObservabilityList{},
		&NodeObservabilityRun{}, &NodeObservabilityRunList{},
		&NodeObservabilityTask{}, &NodeObservabilityTaskList{},
		&NodeObservabilitySchedule{}, &NodeObservabilityScheduleList{},
		&NodeObservabilityTrigger{}, &NodeObservabilityTriggerList{},
		&NodeObservabilityMachineConfig{}, &NodeObservabilityMachineConfigList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
