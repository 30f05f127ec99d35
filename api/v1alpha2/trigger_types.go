package v1alpha2

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TriggerKind is the kind of a NodeObservabilityTrigger.
const TriggerKind = "NodeObservabilityTrigger"

// TriggerArmed is the message of a Trigger's Ready condition when there is nothing else to say.
const TriggerArmed = "A Run is created when a node meets spec.when."

// Reasons why one of a Trigger's sources cannot work, besides AgentUnavailable.
const (
	ReasonEventsUnavailable Reason = "EventsUnavailable"
	ReasonAlertsDisabled    Reason = "AlertsDisabled"
)

// NodeObservabilityTrigger creates a Run on a node as soon as that node shows a sign of
// trouble. Deleting a Trigger deletes its Runs and keeps their files.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=nobtr,categories=nodeobs
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Fired",type=integer,JSONPath=`.status.fired`
// +kubebuilder:printcolumn:name="Suppressed",type=integer,JSONPath=`.status.suppressed`
// +kubebuilder:printcolumn:name="Last Fired",type=date,JSONPath=`.status.lastFiredTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 48",message="metadata.name must be at most 48 characters, as its Runs add a number to it"
type NodeObservabilityTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec says when to create a Run, how often at most, and what it collects. All of it can change.
	// +required
	Spec TriggerSpec `json:"spec"`
	// status tells whether the Trigger works, and what it has done.
	Status TriggerStatus `json:"status,omitzero"`
}

// NewRun returns a Run of some nodes, made from the template. It has the Trigger's label but no owner.
func (t *NodeObservabilityTrigger) NewRun(name string, nodes ...string) *NodeObservabilityRun {
	template := t.Spec.RunTemplate.DeepCopy()
	labels := map[string]string{}
	maps.Copy(labels, template.Metadata.Labels)
	labels[LabelTrigger] = t.Name
	spec := template.Spec
	spec.Nodes = NodeSelection{Names: slices.Clone(nodes)}
	if len(spec.Profiles)+len(spec.Scripts) == 0 {
		spec.Profiles = DiagnosisProfiles()
	}
	return &NodeObservabilityRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: name, Labels: labels, Annotations: template.Metadata.Annotations},
		Spec:       spec,
	}
}

// Recorded reports whether the status has counted one of the Trigger's Runs. Until then the
// Run is the only proof of its firing, and removing it could make the Trigger fire again.
func (t *NodeObservabilityTrigger) Recorded(run *NodeObservabilityRun) bool {
	return run.FiringNumber() <= t.Status.Fired
}

// TriggerSpec says when to create a Run, how often at most, and what it collects.
type TriggerSpec struct {
	// when lists the signs of trouble. Any one of them fires the Trigger for its node.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	When []TriggerSource `json:"when"`

	// nodeSelector limits the Trigger, and its peers, to the nodes with these labels. Unset
	// means every node that the administrator allows.
	// +kubebuilder:validation:MaxProperties=64
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// peers is how many healthy nodes are profiled beside the one that fired, for comparison.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10
	Peers *int32 `json:"peers,omitempty"`

	// cooldown is how long after firing for a node the Trigger does not fire for it again:
	// from 1s to 168h. Events have a cooldown of their own, of the same length.
	// +kubebuilder:default="1h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')",message="must be from 1s to 168h, with a unit, such as 30m or 1h"
	Cooldown metav1.Duration `json:"cooldown,omitzero"`

	// maxRunsPerHour is how many Runs the Trigger creates in any 60 minutes. Events, which a
	// tenant can forge, have as many again to themselves.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	MaxRunsPerHour int32 `json:"maxRunsPerHour,omitempty"`

	// suspend stops new Runs and lets active ones finish.
	// +kubebuilder:default=false
	Suspend bool `json:"suspend,omitempty"`

	// runsHistoryLimit is how many finished Runs to keep, and as many again of those that
	// Events fired. The files of the others stay.
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	RunsHistoryLimit *int32 `json:"runsHistoryLimit,omitempty"`

	// runTemplate is what each Run is made from. Unset means what `kubectl nodeobs diagnose` collects.
	// +kubebuilder:default={}
	RunTemplate TriggerRunTemplate `json:"runTemplate,omitzero"`
}

// TriggerRunTemplate is what a Trigger's Runs are made from.
type TriggerRunTemplate struct {
	// metadata is copied to each Run.
	Metadata RunMetadata `json:"metadata,omitzero"`
	// spec is each Run's spec, without nodes. With neither profiles nor scripts, it takes the
	// profiles of a diagnosis. Unset, it lasts 10s; one that is written has a Run's default duration.
	// +kubebuilder:default={duration: "10s"}
	// +kubebuilder:validation:XValidation:rule="!has(self.cancel) || !self.cancel",fieldPath=".cancel",message="would cancel every Run; set the Trigger's spec.suspend instead"
	// +kubebuilder:validation:XValidation:rule="!has(self.nodes) || !has(self.nodes.names) && !has(self.nodes.selector) && !has(self.nodes.sample)",fieldPath=".nodes",message="are chosen by the Trigger; set its spec.nodeSelector and spec.peers instead"
	Spec RunSpec `json:"spec,omitzero"`
}

// TriggerSource is one sign of trouble. Exactly one of its fields is set.
// +kubebuilder:validation:XValidation:rule="[has(self.nodeCondition), has(self.event), has(self.alert), has(self.usage)].exists_one(given, given)",message="must have exactly one of nodeCondition, event, alert and usage"
type TriggerSource struct {
	// nodeCondition fires while one of a Node's conditions has a status.
	NodeCondition *NodeConditionSource `json:"nodeCondition,omitempty"`
	// event fires on Events of a Node, or of the pods on it.
	Event *EventSource `json:"event,omitempty"`
	// alert fires on an alert that Alertmanager sends. The manager's endpoint for alerts must be on.
	Alert *AlertSource `json:"alert,omitempty"`
	// usage fires while a daemon uses too much. It needs the agent.
	Usage *UsageSource `json:"usage,omitempty"`
}

// Kind tells which field is set.
func (s *TriggerSource) Kind() SourceKind {
	switch {
	case s.Event != nil:
		return SourceEvent
	case s.Alert != nil:
		return SourceAlert
	case s.Usage != nil:
		return SourceUsage
	default:
		return SourceNodeCondition
	}
}

// NodeConditionSource fires while one of a Node's conditions has a status.
type NodeConditionSource struct {
	// type is the condition's, such as Ready, MemoryPressure or node-problem-detector's KernelDeadlock.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_./]*$`
	Type string `json:"type"`

	// status is the one that fires. Unset means the unhealthy one: anything but True for
	// Ready, and True for every other type.
	// +kubebuilder:validation:Enum="True";"False";"Unknown"
	Status metav1.ConditionStatus `json:"status,omitempty"`

	// for is how long the status must have lasted, up to 24h. Unset fires at once.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) <= duration('24h')",message="must be from 0s to 24h, with a unit, such as 10s"
	For metav1.Duration `json:"for,omitzero"`
}

// EventSource fires on Events of a Node, or of the pods on it.
type EventSource struct {
	// reasons are those of the Events that count, such as FailedCreatePodSandBox.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	Reasons []string `json:"reasons"`

	// count is how many of them one node must have, repeats included.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Count int32 `json:"count,omitempty"`

	// within is the time in which it must have them: from 1s to 1h.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) >= duration('1s') && duration(self) <= duration('1h')",message="must be from 1s to 1h, with a unit, such as 5m"
	Within metav1.Duration `json:"within,omitzero"`
}

// AlertSource fires on an alert that Alertmanager sends to the Trigger.
type AlertSource struct {
	// names are the values of the label alertname that count.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=128
	Names []string `json:"names"`

	// nodeLabel is the alert's label that holds the node's name or one of its addresses,
	// with or without a port. So it can be instance.
	// +kubebuilder:default=node
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	NodeLabel string `json:"nodeLabel,omitempty"`
}

// Kubernetes 1.30 prices each reading of an int-or-string as if it were 3 MB long, and refuses a CRD whose rule could cost too much.
// So the rules of cpu and memory read their value only once, even `type(self) == int` counts, and spec.when has at most 30 entries.

// UsageSource fires while a daemon uses too much. With both cpu and memory, either fires.
// +kubebuilder:validation:XValidation:rule="has(self.cpu) || has(self.memory)",message="must have cpu, memory or both"
type UsageSource struct {
	// target is the daemon.
	// +required
	Target Target `json:"target"`

	// cpu is the cores that it must use, such as "1" or 500m.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[0-9]{1,12}(\.[0-9]{1,9})?[numk]?$`
	// +kubebuilder:validation:XValidation:rule="type(self) in [int] ? self >= 1 && self <= 1000 : [quantity(self)].all(q, !q.isLessThan(quantity('1m')) && !q.isGreaterThan(quantity('1000')))",message="must be from 1m to 1000 cores, written like 500m or 2"
	CPU *resource.Quantity `json:"cpu,omitempty"`

	// memory is the resident memory that it must hold, such as 2Gi.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[0-9]{1,25}(\.[0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$`
	// +kubebuilder:validation:XValidation:rule="type(self) in [int] ? self >= 1048576 && self <= 1125899906842624 : [quantity(self)].all(q, !q.isLessThan(quantity('1Mi')) && !q.isGreaterThan(quantity('1Pi')))",message="must be from 1Mi to 1Pi, written like 500Mi or 2Gi"
	Memory *resource.Quantity `json:"memory,omitempty"`

	// for is how long that must have lasted, up to 15m. Unset fires at the first reading.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(h|ms?|s))+$') && duration(self) <= duration('15m')",message="must be from 0s to 15m, with a unit, such as 20s"
	For metav1.Duration `json:"for,omitzero"`
}

// TriggerStatus tells whether a Trigger works, and what it has done.
type TriggerStatus struct {
	// conditions hold Ready, which is False if one of the sources, or a Run, could not work now.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// lastFiredTime is when the Trigger last created a Run.
	LastFiredTime *metav1.Time `json:"lastFiredTime,omitempty"`
	// fired is how many Runs it has created.
	Fired int64 `json:"fired"`
	// suppressed is how often a node's trouble was held back by cooldown or maxRunsPerHour.
	// Trouble that lasts counts once.
	Suppressed int64 `json:"suppressed"`
	// lastSuppressedTime is when suppressed last rose.
	LastSuppressedTime *metav1.MicroTime `json:"lastSuppressedTime,omitempty"`
	// recentFirings are those that still count toward a cooldown or maxRunsPerHour, oldest
	// first. They outlive their Runs.
	// +listType=atomic
	RecentFirings []RecentFiring `json:"recentFirings,omitempty"`
}

// RecentFiring is a firing that still counts toward its Trigger's limits.
type RecentFiring struct {
	// run is the name of the Run that it created.
	Run string `json:"run,omitempty"`
	// node is the node that it fired for.
	Node string `json:"node,omitempty"`
	// source is NodeCondition, Event, Alert or Usage.
	Source SourceKind `json:"source,omitempty"`
	// time is when it fired, by the manager's clock.
	Time metav1.MicroTime `json:"time,omitzero"`
}

// UnmarshalJSON leaves out the fields that do not decode.
func (s *TriggerStatus) UnmarshalJSON(data []byte) error {
	type plain TriggerStatus
	return decodeReadable(data, (*plain)(s))
}

// NodeObservabilityTriggerList is a list of NodeObservabilityTrigger.
// +kubebuilder:object:root=true
type NodeObservabilityTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeObservabilityTrigger `json:"items"`
}
