package run

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// maxNote is the API server's limit on an Event's text.
const maxNote = 1024

// notice is an Event on a Run.
type notice struct {
	kind, reason, node, note string
	// field is the part of the status that holds a failure or a warning. The recorder folds Events
	// that differ only in their notes into one, so without it a node's second problem of one reason would be lost.
	field string
}

func (n notice) record(recorder events.EventRecorder, run *v1alpha2.NodeObservabilityRun) {
	regarding := &corev1.ObjectReference{
		APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilityRun",
		Namespace: run.Namespace, Name: run.Name, UID: run.UID, ResourceVersion: run.ResourceVersion, FieldPath: n.field,
	}
	recorder.Eventf(regarding, n.related(), n.kind, n.reason, "Collect", "%s", n.note)
}

func (n notice) related() runtime.Object {
	if n.node == "" {
		return nil
	}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.node}}
}

// eventsBetween returns what is new in a status: the start, each failure, the first
// warning of each kind, and the end.
func eventsBetween(before, after *v1alpha2.RunStatus) (notices []notice) {
	add := func(kind, reason, note string) {
		notices = append(notices, notice{kind: kind, reason: reason, note: excerpt.Of(note, maxNote)})
	}
	addProblem := func(p v1alpha2.Problem, field string) {
		notices = append(notices, notice{corev1.EventTypeWarning, string(p.Reason), p.Node, excerpt.Of(p.Message, maxNote), field})
	}
	if before.StartTimestamp == nil && after.StartTimestamp != nil {
		add(corev1.EventTypeNormal, "Started", "Started on "+countNodes(after.Counts.Total)+".")
	}
	for i, p := range after.Failures {
		if p.Reason != v1alpha2.ReasonCancelled && !slices.Contains(before.Failures, p) {
			addProblem(p, fmt.Sprintf("status.failures[%d]", i))
		}
	}
	told := slices.Clone(before.Warnings)
	for i, p := range after.Warnings {
		if !slices.ContainsFunc(told, func(old v1alpha2.Problem) bool { return old.Reason == p.Reason }) {
			addProblem(p, fmt.Sprintf("status.warnings[%d]", i))
			told = append(told, p)
		}
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha2.ConditionUploaded), meta.FindStatusCondition(after.Conditions, v1alpha2.ConditionUploaded)
	if before.FinishedTimestamp != nil && was != nil && is != nil && was.Status != is.Status && is.Status != metav1.ConditionUnknown {
		add(map[bool]string{true: corev1.EventTypeNormal, false: corev1.EventTypeWarning}[is.Status == metav1.ConditionTrue], is.Reason, is.Message)
	}
	if before.FinishedTimestamp == nil && after.FinishedTimestamp != nil {
		result, kind := meta.FindStatusCondition(after.Conditions, v1alpha2.ConditionSucceeded), corev1.EventTypeWarning
		if outcome := v1alpha2.Outcome(result.Reason); outcome == v1alpha2.OutcomeSucceeded || outcome == v1alpha2.OutcomeCancelled {
			kind = corev1.EventTypeNormal
		}
		add(kind, result.Reason, result.Message)
	}
	return notices
}
