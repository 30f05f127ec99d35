package schedule

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
)

func runName(schedule *v1alpha2.NodeObservabilitySchedule, slot time.Time) string {
	return fmt.Sprintf("%s-%d", schedule.Name, slot.Unix()/60)
}

// runFor takes the kept sample apart from the Schedule, whose status may not have it yet.
func runFor(schedule *v1alpha2.NodeObservabilitySchedule, slot time.Time, sample []string) *v1alpha2.NodeObservabilityRun {
	current := *schedule
	current.Status.SampledNodes = sample
	run := current.NewRun(runName(schedule, slot))
	metav1.SetMetaDataAnnotation(&run.ObjectMeta, v1alpha2.AnnotationSlot, format(slot))
	childruns.SetOwner(run, schedule, "NodeObservabilitySchedule")
	return run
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
		if childruns.Active(run) {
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
		if childruns.Active(run) && !run.Spec.Cancel {
			runs = append(runs, run)
		}
	}
	return runs
}

// surplus returns the Runs that a Schedule's history limits no longer keep.
func surplus(schedule *v1alpha2.NodeObservabilitySchedule, runs []*v1alpha2.NodeObservabilityRun) []*v1alpha2.NodeObservabilityRun {
	spec := &schedule.Spec
	return childruns.History{Successful: spec.SuccessfulRunsHistoryLimit, Failed: spec.FailedRunsHistoryLimit, Recorded: schedule.Recorded}.Surplus(runs)
}
