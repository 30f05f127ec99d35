package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// listType is what kubectl calls a list that it prints.
var listType = metav1.TypeMeta{APIVersion: "v1", Kind: "List"}

// listSchedules takes only the query's namespace.
func listSchedules(ctx context.Context, p *plugin, q retrieve.Query) error {
	var list v1alpha2.NodeObservabilityScheduleList
	if err := p.cluster.List(ctx, &list, client.InNamespace(q.Namespace)); err != nil {
		return err
	}
	rows := [][]string{{"NAMESPACE", "NAME", "SCHEDULE", "ZONE", "STATUS", "LAST RESULT", "NEXT", "AGE"}}
	for i := range list.Items {
		s := &list.Items[i]
		presentable(s, scheduleKind)
		last, next := "-", "-"
		if result := s.Status.LastResult; result != nil {
			last = string(result.Outcome)
		}
		if slot := nextSlot(s); slot != nil {
			next = fromNow(slot.Time)
		}
		rows = append(rows, []string{
			s.Namespace, s.Name, s.Spec.Schedule, s.Spec.TimeZone, readiness(s, s.Status.Conditions, s.Spec.Suspend).Reason, last, next, age(s.CreationTimestamp.Time),
		})
	}
	if p.format != "" {
		return p.encode(v1alpha2.NodeObservabilityScheduleList{TypeMeta: listType, Items: list.Items})
	}
	printRows(p, rows, q, fmt.Sprintf("There is no Schedule%s. run --schedule creates one.", q))
	return nil
}

// listTriggers takes only the query's namespace.
func listTriggers(ctx context.Context, p *plugin, q retrieve.Query) error {
	var list v1alpha2.NodeObservabilityTriggerList
	if err := p.cluster.List(ctx, &list, client.InNamespace(q.Namespace)); err != nil {
		return err
	}
	rows := [][]string{{"NAMESPACE", "NAME", "STATUS", "FIRED", "SUPPRESSED", "LAST FIRED", "AGE"}}
	for i := range list.Items {
		t := &list.Items[i]
		presentable(t, triggerKind)
		last := "-"
		if at := t.Status.LastFiredTime; at != nil {
			last = age(at.Time) + " ago"
		}
		rows = append(rows, []string{
			t.Namespace, t.Name, readiness(t, t.Status.Conditions, t.Spec.Suspend).Reason,
			strconv.FormatInt(t.Status.Fired, 10), strconv.FormatInt(t.Status.Suppressed, 10), last, age(t.CreationTimestamp.Time),
		})
	}
	if p.format != "" {
		return p.encode(v1alpha2.NodeObservabilityTriggerList{TypeMeta: listType, Items: list.Items})
	}
	printRows(p, rows, q, fmt.Sprintf("There is no Trigger%s. watch creates one.", q))
	return nil
}

// readiness returns the Ready condition of a Schedule or Trigger. It never passes off one
// that the manager wrote for an earlier spec.
func readiness(maker metav1.Object, conditions []metav1.Condition, suspended bool) metav1.Condition {
	ready := cmp.Or(meta.FindStatusCondition(conditions, v1alpha2.ConditionReady), &metav1.Condition{})
	switch current := ready.ObservedGeneration == maker.GetGeneration(); {
	case maker.GetDeletionTimestamp() != nil:
		return metav1.Condition{Reason: "Deleting", Message: "No Run is created."}
	case suspended && (!current || ready.Status == metav1.ConditionTrue):
		return metav1.Condition{Reason: string(v1alpha2.ReasonSuspended), Message: "No Run is created."}
	case !current:
		return metav1.Condition{Reason: "Pending", Message: "No manager has looked at this spec yet. If that lasts, see why: kubectl nodeobs doctor"}
	}
	return *ready
}

// nextSlot is nil while a Schedule creates no Runs.
func nextSlot(s *v1alpha2.NodeObservabilitySchedule) *metav1.Time {
	if s.Spec.Suspend {
		return nil
	}
	return s.Status.NextScheduleTime
}

// fromNow is like "in 3h". A slot is overdue if no manager has come to it.
func fromNow(slot time.Time) string {
	if wait := time.Until(slot); wait >= 0 {
		return "in " + duration.HumanDuration(wait)
	}
	return age(slot) + " overdue"
}
