package run

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// maxNote is the API server's limit on an Event's text.
const maxNote = 1024

// notice is an Event on a Run.
type notice struct {
	kind, reason, node, note string
}

// related names the node. Without it, the recorder would fold the Events of two
// nodes that failed for one reason into a single one.
func (n notice) related() runtime.Object {
	if n.node == "" {
		return nil
	}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.node}}
}

// eventsBetween returns what is new in a status: the start, each failure, the first
// warning of each kind, and the end.
func eventsBetween(before, after *v1alpha2.RunStatus) (notices []notice) {
	add := func(kind, reason, node, note string) {
		notices = append(notices, notice{kind, reason, node, excerpt.Of(note, maxNote)})
	}
	if before.StartTimestamp == nil && after.StartTimestamp != nil {
		add(corev1.EventTypeNormal, "Started", "", "Started on "+countNodes(after.Counts.Total)+".")
	}
	for _, p := range after.Failures {
		if p.Reason != v1alpha2.ReasonCancelled && !slices.Contains(before.Failures, p) {
			add(corev1.EventTypeWarning, string(p.Reason), p.Node, p.Message)
		}
	}
	told := slices.Clone(before.Warnings)
	for _, p := range after.Warnings {
		if !slices.ContainsFunc(told, func(old v1alpha2.Problem) bool { return old.Reason == p.Reason }) {
			add(corev1.EventTypeWarning, string(p.Reason), p.Node, p.Message)
			told = append(told, p)
		}
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha2.ConditionUploaded), meta.FindStatusCondition(after.Conditions, v1alpha2.ConditionUploaded)
	if before.FinishedTimestamp != nil && was != nil && is != nil && was.Status != is.Status && is.Status != metav1.ConditionUnknown {
		add(map[bool]string{true: corev1.EventTypeNormal, false: corev1.EventTypeWarning}[is.Status == metav1.ConditionTrue], is.Reason, "", is.Message)
	}
	if before.FinishedTimestamp == nil && after.FinishedTimestamp != nil {
		result, kind := meta.FindStatusCondition(after.Conditions, v1alpha2.ConditionSucceeded), corev1.EventTypeWarning
		if outcome := v1alpha2.Outcome(result.Reason); outcome == v1alpha2.OutcomeSucceeded || outcome == v1alpha2.OutcomeCancelled {
			kind = corev1.EventTypeNormal
		}
		add(kind, result.Reason, "", result.Message)
	}
	return notices
}
