package v1alpha2

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeObservabilityTask is one node's share of a Run. The operator creates Tasks
// in its own namespace and ignores them anywhere else. Users may rely on
// spec.nodeName, status.causes and the conditions; the rest is internal.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=nobt,categories=nodeobs
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=`.spec.run.name`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].reason`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.failures[0].reason`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.status.causes[0].kind`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Succeeded")].message`
type NodeObservabilityTask struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the work to do.
	Spec TaskSpec `json:"spec,omitzero"`
	// status is how it went.
	Status TaskStatus `json:"status,omitzero"`
}

// Finished reports whether the Task has ended, whatever the outcome.
func (t *NodeObservabilityTask) Finished() bool { return t.Status.FinishedTimestamp != nil }

// Outcome tells how far the Task is, or how it ended.
func (t *NodeObservabilityTask) Outcome() Outcome { return outcomeOf(t.Status.Conditions) }

// StoredOn returns the node whose host directory has the Task's files.
func (t *NodeObservabilityTask) StoredOn() string { return cmp.Or(t.Status.Host, t.Spec.NodeName) }

// TaskSpec is the work to do on one node.
type TaskSpec struct {
	// nodeName is the node to collect from.
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName,omitempty"`
	// run is the Run that the Task belongs to.
	Run RunReference `json:"run,omitzero"`
	// plan is the copy of the Run's plan that counts. The one in the Run's status is
	// outside the operator's namespace, so nothing privileged may depend on it.
	Plan Plan `json:"plan,omitzero"`
	// refusal is why a node that the Run named cannot be profiled.
	Refusal *Problem `json:"refusal,omitempty"`
}

// RunReference identifies a Run.
type RunReference struct {
	// namespace is the Run's namespace.
	Namespace string `json:"namespace,omitempty"`
	// name is the Run's name.
	Name string `json:"name,omitempty"`
	// uid tells the Run from others that had its name.
	UID types.UID `json:"uid,omitempty"`
	// created is when the Run was created, which is its place in a node's queue.
	Created metav1.Time `json:"created,omitzero"`
	// schedule is the Schedule that the Run came from, if any.
	Schedule string `json:"schedule,omitempty"`
	// trigger is the Trigger that the Run came from, if any, and why it fired.
	Trigger Firing `json:"trigger,omitzero"`
}

// Key returns the Run's namespace and name.
func (r *RunReference) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// TaskStatus is how the work on one node went.
type TaskStatus struct {
	// conditions hold Finished, Succeeded and, where there are files for a bucket, Uploaded.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// failures are why something asked for is missing.
	// +listType=atomic
	Failures []Problem `json:"failures,omitempty"`
	// warnings are problems that did not fail the node.
	// +listType=atomic
	Warnings []Problem `json:"warnings,omitempty"`
	// causes are those that the node found in its own files and that fit its answer, the deepest first.
	// +listType=atomic
	Causes []Cause `json:"causes,omitempty"`
	// queuedTimestamp is since when the Task has waited behind another Run.
	QueuedTimestamp *metav1.Time `json:"queuedTimestamp,omitempty"`
	// finishedTimestamp is when its result was recorded.
	FinishedTimestamp *metav1.Time `json:"finishedTimestamp,omitempty"`

	// The latest attempt to collect.
	Attempt `json:",inline"`
	// agent is the exchange with the node's agent, from the offer on.
	Agent *AgentExchange `json:"agent,omitempty"`
	// relayCause is why the node could not collect for itself.
	RelayCause *Problem `json:"relayCause,omitempty"`
	// failedRelays are the nodes on which a relay could not start either.
	// +listType=atomic
	FailedRelays []string `json:"failedRelays,omitempty"`

	// uploadAttempt is the last value of the Run's uploadAttempt that the Task has acted on.
	UploadAttempt int32 `json:"uploadAttempt,omitempty"`
	// upload is the attempt to upload again, while it lasts.
	Upload *Attempt `json:"upload,omitempty"`
}

// Attempt is one runner's life.
type Attempt struct {
	// executor is Agent, Job or Relay.
	Executor Executor `json:"executor,omitempty"`
	// host is the node that the runner is on, and that so has the files. It is the
	// Task's own but for a relay.
	Host string `json:"host,omitempty"`
	// job is the name of the Job, once it has been created.
	Job string `json:"job,omitempty"`
	// privateRoot says that the host refused the first Job's pod because its / is a
	// private mount. The attempt goes on with a Job that does not mount the host's root.
	PrivateRoot bool `json:"privateRoot,omitempty"`
	// pod is the runner's pod, once it has been seen to run or to fail.
	Pod *AgentPod `json:"pod,omitempty"`
	// startTimestamp is when the attempt began.
	StartTimestamp *metav1.Time `json:"startTimestamp,omitempty"`
	// notAfter is when the runner must have started by.
	NotAfter *metav1.Time `json:"notAfter,omitempty"`
	// runningTimestamp is when the runner was seen to run, by the manager's clock.
	RunningTimestamp *metav1.Time `json:"runningTimestamp,omitempty"`
	// stopTimestamp is when the runner was told to stop.
	StopTimestamp *metav1.Time `json:"stopTimestamp,omitempty"`
}

// AgentExchange is an offer of the Task to an agent, and what came of it.
type AgentExchange struct {
	// node is what the agent needs to know about its node. The manager writes it.
	Node NodeFacts `json:"node,omitzero"`
	// cluster is what the API server knows of the node's health, for the profile Census. The
	// manager writes it, and removes it when the Task ends.
	Cluster *ClusterFacts `json:"cluster,omitempty"`
	// startAt is when the agents of a Run's nodes open their windows together. One that is not
	// ready by then opens its own when it is. The manager writes it.
	StartAt *metav1.MicroTime `json:"startAt,omitempty"`
	// claimedBy is the pod of the agent that took the offer. The agent writes it.
	ClaimedBy string `json:"claimedBy,omitempty"`
	// answer is what a Job would leave in its termination message. The agent writes it.
	Answer string `json:"answer,omitempty"`
}

// NodeFacts are what a Node object tells a runner.
type NodeFacts struct {
	// name is the node's name.
	Name string `json:"name,omitempty"`
	// kubeletAddress is a host and a port.
	KubeletAddress string `json:"kubeletAddress,omitempty"`
	// kubeletVersion is like v1.34.3.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// runtimeVersion is like containerd://1.7.2.
	RuntimeVersion string `json:"runtimeVersion,omitempty"`
}

// NodeObservabilityTaskList is a list of NodeObservabilityTask.
// +kubebuilder:object:root=true
type NodeObservabilityTaskList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeObservabilityTask `json:"items"`
}
