package v1alpha2

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeObservabilityRun profiles the kubelet and the container runtime of some
// nodes, once. An empty spec takes 30 seconds of every node. Deleting a Run stops
// it and keeps its files.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=nobr,categories=nodeobs
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].reason`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.counts.total`
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=`.status.counts.running`
// +kubebuilder:printcolumn:name="Succeeded",type=integer,JSONPath=`.status.counts.succeeded`
// +kubebuilder:printcolumn:name="Partial",type=integer,JSONPath=`.status.counts.partial`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.counts.failed`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.failures[0].reason`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.status.causes[0].kind`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Uploaded",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Uploaded")].status`
// +kubebuilder:printcolumn:name="Output",type=string,priority=1,JSONPath=`.status.output`
// +kubebuilder:printcolumn:name="Fired For",type=string,priority=1,JSONPath=`.metadata.annotations.nodeobservability\.olm\.openshift\.io/trigger-node`
// +kubebuilder:printcolumn:name="Fired On",type=string,priority=1,JSONPath=`.metadata.annotations.nodeobservability\.olm\.openshift\.io/trigger-reason`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
type NodeObservabilityRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The rules below compare meanings, not spellings, because a Go client sends
	// 60s back as 1m0s and leaves out empty lists.

	// spec says what to collect, and where. Only cancel, uploadAttempt and
	// ttlSecondsAfterFinished can change.
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="(self.?nodeObservabilityRef.?name.hasValue() ? self.nodeObservabilityRef.name : '') == (oldSelf.?nodeObservabilityRef.?name.hasValue() ? oldSelf.nodeObservabilityRef.name : '') && (self.?nodeObservabilityRef.?type.hasValue() ? self.nodeObservabilityRef.type : '') == (oldSelf.?nodeObservabilityRef.?type.hasValue() ? oldSelf.nodeObservabilityRef.type : '')",fieldPath=".nodeObservabilityRef",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(self.?nodes.?names.hasValue() ? self.nodes.names : []) == (oldSelf.?nodes.?names.hasValue() ? oldSelf.nodes.names : [])",fieldPath=".nodes.names",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(self.?nodes.?sample.hasValue() ? self.nodes.sample : 0) == (oldSelf.?nodes.?sample.hasValue() ? oldSelf.nodes.sample : 0)",fieldPath=".nodes.sample",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(self.?nodes.?selector.?matchLabels.hasValue() ? self.nodes.selector.matchLabels : {}) == (oldSelf.?nodes.?selector.?matchLabels.hasValue() ? oldSelf.nodes.selector.matchLabels : {})",fieldPath=".nodes.selector",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(self.?nodes.?selector.?matchExpressions.hasValue() ? self.nodes.selector.matchExpressions : []) == (oldSelf.?nodes.?selector.?matchExpressions.hasValue() ? oldSelf.nodes.selector.matchExpressions : [])",fieldPath=".nodes.selector",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.duration) || duration(self.duration) == duration(oldSelf.duration)",fieldPath=".duration",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(has(self.targets) ? self.targets : []) == (has(oldSelf.targets) ? oldSelf.targets : [])",fieldPath=".targets",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(has(self.profiles) ? self.profiles : []) == (has(oldSelf.profiles) ? oldSelf.profiles : [])",fieldPath=".profiles",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(has(self.scripts) ? self.scripts : []) == (has(oldSelf.scripts) ? oldSelf.scripts : [])",fieldPath=".scripts",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.executor) || self.executor == oldSelf.executor",fieldPath=".executor",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.parallelism) || self.parallelism == oldSelf.parallelism",fieldPath=".parallelism",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.startTimeout) || duration(self.startTimeout) == duration(oldSelf.startTimeout)",fieldPath=".startTimeout",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.queueTimeout) || duration(self.queueTimeout) == duration(oldSelf.queueTimeout)",fieldPath=".queueTimeout",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="(has(self.preserveJobs) ? self.preserveJobs : false) == (has(oldSelf.preserveJobs) ? oldSelf.preserveJobs : false)",fieldPath=".preserveJobs",message="is immutable; create a new Run"
	// +kubebuilder:validation:XValidation:rule="has(self.cancel) && self.cancel || !has(oldSelf.cancel) || !oldSelf.cancel",fieldPath=".cancel",message="cannot be taken back; create a new Run"
	Spec RunSpec `json:"spec,omitzero"`

	// status sums up the nodes. Each node's detail is on its NodeObservabilityTask.
	Status RunStatus `json:"status,omitzero"`
}

// Started reports whether the Run's Tasks all exist and may begin.
func (r *NodeObservabilityRun) Started() bool { return r.Status.StartTimestamp != nil }

// Finished reports whether the Run has ended, whatever the outcome.
func (r *NodeObservabilityRun) Finished() bool { return r.Status.FinishedTimestamp != nil }

// Outcome tells how far the Run is, or how it ended.
func (r *NodeObservabilityRun) Outcome() Outcome { return outcomeOf(r.Status.Conditions) }

// Reference identifies the Run.
func (r *NodeObservabilityRun) Reference() RunReference {
	return RunReference{Namespace: r.Namespace, Name: r.Name, UID: r.UID, Created: r.CreationTimestamp, Schedule: r.Labels[LabelSchedule], Trigger: r.Firing()}
}

// RunSpec picks nodes and what to collect from them.
type RunSpec struct {
	// nodeObservabilityRef makes the Run wait, up to startTimeout, for the
	// NodeObservability. Without it the Run uses the NodeObservability if there is
	// one, and else the defaults.
	NodeObservabilityRef *NodeObservabilityRef `json:"nodeObservabilityRef,omitempty"`

	// nodes narrows the Run down. Unset means every node that the administrator allows.
	Nodes NodeSelection `json:"nodes,omitzero"`

	// duration is how long the timed profiles last: whole seconds, from 1s to 4h.
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('4h') && timestamp(duration(self).getSeconds()) == timestamp(0) + duration(self)",message="must be whole seconds from 1s to 4h, with a unit, such as 30s or 5m"
	Duration metav1.Duration `json:"duration,omitzero"`

	// targets are the daemons to profile. Unset means both, and then a runtime that
	// has profiling off is only a warning.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Targets []Target `json:"targets,omitempty"`

	// profiles are what to take from each target. Unset means CPU, Heap and Goroutine,
	// and a Census without logs or Events that never fails a node.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Profiles []Profile `json:"profiles,omitempty"`

	// scripts run beside the profiles, or alone if neither profiles nor targets is set:
	// metrics, network-metrics, or one that the NodeObservability lists.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Scripts []ScriptName `json:"scripts,omitempty"`

	// executor is what does the work on a node.
	// +kubebuilder:default=Auto
	Executor Executor `json:"executor,omitempty"`

	// parallelism is how many nodes collect at a time.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	Parallelism int32 `json:"parallelism,omitempty"`

	// startTimeout is how long a node's pod may take to start.
	// +kubebuilder:default="2m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be from 1s to 24h, with a unit, such as 2m"
	StartTimeout metav1.Duration `json:"startTimeout,omitzero"`

	// queueTimeout is how long a node may wait behind another Run's CPU profile or trace,
	// or for a place within limits.maxTasksPerNode.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be from 1s to 24h, with a unit, such as 10m"
	QueueTimeout metav1.Duration `json:"queueTimeout,omitzero"`

	// cancel stops the Run. What was collected is kept.
	Cancel bool `json:"cancel,omitempty"`

	// uploadAttempt, when raised, uploads again what failed to upload.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9999
	UploadAttempt int32 `json:"uploadAttempt,omitempty"`

	// preserveJobs keeps Jobs that ran, and so their logs, until the Run is deleted.
	// Otherwise each goes 10 minutes after its result is recorded.
	PreserveJobs bool `json:"preserveJobs,omitempty"`

	// ttlSecondsAfterFinished deletes the Run, but not its files, that long after it
	// ends. Unset keeps the Run.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`
}

// NodeObservabilityRef names the settings that a Run uses.
type NodeObservabilityRef struct {
	// name is the NodeObservability's name, which is always cluster.
	// +kubebuilder:default=cluster
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
	// type overrides the NodeObservability's type.
	Type CollectionType `json:"type,omitempty"`
}

// NodeSelection picks nodes. All that is given must hold.
type NodeSelection struct {
	// names are node names. One that cannot be profiled counts as a failed node.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	Names []string `json:"names,omitempty"`

	// selector matches node labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// sample takes that many of the matching nodes, at random.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	Sample int32 `json:"sample,omitempty"`
}

// Target is a daemon to profile.
// +kubebuilder:validation:Enum=Kubelet;Runtime
type Target string

const (
	// TargetKubelet is the node's kubelet.
	TargetKubelet Target = "Kubelet"
	// TargetRuntime is CRI-O or containerd, whichever the node has.
	TargetRuntime Target = "Runtime"
)

// Profile is a kind of profile.
// +kubebuilder:validation:Enum=CPU;Heap;Goroutine;Allocs;Block;Mutex;Trace;Stacks;Census;NodeCPU
type Profile string

const (
	// ProfileCPU is where CPU time went over the duration.
	ProfileCPU Profile = "CPU"
	// ProfileHeap is the live memory at the start.
	ProfileHeap Profile = "Heap"
	// ProfileGoroutine counts the goroutines by stack at the start.
	ProfileGoroutine Profile = "Goroutine"
	// ProfileAllocs is what was allocated over the duration.
	ProfileAllocs Profile = "Allocs"
	// ProfileBlock is where goroutines waited over the duration.
	ProfileBlock Profile = "Block"
	// ProfileMutex is the lock contention over the duration.
	ProfileMutex Profile = "Mutex"
	// ProfileTrace is a Go execution trace of the duration.
	ProfileTrace Profile = "Trace"
	// ProfileStacks is three full goroutine dumps, spread over the duration, and the
	// node's own evidence of a hang.
	ProfileStacks Profile = "Stacks"
	// ProfileCensus is who uses what on the node over the duration: its pods, processes,
	// kernel tables and file systems, with its recent logs and Events.
	ProfileCensus Profile = "Census"
	// ProfileNodeCPU is where the whole node's CPU time went over the duration, by process
	// and pod, from the kernel's samples. It needs no daemon to have profiling on.
	ProfileNodeCPU Profile = "NodeCPU"
)

// Executor is what does the work on a node.
// +kubebuilder:validation:Enum=Auto;Job;Agent;Relay
type Executor string

const (
	// ExecutorAuto tries the node's agent if it has one, then a Job, then the relay.
	ExecutorAuto Executor = "Auto"
	// ExecutorJob uses a Job pinned to the node.
	ExecutorJob Executor = "Job"
	// ExecutorAgent uses the node's resident agent.
	ExecutorAgent Executor = "Agent"
	// ExecutorRelay uses a Job on another node, which reaches the kubelet alone, through the API server.
	ExecutorRelay Executor = "Relay"
)

// RunStatus sums up a Run. Its size does not grow with the number of nodes.
type RunStatus struct {
	// conditions hold Ready (it has started), Finished (whatever the outcome),
	// Succeeded and, with a bucket, Uploaded.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// counts are the nodes by outcome.
	Counts *NodeCounts `json:"counts,omitempty"`
	// failures are the first 50 reasons why something asked for is missing.
	// +listType=atomic
	Failures []Problem `json:"failures,omitempty"`
	// warnings are the first 50 problems that failed no node.
	// +listType=atomic
	Warnings []Problem `json:"warnings,omitempty"`
	// causes are the first 10 that the nodes found in their own files: each node's deepest
	// before any node's second, and different ones before the same one on more nodes. None
	// is not proof of health. `kubectl nodeobs report` has them all, with their evidence.
	// +listType=atomic
	Causes []Cause `json:"causes,omitempty"`
	// output is where the files are.
	Output string `json:"output,omitempty"`
	// recorded is a digest of the last run.json that reached the bucket.
	Recorded string `json:"recorded,omitempty"`
	// plan is the settings that the Run resolved at its start, which then hold.
	Plan *Plan `json:"plan,omitempty"`
	// startTimestamp is when the nodes were released to begin.
	StartTimestamp *metav1.Time `json:"startTimestamp,omitempty"`
	// finishedTimestamp is when the Run ended.
	FinishedTimestamp *metav1.Time `json:"finishedTimestamp,omitempty"`
	// agents are the pods of the first 500 nodes that have not failed.
	// +listType=atomic
	Agents []AgentPod `json:"agents,omitempty"`
	// failedAgents are the pods of the first 500 nodes that failed.
	// +listType=atomic
	FailedAgents []AgentPod `json:"failedAgents,omitempty"`
}

// NodeCounts are a Run's nodes by outcome.
type NodeCounts struct {
	// total is the sum of the others.
	Total int32 `json:"total"`
	// pending nodes wait for their turn, or for their pod to start.
	Pending int32 `json:"pending"`
	// running nodes are collecting.
	Running int32 `json:"running"`
	// succeeded nodes gave all that was asked for.
	Succeeded int32 `json:"succeeded"`
	// partial nodes gave some of it.
	Partial int32 `json:"partial"`
	// failed nodes gave none of it.
	Failed int32 `json:"failed"`
	// cancelled nodes were stopped, and keep what they had.
	Cancelled int32 `json:"cancelled"`
}

// String gives the counts that are not zero, as in "2 succeeded, 1 failed".
func (c *NodeCounts) String() string {
	var parts []string
	for _, part := range []struct {
		count int32
		word  string
	}{
		{c.Succeeded, "succeeded"}, {c.Partial, "partial"}, {c.Failed, "failed"},
		{c.Cancelled, "cancelled"}, {c.Running, "running"}, {c.Pending, "pending"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.word))
		}
	}
	return strings.Join(parts, ", ")
}

// AgentPod is a pod, in the operator's namespace, that collected on a node.
type AgentPod struct {
	// name is the pod's name.
	Name string `json:"name,omitempty"`
	// ip is the pod's address, which is its node's.
	IP string `json:"ip,omitempty"`
	// port is never set, as the pods listen on none.
	Port int32 `json:"port,omitempty"`
}

// NodeObservabilityRunList is a list of NodeObservabilityRun.
// +kubebuilder:object:root=true
type NodeObservabilityRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeObservabilityRun `json:"items"`
}
