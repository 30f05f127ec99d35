package v1alpha2

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeObservability holds the administrator's settings: which nodes Runs can
// reach, within what limits, and where the files go. It is optional; without it
// the defaults apply.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=nob,categories=nodeobs
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Storage",type=string,JSONPath=`.status.conditions[?(@.type=="StorageReady")].status`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.count`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="metadata.name must be cluster: there is one NodeObservability"
type NodeObservability struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec holds the settings. A Run reads them once, when it starts.
	// +kubebuilder:default={}
	Spec NodeObservabilitySpec `json:"spec,omitzero"`
	// status tells whether Runs can work with these settings.
	Status NodeObservabilityStatus `json:"status,omitzero"`
}

// NodeObservabilitySpec is everything privileged about a Run.
type NodeObservabilitySpec struct {
	// nodeSelector is the most that Runs can reach. Empty means all Linux nodes
	// that can run a privileged pod.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// labels is what v1alpha1 calls nodeSelector. If both are set, both must hold.
	Labels map[string]string `json:"labels,omitempty"`

	// type is what a Run collects when it does not say.
	Type CollectionType `json:"type,omitempty"`

	// allowedNamespaces are where Runs may live, besides the operator's namespace.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	AllowedNamespaces []string `json:"allowedNamespaces,omitempty"`

	// limits bound what Runs may cost the cluster.
	// +kubebuilder:default={}
	Limits Limits `json:"limits,omitzero"`

	// storage is where the files go.
	// +kubebuilder:default={}
	Storage Storage `json:"storage,omitzero"`

	// scripts are the administrator's own, which Runs may then ask for by name. They
	// run as root on the nodes.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Scripts []Script `json:"scripts,omitempty"`

	// agent keeps a runner resident on each node.
	// +kubebuilder:default={}
	Agent AgentSettings `json:"agent,omitzero"`

	// runtime tells how to reach the container runtime.
	Runtime RuntimeSettings `json:"runtime,omitzero"`

	// sampling says whether the nodes' kernels may be asked to sample their CPUs.
	Sampling SamplingSettings `json:"sampling,omitzero"`

	// pod adjusts the pods that run on the nodes.
	Pod PodSettings `json:"pod,omitzero"`
}

// DefaultSettings are the settings of a cluster that has no NodeObservability.
// They equal those of one with an empty spec.
func DefaultSettings() NodeObservabilitySpec {
	return NodeObservabilitySpec{
		Limits: Limits{MaxDuration: metav1.Duration{Duration: 4 * time.Hour}, MaxActiveNodes: 200, MaxTasksPerNode: 3},
		Storage: Storage{HostPath: HostPathStorage{
			Path:    "/var/lib/node-observability",
			MaxSize: new(resource.MustParse("2Gi")),
			MaxAge:  metav1.Duration{Duration: 168 * time.Hour},
		}},
	}
}

// CollectionType is a broad choice of what to collect.
// +kubebuilder:validation:Enum=crio-kubelet;scripting
type CollectionType string

const (
	// TypeCRIOKubelet profiles the kubelet and the container runtime, be it CRI-O or containerd.
	TypeCRIOKubelet CollectionType = "crio-kubelet"
	// TypeScripting runs the script metrics.
	TypeScripting CollectionType = "scripting"
)

// AgentSettings control the DaemonSet of resident runners.
type AgentSettings struct {
	// enabled runs an agent on every node that Runs can reach. An agent works while
	// the node's runtime is stuck, when no Job can start.
	// +kubebuilder:default=false
	Enabled bool `json:"enabled,omitempty"`
}

// Limits bound all Runs together.
type Limits struct {
	// maxDuration is the longest duration that a Run may ask for.
	// +kubebuilder:default="4h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('4h')",message="must be from 1s to 4h, with a unit, such as 10m"
	MaxDuration metav1.Duration `json:"maxDuration,omitzero"`

	// maxActiveNodes is how many nodes may be collecting at once, across all Runs. When
	// routine work has them all, one more is allowed for an incident's evidence.
	// +kubebuilder:default=200
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	MaxActiveNodes int32 `json:"maxActiveNodes,omitempty"`

	// maxTasksPerNode is how many Tasks, and how many of their pods, one node may have at
	// once. The last place is kept for an incident's evidence: a Run that names Stacks or
	// Census and that no Schedule made.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=2
	// +kubebuilder:validation:Maximum=100
	MaxTasksPerNode int32 `json:"maxTasksPerNode,omitempty"`
}

// RuntimeSettings tell how to reach the container runtime.
type RuntimeSettings struct {
	// socket is the path on the node of the runtime's socket, or of containerd's
	// debug socket. Empty means that it is detected.
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:XValidation:rule="self == '' || self.startsWith('/') || self.startsWith('unix:///')",message="must be an absolute path, such as /run/containerd/containerd.sock"
	Socket string `json:"socket,omitempty"`

	// allowSignal lets Stacks send SIGUSR1 to a runtime that serves no goroutine dump,
	// which makes it write one into the node's temporary directory.
	AllowSignal bool `json:"allowSignal,omitempty"`
}

// SamplingSettings control the use of the kernel's perf events.
type SamplingSettings struct {
	// disabled turns all sampling off. A Run that names the profile NodeCPU is then refused,
	// and a daemon that gives no CPU profile of its own gets none.
	Disabled bool `json:"disabled,omitempty"`
}

// PodSettings adjust the pods that run on the nodes.
type PodSettings struct {
	// resources override, one by one, the defaults: requests of 10m CPU and 32Mi
	// of memory, and a memory limit of 256Mi.
	Resources Resources `json:"resources,omitzero"`

	// priorityClassName is the pods' priority class. system-node-critical gets a
	// pod onto a node that is full or under pressure, but the kubelet may evict
	// other pods to make room.
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// imagePullSecrets name Secrets in the operator's namespace.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// dnsPolicy is the pods' DNS policy. Unset means ClusterFirstWithHostNet.
	// +kubebuilder:validation:Enum=ClusterFirstWithHostNet;ClusterFirst;Default
	DNSPolicy corev1.DNSPolicy `json:"dnsPolicy,omitempty"`
}

// Resources are a container's requests and limits.
type Resources struct {
	// requests are what the node sets aside for the pod.
	Requests ResourceAmounts `json:"requests,omitzero"`
	// limits are the most that the pod may use.
	Limits ResourceAmounts `json:"limits,omitzero"`
}

// ResourceAmounts stands in for corev1.ResourceList, whose schema accepts
// quantities that do not decode, such as 1e1.5.
type ResourceAmounts struct {
	// cpu is in cores, such as 100m.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$`
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// memory is in bytes, such as 256Mi.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$`
	Memory *resource.Quantity `json:"memory,omitempty"`
	// ephemeral-storage is in bytes. The host directory does not count towards it.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,40}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$`
	EphemeralStorage *resource.Quantity `json:"ephemeral-storage,omitempty"`
}

// NodeObservabilityStatus tells whether Runs can work with the settings.
type NodeObservabilityStatus struct {
	// conditions hold Ready and StorageReady.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// count is the number of nodes that Runs can profile.
	Count int32 `json:"count"`
	// admissionRefusal is why the runner's pods would be refused, without the remedy. It is
	// set while the reason of Ready is AdmissionDenied.
	AdmissionRefusal string `json:"admissionRefusal,omitempty"`
	// lastUpdated is when this status last changed.
	LastUpdated *metav1.Time `json:"lastUpdated,omitempty"`
}

// NodeObservabilityList is a list of NodeObservability.
// +kubebuilder:object:root=true
type NodeObservabilityList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeObservability `json:"items"`
}
