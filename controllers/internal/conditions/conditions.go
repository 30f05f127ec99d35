// Package conditions writes status conditions the same way for every kind.
package conditions

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Writer sets conditions in one object's list.
type Writer struct {
	list       *[]metav1.Condition
	generation int64
	now        time.Time
}

// For returns a Writer that stamps conditions with a generation and a time.
func For(list *[]metav1.Condition, generation int64, now time.Time) Writer {
	return Writer{list: list, generation: generation, now: now}
}

// Set sets a condition to True or False.
func (w Writer) Set(kind string, holds bool, reason v1alpha2.Reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	w.set(kind, status, string(reason), message)
}

// SetUnknown sets a condition that is yet to be decided.
func (w Writer) SetUnknown(kind string, reason v1alpha2.Reason, message string) {
	w.set(kind, metav1.ConditionUnknown, string(reason), message)
}

// SetOutcome sets Finished and Succeeded.
func (w Writer) SetOutcome(outcome v1alpha2.Outcome, message string) {
	if !outcome.Final() {
		w.Set(v1alpha2.ConditionFinished, false, v1alpha2.ReasonProgressing, "")
		w.SetUnknown(v1alpha2.ConditionSucceeded, v1alpha2.Reason(outcome), message)
		return
	}
	w.Set(v1alpha2.ConditionFinished, true, v1alpha2.ReasonFinished, "")
	w.Set(v1alpha2.ConditionSucceeded, outcome == v1alpha2.OutcomeSucceeded, v1alpha2.Reason(outcome), message)
}

// SetUploaded says that a Task's files are in the bucket.
func (w Writer) SetUploaded() {
	w.Set(v1alpha2.ConditionUploaded, true, v1alpha2.ReasonUploaded, "The files are in the bucket.")
}

// Observe marks every condition as current; kubectl wait ignores one that is not.
func (w Writer) Observe() {
	for i := range *w.list {
		(*w.list)[i].ObservedGeneration = w.generation
	}
}

func (w Writer) set(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(w.list, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message,
		ObservedGeneration: w.generation, LastTransitionTime: metav1.NewTime(w.now),
	})
}

// AwaitedUpload returns a Task's Uploaded condition if it may have files that are not in the bucket, or else nil.
func AwaitedUpload(t *v1alpha2.NodeObservabilityTask) *metav1.Condition {
	c := meta.FindStatusCondition(t.Status.Conditions, v1alpha2.ConditionUploaded)
	if c == nil || c.Status != metav1.ConditionFalse || c.Reason == string(v1alpha2.ReasonNoFiles) {
		return nil
	}
	return c
}
