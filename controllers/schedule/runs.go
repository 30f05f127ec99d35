package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func runName(schedule *v1alpha2.NodeObservabilitySchedule, slot time.Time) string {
	return fmt.Sprintf("%s-%d", schedule.Name, slot.Unix()/60)
}

func runFor(schedule *v1alpha2.NodeObservabilitySchedule, slot time.Time) *v1alpha2.NodeObservabilityRun {
	run := schedule.NewRun(runName(schedule, slot))
	metav1.SetMetaDataAnnotation(&run.ObjectMeta, v1alpha2.AnnotationSlot, format(slot))
	// No blockOwnerDeletion: where owner references are policed, it takes the right to
	// update the Schedule's finalizers.
	run.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilitySchedule",
		Name: schedule.Name, UID: schedule.UID, Controller: new(true),
	}}
	return run
}

func active(run *v1alpha2.NodeObservabilityRun) bool {
	return !run.Finished() && run.DeletionTimestamp == nil
}

// noteRuns records the Runs' slots and results. The times only move forward, so
// they outlive the Runs that they came from.
func noteRuns(status *v1alpha2.ScheduleStatus, runs []*v1alpha2.NodeObservabilityRun, now time.Time) {
	status.Active = nil
	for _, run := range runs {
		// A slot in the future would hold back all those before it.
		if slot := run.Slot(); slot.After(timeOf(status.LastScheduleTime)) && !slot.After(now) {
			status.LastScheduleTime = stamp(slot)
		}
		if active(run) {
			status.Active = append(status.Active, v1alpha2.ActiveRun{Name: run.Name})
		}
		if !run.Finished() {
			continue
		}
		finished := *run.Status.FinishedTimestamp
		if last := status.LastResult; last == nil || cmp.Or(finished.Compare(last.FinishedTimestamp.Time), cmp.Compare(run.Name, last.Run)) >= 0 {
			status.LastResult = &v1alpha2.RunResult{Run: run.Name, Outcome: run.Outcome(), FinishedTimestamp: finished}
		}
		if run.Outcome() == v1alpha2.OutcomeSucceeded && finished.After(timeOf(status.LastSuccessfulTime)) {
			status.LastSuccessfulTime = &finished
		}
	}
}

// replaced returns the active Runs that a Run not yet recorded takes over from. As they
// are cancelled between its creation and its record, a refused Run costs them nothing,
// and a crash does not spare them.
func replaced(seen *observation) (runs []*v1alpha2.NodeObservabilityRun) {
	if seen.schedule.Spec.ConcurrencyPolicy != v1alpha2.ConcurrencyReplace || len(seen.runs) == 0 {
		return nil
	}
	last := len(seen.runs) - 1
	if slot := seen.runs[last].Slot(); !slot.After(timeOf(seen.schedule.Status.LastScheduleTime)) || slot.After(seen.now) {
		return nil
	}
	for _, run := range seen.runs[:last] {
		if active(run) && !run.Spec.Cancel {
			runs = append(runs, run)
		}
	}
	return runs
}

// surplus returns the finished Runs beyond the history limits, but for those that the
// status does not hold or whose files are on their way to the bucket.
func surplus(schedule *v1alpha2.NodeObservabilitySchedule, runs []*v1alpha2.NodeObservabilityRun) (trim []*v1alpha2.NodeObservabilityRun) {
	var successes, failures int32
	for _, run := range slices.Backward(runs) {
		if !run.Finished() || run.DeletionTimestamp != nil {
			continue
		}
		count, limit := &failures, schedule.Spec.FailedRunsHistoryLimit
		if run.Outcome() == v1alpha2.OutcomeSucceeded {
			count, limit = &successes, schedule.Spec.SuccessfulRunsHistoryLimit
		}
		*count++
		uploading := meta.IsStatusConditionPresentAndEqual(run.Status.Conditions, v1alpha2.ConditionUploaded, metav1.ConditionUnknown)
		if limit != nil && *count > *limit && schedule.Recorded(run) && !uploading {
			trim = append(trim, run)
		}
	}
	return trim
}
