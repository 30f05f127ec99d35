package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/internal/cron"
)

const (
	// maxSleep bounds a wait, as timers do not follow a wall clock that is set.
	maxSleep = time.Minute
	// retryRefused is how soon a Run that the API server refused is tried again.
	retryRefused = 10 * time.Second
)

// decision is what to do about a Schedule, in the order of its fields.
type decision struct {
	// start is the slot to create a Run for. If it is set, do that and decide again.
	start   time.Time
	cancel  []*v1alpha2.NodeObservabilityRun
	status  v1alpha2.ScheduleStatus
	trim    []*v1alpha2.NodeObservabilityRun
	recheck time.Time

	// whyMissed explains a new status.lastMissedTime.
	whyMissed string
}

func (d *decision) changes(schedule *v1alpha2.NodeObservabilitySchedule) bool {
	return !d.start.IsZero() || len(d.cancel)+len(d.trim) > 0 || !equality.Semantic.DeepEqual(d.status, schedule.Status)
}

func decide(seen *observation) decision {
	schedule := seen.schedule
	d := decision{status: *schedule.Status.DeepCopy()}
	if schedule.DeletionTimestamp != nil {
		return d
	}
	noteRuns(&d.status, seen.runs, seen.now)
	noteEdit(&d.status, &schedule.Spec, seen.now)
	d.status.NextScheduleTime = nil
	d.status.SampledNodes = plan.KeptSample(schedule, &seen.config.NodeObservabilitySpec, seen.nodes)

	slots, problem := check(seen)
	reason, message := v1alpha2.ReasonReady, "A Run is created at each slot."
	switch {
	case slots == nil:
	case schedule.Spec.Suspend:
		reason, message = v1alpha2.ReasonSuspended, "No Run is created until spec.suspend is false."
	default:
		d.findSkippedSlots(seen, slots)
		if waiting := d.pickDueSlot(seen, slots); !waiting.IsZero() {
			message = fmt.Sprintf("The slot %s waits for the Run %s to finish.", format(waiting), d.status.Active[0].Name)
		}
	}
	if seen.refusal != nil {
		problem = refused(seen.refusal)
	}
	if problem != nil {
		reason, message = problem.Reason, problem.Message
	}
	conditions.For(&d.status.Conditions, schedule.Generation, seen.now).Set(v1alpha2.ConditionReady, problem == nil, reason, message)

	d.cancel = replaced(seen)
	d.trim = surplus(&v1alpha2.NodeObservabilitySchedule{Spec: schedule.Spec, Status: d.status}, seen.runs)
	return d
}

// pickDueSlot settles the slots that have come: the latest may start, and those before it
// are missed. It returns the latest if that waits for an active Run.
func (d *decision) pickDueSlot(seen *observation, slots *cron.Schedule) (waiting time.Time) {
	spec, now := &seen.schedule.Spec, seen.now
	settled := settledUntil(&d.status, seen.schedule.CreationTimestamp)

	d.recheck = now.Add(maxSleep)
	if next := slots.Next(later(now, settled)); !next.IsZero() {
		d.status.NextScheduleTime = stamp(next)
		d.recheckBy(next)
	}
	due := slots.Latest(settled, now)
	if due.IsZero() {
		return time.Time{}
	}
	d.recordMissedBetween(slots, settled, due)

	if seconds := spec.StartingDeadlineSeconds; seconds != nil {
		deadline := due.Add(time.Duration(*seconds) * time.Second)
		if !now.Before(deadline) {
			d.miss(due, fmt.Sprintf("it could not start within %d s. Raise spec.startingDeadlineSeconds to let a slot start later.", *seconds))
			return time.Time{}
		}
		d.recheckBy(deadline)
	}
	switch {
	case seen.nameTaken:
		d.miss(due, fmt.Sprintf("another Run has the name %s. Give other Runs other names.", runName(seen.schedule, due)))
	case seen.refusal != nil:
		d.recheckBy(now.Add(retryRefused))
	case spec.ConcurrencyPolicy == v1alpha2.ConcurrencyForbid && len(d.status.Active) > 0:
		return due
	default:
		d.start = due
	}
	return time.Time{}
}

// findSkippedSlots finds the slots that were passed over for a Run that is not yet recorded.
func (d *decision) findSkippedSlots(seen *observation, slots *cron.Schedule) {
	recorded := later(settledUntil(&seen.schedule.Status, seen.schedule.CreationTimestamp), timeOf(d.status.LastEditTime))
	for _, run := range seen.runs {
		if slot := run.Slot(); slot.After(recorded) && !slot.After(seen.now) {
			d.recordMissedBetween(slots, recorded, slot)
			recorded = slot
		}
	}
}

// recordMissedBetween records as missed the slots that lie strictly between two times.
func (d *decision) recordMissedBetween(slots *cron.Schedule, after, before time.Time) {
	if slot := slots.Latest(after, before.Add(-time.Second)); !slot.IsZero() {
		d.miss(slot, "a later slot came before it could start. The manager was down, the Schedule was suspended or not Ready, "+
			"or an earlier Run was still active. If Runs outlast their interval, shorten them or space the slots out.")
	}
}

func (d *decision) miss(slot time.Time, why string) {
	d.status.LastMissedTime, d.whyMissed = stamp(slot), why
}

func (d *decision) recheckBy(t time.Time) {
	if t.Before(d.recheck) {
		d.recheck = t
	}
}

// settledUntil returns the time up to which no slot may start any more.
func settledUntil(status *v1alpha2.ScheduleStatus, created metav1.Time) time.Time {
	marks := []time.Time{timeOf(status.LastScheduleTime), timeOf(status.LastMissedTime), timeOf(status.LastEditTime)}
	if last := slices.MaxFunc(marks, time.Time.Compare); !last.IsZero() {
		return last
	}
	return created.Time
}

// noteEdit makes a changed schedule count from now. Otherwise, moving a nightly Run
// by an hour would start one in the middle of the day.
func noteEdit(status *v1alpha2.ScheduleStatus, spec *v1alpha2.ScheduleSpec, now time.Time) {
	current := strings.Join(strings.Fields(spec.Schedule+" "+spec.TimeZone), " ")
	if status.ObservedSchedule != "" && status.ObservedSchedule != current {
		status.LastEditTime = stamp(now)
		if owed := status.NextScheduleTime; owed != nil && !owed.After(now) {
			// The manager was away and cannot tell when the edit came, but a Run is owed either way.
			status.LastEditTime = stamp(owed.Add(-time.Second))
		}
	}
	status.ObservedSchedule = current
}

// stamp returns a time as the API server stores it.
func stamp(t time.Time) *metav1.Time { return new(metav1.NewTime(t.Truncate(time.Second))) }

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func format(t time.Time) string { return t.UTC().Format(time.RFC3339) }
