package v1alpha2

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition types.
const (
	// ConditionReady is True on a Run that has started, and on a NodeObservability that Runs can use.
	ConditionReady = "Ready"
	// ConditionFinished is True once a Run or Task has ended, whatever the outcome.
	ConditionFinished = "Finished"
	// ConditionSucceeded has an Outcome as its reason.
	ConditionSucceeded = "Succeeded"
	// ConditionUploaded is True on a Run or Task whose files are all known to be in the
	// bucket. It is Unknown while an upload is under way, and absent without a bucket.
	ConditionUploaded = "Uploaded"
	// ConditionStorageReady is True on a NodeObservability whose storage works.
	ConditionStorageReady = "StorageReady"
)

// Outcome is how far a Run or Task is, or how it ended.
type Outcome string

// The outcomes. The last four are final.
const (
	OutcomePending   Outcome = "Pending"
	OutcomeRunning   Outcome = "Running"
	OutcomeSucceeded Outcome = "Succeeded"
	OutcomePartial   Outcome = "Partial"
	OutcomeFailed    Outcome = "Failed"
	OutcomeCancelled Outcome = "Cancelled"
)

// Final reports whether the outcome can no longer change.
func (o Outcome) Final() bool { return o != OutcomePending && o != OutcomeRunning }

// ExitCode is how a command tells the outcome: 0 when complete, 2 when partial, and 1 otherwise.
func (o Outcome) ExitCode() int {
	switch o {
	case OutcomeSucceeded:
		return 0
	case OutcomePartial:
		return 2
	default:
		return 1
	}
}

func outcomeOf(conditions []metav1.Condition) Outcome {
	if c := meta.FindStatusCondition(conditions, ConditionSucceeded); c != nil {
		return Outcome(c.Reason)
	}
	return OutcomePending
}

// Problem is something that fell short, and what to do about it.
type Problem struct {
	// node is the node that it happened on. It is empty where the whole Run failed.
	Node string `json:"node,omitempty"`
	// reason is the kind of problem. More reasons may be added.
	Reason Reason `json:"reason,omitempty"`
	// message names the cause and the next step.
	Message string `json:"message,omitempty"`
	// daemon is kubelet, containerd or crio, if a runner had the problem with one of them.
	Daemon string `json:"daemon,omitempty"`
	// detail is the error that a runner met, which message quotes. Only Tasks have it.
	Detail string `json:"detail,omitempty"`
}

// Reason is the machine-readable cause of a condition or a Problem. The set is open.
type Reason string

// Problemf returns a Problem with this reason and a formatted message.
func (r Reason) Problemf(format string, args ...any) Problem {
	return Problem{Reason: r, Message: fmt.Sprintf(format, args...)}
}

// Reasons of the Ready, Finished and Uploaded conditions.
const (
	ReasonReady       Reason = "Ready"
	ReasonProgressing Reason = "Progressing"
	ReasonFinished    Reason = "Finished"
	ReasonInvalid     Reason = "Invalid"
	ReasonUploaded    Reason = "Uploaded"
	// ReasonUploadUnconfirmed is why Uploaded is False where a pod was given up that may have run unreported.
	ReasonUploadUnconfirmed Reason = "UploadUnconfirmed"
	// ReasonNoFiles is why Uploaded is False on a Task whose runner left no file, and on a Run of which no node did.
	ReasonNoFiles Reason = "NoFiles"
	// ReasonExpired is why Uploaded is False on a Run that the bucket's maxAge has removed.
	ReasonExpired Reason = "Expired"
)

// Reasons why a Run could not start.
const (
	ReasonInvalidSpec         Reason = "InvalidSpec"
	ReasonNoMatchingNodes     Reason = "NoMatchingNodes"
	ReasonConfigNotFound      Reason = "ConfigNotFound"
	ReasonNamespaceNotAllowed Reason = "NamespaceNotAllowed"
)

// Reasons why a node's runner did not start, or did not answer.
const (
	ReasonNodeNotFound     Reason = "NodeNotFound"
	ReasonUnsupportedNode  Reason = "UnsupportedNode"
	ReasonNodeNotReady     Reason = "NodeNotReady"
	ReasonNodeGone         Reason = "NodeGone"
	ReasonNodeBusy         Reason = "NodeBusy"
	ReasonAdmissionDenied  Reason = "AdmissionDenied"
	ReasonImagePullFailed  Reason = "ImagePullFailed"
	ReasonPodRejected      Reason = "PodRejected"
	ReasonPodNotStarted    Reason = "PodNotStarted"
	ReasonJobDeleted       Reason = "JobDeleted"
	ReasonRunnerDied       Reason = "RunnerDied"
	ReasonRunnerOutdated   Reason = "RunnerOutdated"
	ReasonAgentUnavailable Reason = "AgentUnavailable"
	ReasonCancelled        Reason = "Cancelled"
)

// Reasons that a runner reports.
const (
	ReasonProfilingDisabled  Reason = "ProfilingDisabled"
	ReasonProfilerBusy       Reason = "ProfilerBusy"
	ReasonUnauthorized       Reason = "Unauthorized"
	ReasonTargetUnreachable  Reason = "TargetUnreachable"
	ReasonTargetTimeout      Reason = "TargetTimeout"
	ReasonTargetRestarted    Reason = "TargetRestarted"
	ReasonInvalidProfile     Reason = "InvalidProfile"
	ReasonScriptNotFound     Reason = "ScriptNotFound"
	ReasonScriptFailed       Reason = "ScriptFailed"
	ReasonPrivateRoot        Reason = "PrivateRoot"
	ReasonEvidenceIncomplete Reason = "EvidenceIncomplete"
	ReasonDiskFull           Reason = "DiskFull"
	ReasonWriteFailed        Reason = "WriteFailed"
	ReasonUploadFailed       Reason = "UploadFailed"

	ReasonSamplingUnavailable Reason = "SamplingUnavailable"
	ReasonSamplingIncomplete  Reason = "SamplingIncomplete"
)

// ProblemReasons returns the reasons that this version gives a Run's or a Task's Problem.
func ProblemReasons() []Reason {
	return []Reason{
		ReasonInvalidSpec, ReasonNoMatchingNodes, ReasonConfigNotFound, ReasonNamespaceNotAllowed,

		ReasonNodeNotFound, ReasonUnsupportedNode, ReasonNodeNotReady, ReasonNodeGone, ReasonNodeBusy, ReasonAdmissionDenied,
		ReasonImagePullFailed, ReasonPodRejected, ReasonPodNotStarted, ReasonJobDeleted, ReasonRunnerDied, ReasonAgentUnavailable,
		ReasonRunnerOutdated, ReasonCancelled,

		ReasonProfilingDisabled, ReasonProfilerBusy, ReasonUnauthorized, ReasonTargetUnreachable, ReasonTargetTimeout,
		ReasonTargetRestarted, ReasonInvalidProfile, ReasonScriptNotFound, ReasonScriptFailed, ReasonEvidenceIncomplete,
		ReasonPrivateRoot, ReasonDiskFull, ReasonWriteFailed, ReasonUploadFailed, ReasonSamplingUnavailable, ReasonSamplingIncomplete,
	}
}
