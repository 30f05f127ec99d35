package v1alpha2

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionDebugEnabled is True on a NodeObservabilityMachineConfig whose nodes all have CRI-O's profiling on.
const ConditionDebugEnabled = "DebugEnabled"

// Reasons of a NodeObservabilityMachineConfig's conditions.
const (
	ReasonEnabled      Reason = "Enabled"
	ReasonDisabled     Reason = "Disabled"
	ReasonNotOpenShift Reason = "NotOpenShift"
	ReasonPoolUnknown  Reason = "PoolUnknown"
)

// NodeObservabilityMachineConfig reports whether OpenShift's machine configuration
// turns CRI-O's profiling on for some nodes. It changes no node, and Runs do not need it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=nobmc,categories=nodeobs
// +kubebuilder:printcolumn:name="Profiling",type=string,JSONPath=`.status.conditions[?(@.type=="DebugEnabled")].reason`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="DebugEnabled")].message`
type NodeObservabilityMachineConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec names the nodes, and what is expected of them.
	// +kubebuilder:default={}
	Spec MachineConfigSpec `json:"spec,omitzero"`
	// status is what their machine configuration says.
	Status MachineConfigStatus `json:"status,omitzero"`
}

// MachineConfigSpec names the nodes to report on.
type MachineConfigSpec struct {
	// nodeSelector picks the nodes. Empty means the workers.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// debug is what is expected of the nodes.
	Debug DebugSettings `json:"debug,omitzero"`
}

// DebugSettings are what is expected of the nodes.
type DebugSettings struct {
	// enableCrioProfiling makes the condition Ready follow whether CRI-O's profiling is
	// on. It turns nothing on or off, as that would reboot the nodes.
	EnableCrioProfiling bool `json:"enableCrioProfiling,omitempty"`
}

// MachineConfigStatus is what the nodes' machine configuration says.
type MachineConfigStatus struct {
	// conditions hold DebugEnabled and Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// lastReconcile is when this status last changed.
	LastReconcile *metav1.Time `json:"lastReconcile,omitempty"`
}

// NodeObservabilityMachineConfigList is a list of NodeObservabilityMachineConfig.
// +kubebuilder:object:root=true
type NodeObservabilityMachineConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeObservabilityMachineConfig `json:"items"`
}
