package schedule

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

const (
	eventAction = "Schedule"
	// maxNote is the API server's limit on an Event's text.
	maxNote = 1024
)

// notice is an Event on a Schedule.
type notice struct{ kind, reason, note string }

// eventsOf returns what is new in a decision's status: a change of the sample, a miss, a Run, a bad result or a problem.
func eventsOf(schedule *v1alpha2.NodeObservabilitySchedule, next *decision) (notices []notice) {
	add := func(kind, reason, format string, args ...any) {
		notices = append(notices, notice{kind, reason, excerpt.Of(fmt.Sprintf(format, args...), maxNote)})
	}
	before, after := &schedule.Status, &next.status
	if kept, now := sets.New(before.SampledNodes...), sets.New(after.SampledNodes...); now.Len() > 0 && !now.Equal(kept) {
		add(corev1.EventTypeNormal, "SampleChanged", "The kept sample changed. Added: %s. Removed: %s.",
			words.SomeOf(sets.List(now.Difference(kept))), words.SomeOf(sets.List(kept.Difference(now))))
	}
	if !after.LastMissedTime.Equal(before.LastMissedTime) {
		add(corev1.EventTypeWarning, "Missed", "The slot %s got no Run: %s", format(after.LastMissedTime.Time), next.whyMissed)
	}
	if !after.LastScheduleTime.Equal(before.LastScheduleTime) {
		slot := after.LastScheduleTime.Time
		add(corev1.EventTypeNormal, "Created", "Created the Run %s for the slot %s.", runName(schedule, slot), format(slot))
	}
	if result := after.LastResult; result != nil && (before.LastResult == nil || before.LastResult.Run != result.Run) &&
		(result.Outcome == v1alpha2.OutcomeFailed || result.Outcome == v1alpha2.OutcomePartial) {
		add(corev1.EventTypeWarning, "Run"+string(result.Outcome), "The Run %s ended as %s. Its status.failures say why.", result.Run, result.Outcome)
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha2.ConditionReady), meta.FindStatusCondition(after.Conditions, v1alpha2.ConditionReady)
	if is.Status == metav1.ConditionFalse && (was == nil || was.Message != is.Message) {
		add(corev1.EventTypeWarning, is.Reason, "%s", is.Message)
	}
	return notices
}
