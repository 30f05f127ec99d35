package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

// world carries out decisions in memory, at the times that they ask to be woken.
type world struct {
	*testing.T
	observation
	spec *v1alpha2.ScheduleSpec
	// started are the slots that got a Run.
	started []string
	// lasting keeps Runs active; otherwise each succeeds at once.
	lasting bool
}

func at(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04:05", text+":00"[:19-len(text)])
	if err != nil {
		panic(err)
	}
	return t
}

func newWorld(t *testing.T, expression, created string) *world {
	schedule := &v1alpha2.NodeObservabilitySchedule{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "nightly", CreationTimestamp: metav1.NewTime(at(created))},
		Spec: v1alpha2.ScheduleSpec{
			Schedule: expression, TimeZone: "UTC", ConcurrencyPolicy: v1alpha2.ConcurrencyForbid,
			SuccessfulRunsHistoryLimit: new(int32(3)), FailedRunsHistoryLimit: new(int32(1)),
		},
	}
	return &world{T: t, spec: &schedule.Spec, observation: observation{
		now: at(created), schedule: schedule, namespace: "ops",
		config: settings.Settings{NodeObservabilitySpec: v1alpha2.DefaultSettings()},
		nodes:  []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}},
	}}
}

func (w *world) create(slot time.Time) {
	run := runFor(w.schedule, slot, w.schedule.Status.SampledNodes)
	w.runs, w.started = append(w.runs, run), append(w.started, slot.UTC().Format("01-02 15:04"))
	if !w.lasting {
		w.finish(run, v1alpha2.OutcomeSucceeded)
	}
}

func (w *world) finish(run *v1alpha2.NodeObservabilityRun, outcome v1alpha2.Outcome) {
	run.Status.FinishedTimestamp = stamp(w.now)
	conditions.For(&run.Status.Conditions, 1, w.now).SetOutcome(outcome, "")
}

// reconcile also checks that a second look finds nothing to write.
func (w *world) reconcile() decision {
	w.Helper()
	d := decide(&w.observation)
	if !d.start.IsZero() {
		w.create(d.start)
		d = decide(&w.observation)
	}
	for _, run := range d.cancel {
		run.Spec.Cancel = true
	}
	w.schedule.Status = d.status
	w.runs = slices.DeleteFunc(w.runs, func(run *v1alpha2.NodeObservabilityRun) bool { return slices.Contains(d.trim, run) })
	if again := decide(&w.observation); again.changes(w.schedule) {
		w.Fatalf("at %s, after %+v there is still %+v", w.now, d, again)
	}
	return d
}

// runUntil lets time pass with the manager up.
func (w *world) runUntil(end string) {
	w.Helper()
	for next := w.reconcile().recheck; !next.IsZero() && next.Before(at(end)); next = w.reconcile().recheck {
		if !next.After(w.now) {
			w.Fatalf("at %s it asks to be woken at %s", w.now, next)
		}
		w.now = next
	}
	w.wakeAt(end)
}

// wakeAt lets time pass with the manager down.
func (w *world) wakeAt(now string) {
	w.Helper()
	w.now = at(now)
	w.reconcile()
}

func (w *world) expectStarted(want ...string) {
	w.Helper()
	if !slices.Equal(w.started, want) {
		w.Fatalf("the slots that got a Run are %q, want %q", w.started, want)
	}
}

// expectTime takes an empty want for a time that is unset.
func (w *world) expectTime(field string, got *metav1.Time, want string) {
	w.Helper()
	if (got == nil) != (want == "") || got != nil && !got.Time.Equal(at(want)) {
		w.Fatalf("%s is %v, want %q", field, got, want)
	}
}

func (w *world) expectMissed(want string) {
	w.Helper()
	w.expectTime("lastMissedTime", w.schedule.Status.LastMissedTime, want)
}

func (w *world) expectNext(want string) {
	w.Helper()
	w.expectTime("nextScheduleTime", w.schedule.Status.NextScheduleTime, want)
}

func (w *world) expectReady(status metav1.ConditionStatus, reason v1alpha2.Reason, text string) {
	w.Helper()
	c := meta.FindStatusCondition(w.schedule.Status.Conditions, v1alpha2.ConditionReady)
	if c.Status != status || c.Reason != string(reason) || !strings.Contains(c.Message, text) {
		w.Fatalf("Ready is %+v, want %s for %s with %q", c, status, reason, text)
	}
}

func TestEachSlotRunsOnce(t *testing.T) {
	for _, c := range []struct {
		name, schedule, zone, from, to string
		want                           []string // In UTC.
	}{
		{"as summer time begins", "30 2 * * *", "Europe/Berlin", "2026-03-28 00:00", "2026-03-30 12:00", []string{"03-28 01:30", "03-29 01:00", "03-30 00:30"}},
		{"as summer time ends", "30 2 * * *", "Europe/Berlin", "2026-10-24 00:00", "2026-10-26 12:00", []string{"10-24 00:30", "10-25 00:30", "10-26 01:30"}},
		{"uneven", "0 9,10 * * *", "UTC", "2026-06-01 09:00", "2026-06-02 12:00", []string{"06-01 10:00", "06-02 09:00", "06-02 10:00"}},
		{"from the creation", "@every 45m", "UTC", "2026-06-01 09:07:20", "2026-06-01 11:00", []string{"06-01 09:52", "06-01 10:37"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, c.schedule, c.from)
			w.spec.TimeZone = c.zone
			w.runUntil(c.to)
			w.expectStarted(c.want...)
			w.expectMissed("")
		})
	}
}

func TestAYearOfDowntimeGivesOneRunAtOnce(t *testing.T) {
	w := newWorld(t, "* * * * *", "2026-01-01 00:00")
	w.spec.TimeZone = "Europe/Berlin"
	w.runUntil("2026-01-01 00:01")
	began := time.Now()
	w.wakeAt("2027-01-01 00:05:30")
	took := time.Since(began)
	if t.Log("took", took); took > time.Second {
		t.Error("want under a second")
	}
	w.expectStarted("01-01 00:01", "01-01 00:05")
	w.expectMissed("2027-01-01 00:04")
	w.expectNext("2027-01-01 00:06")
}

func TestDowntimeOnAnUnevenSchedule(t *testing.T) {
	w := newWorld(t, "0 9,10 * * *", "2026-06-01 08:00")
	w.wakeAt("2026-06-05 08:00")
	w.expectStarted("06-04 10:00")
	w.expectMissed("2026-06-04 09:00")
}

func TestACrashBeforeTheRecordLosesNeitherTheRunNorTheMiss(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 08:30")
	w.create(at("2026-06-01 10:00"))
	w.wakeAt("2026-06-01 11:00")
	w.expectStarted("06-01 10:00", "06-01 11:00")
	w.expectMissed("2026-06-01 09:00")
}

func TestAClockThatIsSetBackRepeatsNothing(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 08:30")
	w.runUntil("2026-06-01 09:10")
	w.runs = nil
	w.wakeAt("2026-06-01 08:50")
	w.expectNext("2026-06-01 10:00")
	w.runUntil("2026-06-01 10:00")
	w.expectStarted("06-01 09:00", "06-01 10:00")
}

func TestAnEdit(t *testing.T) {
	for _, c := range []struct {
		name, schedule, zone, seenAt, next string
		started                            []string
	}{
		{"of the time counts from then", "0 4 * * *", "UTC", "2026-06-01 15:00", "2026-06-02 04:00", nil},
		{"of the zone too", "0 3 * * *", "America/New_York", "2026-06-01 15:00", "2026-06-02 07:00", nil},
		{"to @every still counts from the creation", "@every 7h", "UTC", "2026-06-01 15:00", "2026-06-01 21:00", nil},
		{"during downtime keeps the Run that is owed", "0 4 * * *", "UTC", "2026-06-02 05:00", "2026-06-03 04:00", []string{"06-02 04:00"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, "0 3 * * *", "2026-06-01 00:00")
			w.wakeAt("2026-06-01 03:00")
			w.started, w.spec.Schedule, w.spec.TimeZone = nil, c.schedule, c.zone
			w.wakeAt(c.seenAt)
			w.expectStarted(c.started...)
			w.expectNext(c.next)
			w.runUntil(c.next)
			w.expectStarted(append(c.started, c.next[5:])...)
			w.expectMissed("")
		})
	}
}

func TestSuspend(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 08:30")
	w.spec.Suspend = true
	w.runUntil("2026-06-01 11:30")
	w.expectStarted()
	w.expectNext("")
	w.expectReady(metav1.ConditionTrue, v1alpha2.ReasonSuspended, "spec.suspend")
	w.spec.Suspend = false
	w.reconcile()
	w.expectStarted("06-01 11:00")
	w.expectMissed("2026-06-01 10:00")
}

func TestStartingDeadline(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 08:30")
	w.spec.StartingDeadlineSeconds = new(int64(60))
	w.wakeAt("2026-06-01 09:00:59")
	w.wakeAt("2026-06-01 10:01:00")
	w.expectMissed("2026-06-01 10:00")
	w.spec.StartingDeadlineSeconds = nil
	w.runUntil("2026-06-01 11:00")
	w.expectStarted("06-01 09:00", "06-01 11:00")
}

func TestForbidStartsTheLatestSlotLate(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 08:30")
	w.lasting = true
	w.runUntil("2026-06-01 11:10")
	w.expectStarted("06-01 09:00")
	w.expectMissed("2026-06-01 10:00")
	w.expectReady(metav1.ConditionTrue, v1alpha2.ReasonReady, "11:00:00Z waits for the Run "+w.runs[0].Name)
	w.finish(w.runs[0], v1alpha2.OutcomeSucceeded)
	w.reconcile()
	w.expectStarted("06-01 09:00", "06-01 11:00")
}

func TestAllowAndReplace(t *testing.T) {
	for policy, cancels := range map[v1alpha2.ConcurrencyPolicy]bool{v1alpha2.ConcurrencyAllow: false, v1alpha2.ConcurrencyReplace: true} {
		w := newWorld(t, "@hourly", "2026-06-01 08:30")
		w.lasting, w.spec.ConcurrencyPolicy = true, policy
		w.runUntil("2026-06-01 10:10")
		w.expectStarted("06-01 09:00", "06-01 10:00")
		if w.runs[0].Spec.Cancel != cancels || w.runs[1].Spec.Cancel || len(w.schedule.Status.Active) != 2 {
			t.Errorf("%s: cancel is %t and %t, and %v are active", policy, w.runs[0].Spec.Cancel, w.runs[1].Spec.Cancel, w.schedule.Status.Active)
		}
	}
}

func TestARefusedRunReplacesNothing(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 08:30")
	w.lasting, w.spec.ConcurrencyPolicy = true, v1alpha2.ConcurrencyReplace
	w.wakeAt("2026-06-01 09:00")
	w.now, w.refusal = at("2026-06-01 10:00"), errors.New("exceeded quota")
	if d := w.reconcile(); len(d.cancel) > 0 || d.recheck.Sub(w.now) != retryRefused {
		t.Errorf("it cancels %d Runs, and tries again at %s", len(d.cancel), d.recheck)
	}
	w.expectReady(metav1.ConditionFalse, v1alpha2.ReasonAdmissionDenied, "exceeded quota")
}

func TestHistory(t *testing.T) {
	w := newWorld(t, "@hourly", "2026-06-01 00:30")
	w.lasting, w.spec.SuccessfulRunsHistoryLimit = true, new(int32(2))
	for i, outcome := range []v1alpha2.Outcome{"Succeeded", "Succeeded", "Failed", "Succeeded", "Cancelled", "Succeeded", "Partial"} {
		w.wakeAt(fmt.Sprintf("2026-06-01 %02d:00", i+1))
		w.finish(w.runs[len(w.runs)-1], outcome)
	}
	expectKept := func(want ...int) {
		t.Helper()
		w.reconcile()
		var hours []int
		for _, run := range w.runs {
			hours = append(hours, run.Slot().Hour())
		}
		if !slices.Equal(hours, want) {
			t.Fatalf("the Runs of the hours %v are kept, want %v", hours, want)
		}
	}
	expectKept(4, 6, 7)

	meta.SetStatusCondition(&w.runs[0].Status.Conditions, metav1.Condition{Type: v1alpha2.ConditionUploaded, Status: metav1.ConditionUnknown})
	w.spec.SuccessfulRunsHistoryLimit, w.spec.FailedRunsHistoryLimit = new(int32(0)), new(int32(0))
	expectKept(4)
	w.expectTime("lastSuccessfulTime", w.schedule.Status.LastSuccessfulTime, "2026-06-01 06:00")
	if got := w.schedule.Status.LastResult.Outcome; got != v1alpha2.OutcomePartial {
		t.Errorf("the last result is %s, want that of the trimmed Partial Run", got)
	}
}

func TestWhatIsNotReady(t *testing.T) {
	template := func(w *world) *v1alpha2.RunSpec { return &w.spec.RunTemplate.Spec }
	for _, c := range []struct {
		spoil   func(*world)
		reason  v1alpha2.Reason
		text    string
		creates bool
	}{
		{func(w *world) { w.spec.Schedule = "0 0 30 2 *" }, v1alpha2.ReasonInvalidSchedule, "pick a date that exists", false},
		{func(w *world) { w.spec.Schedule = "@every 5s" }, v1alpha2.ReasonInvalidSchedule, "@every 1m or longer", false},
		{func(w *world) { w.spec.Schedule = "0 0 3 * * *" }, v1alpha2.ReasonInvalidSchedule, "no seconds", false},
		{func(w *world) { w.spec.TimeZone = "Mars/Olympus" }, v1alpha2.ReasonUnknownTimeZone, "IANA name", false},
		{func(w *world) { w.schedule.Namespace = "team" }, v1alpha2.ReasonNamespaceNotAllowed, `"allowedNamespaces":["team"]`, false},
		{func(w *world) {
			w.spec.RunTemplate.Metadata.Labels = map[string]string{"a b": "", "c d": "", "e f": ""}
		},
			v1alpha2.ReasonInvalidSpec, `spec.runTemplate.metadata.labels: Invalid value: "a b"`, false},
		{func(w *world) {
			w.spec.RunTemplate.Metadata.Annotations = map[string]string{"note": strings.Repeat("x", 1<<18)}
		},
			v1alpha2.ReasonInvalidSpec, "spec.runTemplate.metadata.annotations", false},
		{func(w *world) {
			template(w).Duration.Duration, w.config.Limits.MaxDuration.Duration = time.Hour, time.Minute
		},
			v1alpha2.ReasonInvalidSpec, "limits.maxDuration", false},
		{func(w *world) { template(w).NodeObservabilityRef = &v1alpha2.NodeObservabilityRef{Name: "mine"} }, v1alpha2.ReasonConfigNotFound, "mine", false},
		{func(w *world) {
			template(w).Nodes.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Is"}}}
		}, v1alpha2.ReasonInvalidSpec, "selector is invalid", false},
		{func(w *world) {
			template(w).Nodes.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "gpu"}}
		},
			v1alpha2.ReasonNoMatchingNodes, "pool=gpu", true},
		{func(w *world) { template(w).Nodes.Names = []string{"wroker"} }, v1alpha2.ReasonNodeNotFound, "wroker", true},
	} {
		t.Run(c.text, func(t *testing.T) {
			w := newWorld(t, "@hourly", "2026-06-01 08:30")
			c.spoil(w)
			w.reconcile()
			w.expectReady(metav1.ConditionFalse, c.reason, c.text)
			w.runUntil("2026-06-01 09:10")
			if created := len(w.started) > 0; created != c.creates {
				t.Errorf("the slots that got a Run are %q", w.started)
			}
		})
	}
}
