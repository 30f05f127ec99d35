package v1alpha2

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationSlot holds, in RFC 3339, the time that a Schedule created a Run for.
const AnnotationSlot = Group + "/slot"

// Reasons of a Schedule's Ready condition, besides those why a Run could not start.
const (
	ReasonSuspended       Reason = "Suspended"
	ReasonInvalidSchedule Reason = "InvalidSchedule"
	ReasonUnknownTimeZone Reason = "UnknownTimeZone"
)

// NodeObservabilitySchedule creates a Run at each time, or slot, of a cron schedule.
// Deleting a Schedule deletes its Runs and keeps their files.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=nobs,categories=nodeobs
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.spec.timeZone`
// +kubebuilder:printcolumn:name="Suspended",type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Last Result",type=string,JSONPath=`.status.lastResult.outcome`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.nextScheduleTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Last Run",type=string,priority=1,JSONPath=`.status.lastResult.run`
// +kubebuilder:printcolumn:name="Last Missed",type=string,priority=1,JSONPath=`.status.lastMissedTime`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 52",message="metadata.name must be at most 52 characters, as its Runs add their slot to it"
type NodeObservabilitySchedule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec says when to create Runs, and what they collect. All of it can change.
	// +required
	Spec ScheduleSpec `json:"spec"`
	// status tells what ran last and what runs next.
	Status ScheduleStatus `json:"status,omitzero"`
}

// NewRun returns a Run made from the template. It has the Schedule's label but no
// owner, so as it stands it counts toward neither concurrency nor history. With a kept
// sample, it names those nodes.
func (s *NodeObservabilitySchedule) NewRun(name string) *NodeObservabilityRun {
	template := s.Spec.RunTemplate.DeepCopy()
	labels := map[string]string{}
	maps.Copy(labels, template.Metadata.Labels)
	labels[LabelSchedule] = s.Name
	if nodes := &template.Spec.Nodes; s.Spec.KeepSample && len(s.Status.SampledNodes) > 0 {
		nodes.Names, nodes.Sample = slices.Clone(s.Status.SampledNodes), 0
	}
	return &NodeObservabilityRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: labels, Annotations: template.Metadata.Annotations},
		Spec:       template.Spec,
	}
}

// Recorded reports whether the status holds the slot and the result of one of the
// Schedule's Runs. Until then the Run is the only proof that its slot was served,
// and removing it could make the slot run again.
func (s *NodeObservabilitySchedule) Recorded(run *NodeObservabilityRun) bool {
	if slices.Contains(s.Status.Active, ActiveRun{Name: run.Name}) {
		return false
	}
	slot, last := run.Slot(), s.Status.LastScheduleTime
	return slot.IsZero() || last != nil && !last.Time.Before(slot)
}

// Slot returns the time that a Schedule created the Run for, or the zero time.
func (r *NodeObservabilityRun) Slot() time.Time {
	slot, err := time.Parse(time.RFC3339, r.Annotations[AnnotationSlot])
	if err != nil {
		return time.Time{}
	}
	return slot.Truncate(time.Second)
}

// MaxKeptSample is the largest sample that a Schedule can keep, as a Run names no more nodes.
const MaxKeptSample = 1000

// ScheduleSpec says when to create Runs, and what they collect.
// +kubebuilder:validation:XValidation:rule="!has(self.keepSample) || !self.keepSample || self.?runTemplate.?spec.?nodes.?sample.hasValue() && self.runTemplate.spec.nodes.sample <= 1000",fieldPath=".keepSample",message="needs a runTemplate.spec.nodes.sample from 1 to 1000"
type ScheduleSpec struct {
	// schedule is five cron fields (minute, hour, day of month, month, weekday), a
	// descriptor such as @hourly, or @every with a minute or more, which counts from
	// the Schedule's creation.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="!self.matches('(?i)TZ *=')",message="cannot hold TZ= or CRON_TZ=; put the zone in spec.timeZone"
	Schedule string `json:"schedule"`

	// timeZone is the IANA name of the zone that schedule is read in, such as Europe/Berlin.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// suspend stops new Runs and lets active ones finish. On resuming, the latest slot
	// that passed starts at once, unless startingDeadlineSeconds forbids it.
	// +kubebuilder:default=false
	Suspend bool `json:"suspend,omitempty"`

	// concurrencyPolicy is what a slot does while an earlier Run is active: wait for it
	// (Forbid), cancel it (Replace) or start beside it (Allow).
	// +kubebuilder:default=Forbid
	ConcurrencyPolicy ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`

	// startingDeadlineSeconds is how late a slot may start before it counts as missed.
	// Unset means until the next slot.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	StartingDeadlineSeconds *int64 `json:"startingDeadlineSeconds,omitempty"`

	// successfulRunsHistoryLimit is how many Succeeded Runs to keep. The files of the others stay.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	SuccessfulRunsHistoryLimit *int32 `json:"successfulRunsHistoryLimit,omitempty"`

	// failedRunsHistoryLimit is how many Failed, Partial or Cancelled Runs to keep. The
	// files of the others stay.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	FailedRunsHistoryLimit *int32 `json:"failedRunsHistoryLimit,omitempty"`

	// keepSample draws runTemplate.spec.nodes.sample once, and gives every Run the same nodes,
	// so that a report can tell what grows on each. Only a node that is deleted or no longer
	// matches is replaced. status.sampledNodes lists them. The sample may be at most 1000.
	KeepSample bool `json:"keepSample,omitempty"`

	// runTemplate is what each Run is made from. A change applies to later Runs.
	// +kubebuilder:default={}
	RunTemplate RunTemplate `json:"runTemplate,omitzero"`
}

// ConcurrencyPolicy is what a slot does while an earlier Run is active.
// +kubebuilder:validation:Enum=Forbid;Replace;Allow
type ConcurrencyPolicy string

const (
	// ConcurrencyForbid starts the slot late, once no Run is active.
	ConcurrencyForbid ConcurrencyPolicy = "Forbid"
	// ConcurrencyReplace cancels the active Runs, which keep what they have.
	ConcurrencyReplace ConcurrencyPolicy = "Replace"
	// ConcurrencyAllow starts the slot regardless.
	ConcurrencyAllow ConcurrencyPolicy = "Allow"
)

// RunTemplate is what a Schedule's Runs are made from.
type RunTemplate struct {
	// metadata is copied to each Run.
	Metadata RunMetadata `json:"metadata,omitzero"`
	// spec is each Run's spec. With nodes.sample, each Run draws afresh, unless keepSample is set.
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="!has(self.cancel) || !self.cancel",fieldPath=".cancel",message="would cancel every Run; set the Schedule's spec.suspend instead"
	Spec RunSpec `json:"spec,omitzero"`
}

// RunMetadata is the part of a Run's metadata that a template may set.
type RunMetadata struct {
	// labels are put on each Run, beside the one that names the Schedule or Trigger.
	// +kubebuilder:validation:MaxProperties=64
	Labels map[string]string `json:"labels,omitempty"`
	// annotations are put on each Run, beside those that tell when and why it was created.
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ScheduleStatus tells what ran last and what runs next.
type ScheduleStatus struct {
	// conditions hold Ready, which is False if a Run could not start now.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// active are the Runs that have not finished, oldest first.
	// +listType=atomic
	Active []ActiveRun `json:"active,omitempty"`
	// lastScheduleTime is the latest slot that got a Run.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	// lastSuccessfulTime is when a Run last ended as Succeeded.
	LastSuccessfulTime *metav1.Time `json:"lastSuccessfulTime,omitempty"`
	// lastMissedTime is the latest slot that got no Run and never will.
	LastMissedTime *metav1.Time `json:"lastMissedTime,omitempty"`
	// nextScheduleTime is the next slot. It is unset while no Runs are created.
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`
	// lastResult is how the Run that finished last ended. It outlives that Run.
	LastResult *RunResult `json:"lastResult,omitempty"`
	// sampledNodes are the nodes that the next Run takes, with spec.keepSample.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=253
	SampledNodes []string `json:"sampledNodes,omitempty"`
	// observedSchedule is the schedule and zone that the times here follow.
	ObservedSchedule string `json:"observedSchedule,omitempty"`
	// lastEditTime is when a change of the schedule or zone took effect. No slot up to
	// then is caught up on.
	LastEditTime *metav1.Time `json:"lastEditTime,omitempty"`
}

// ActiveRun is a Run, in its Schedule's namespace, that has not finished.
type ActiveRun struct {
	// name is the Run's name.
	Name string `json:"name,omitempty"`
}

// RunResult is how a Run ended.
type RunResult struct {
	// run is the Run's name.
	Run string `json:"run,omitempty"`
	// outcome is Succeeded, Partial, Failed or Cancelled.
	Outcome Outcome `json:"outcome,omitempty"`
	// finishedTimestamp is when the Run ended.
	FinishedTimestamp metav1.Time `json:"finishedTimestamp,omitzero"`
}

// UnmarshalJSON leaves out the fields that do not decode.
func (s *ScheduleStatus) UnmarshalJSON(data []byte) error {
	type plain ScheduleStatus
	return decodeReadable(data, (*plain)(s))
}

// NodeObservabilityScheduleList is a list of NodeObservabilitySchedule.
// +kubebuilder:object:root=true
type NodeObservabilityScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodeObservabilitySchedule `json:"items"`
}
