package task

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	// jobRetention is how long a Job, and so its log, outlives its result.
	jobRetention = 10 * time.Minute
	// pullPatience lets the kubelet try an image pull again before we give up.
	pullPatience = 30 * time.Second
	// notReadyPatience is the chance that a NotReady node gets while its kubelet is
	// alive. One whose network plugin is down still starts a pod on the host network.
	notReadyPatience = 20 * time.Second
	// reportLag is how long a kubelet may take to report that a pod has ended.
	reportLag = 20 * time.Second
	// stopDeadlineSeconds is a pod deadline that has always passed.
	stopDeadlineSeconds = 1
)

type action int

const (
	wait action = iota
	createJob
	stopPod
	deleteJob
	deleteTask
)

// decision is what to do about a Task, and the status to record afterwards.
type decision struct {
	*observed
	now     time.Time
	action  action
	status  *v1alpha2.TaskStatus
	recheck time.Time
}

// decide is a pure function of what was observed and the time.
func decide(seen *observed, now time.Time) *decision {
	d := &decision{observed: seen, now: now, status: seen.task.Status.DeepCopy()}
	switch {
	case seen.run == runGone:
		d.action = deleteTask
	case seen.task.Finished():
		d.cleanUp()
	case seen.launched():
		d.followJob()
	case seen.run != runPreparing:
		d.awaitTurn()
	}
	return d
}

func (d *decision) awaitTurn() {
	spec := &d.task.Spec
	switch {
	case spec.Refusal != nil:
		d.fail(*spec.Refusal)
	case d.run == runCancelled:
		d.cancelUnstarted()
	case d.node == nil:
		d.fail(nodeGone(spec.NodeName))
	case d.turn.granted && d.nodeSilent():
		d.fail(nodeNotReady(d.node))
	case d.turn.granted:
		d.action = createJob
		d.status.QueuedTimestamp = nil
		d.stampOnce(&d.status.StartTimestamp)
		d.report(v1alpha2.OutcomePending, "Waiting for its pod to start.")
	case d.turn.behind.Name != "":
		d.stampOnce(&d.status.QueuedTimestamp)
		if d.passed(d.status.QueuedTimestamp.Add(spec.Plan.QueueTimeout.Duration)) {
			d.fail(nodeBusy(spec.NodeName, d.turn.behind, spec.Plan.QueueTimeout.Duration))
			return
		}
		d.report(v1alpha2.OutcomePending, fmt.Sprintf("Waiting for the Run %s to finish on this node.", d.turn.behind))
	case d.status.QueuedTimestamp != nil:
		d.status.QueuedTimestamp = nil
		d.report(v1alpha2.OutcomePending, "Waiting for a slot within parallelism and limits.maxActiveNodes.")
	}
}

// afterCreate takes in how creating the Job went, and returns an error to try again.
func (d *decision) afterCreate(err error) error {
	switch {
	case err == nil:
		d.status.Job = d.task.Name
		d.recheck = d.startDeadline()
	case requeue.Refused(err) || d.now.After(d.startDeadline()):
		d.fail(admissionDenied(d.task, err.Error()))
	default:
		return fmt.Errorf("creating the Job: %w", err)
	}
	return nil
}

func (d *decision) followJob() {
	d.status.Job = d.task.Name
	if d.status.StartTimestamp == nil && d.job != nil { // We crashed before we could record it.
		d.status.StartTimestamp = new(d.job.CreationTimestamp)
	}
	state := runnerState(d.pod)
	switch {
	case state.Terminated != nil && everRan(state.Terminated):
		d.conclude(state.Terminated)
	case d.jobDeleted():
		d.fail(jobDeleted(d.task))
	case d.node == nil:
		d.fail(nodeGone(d.task.Spec.NodeName))
	case d.podLost():
		d.fail(runnerDied(d.task, "its pod was deleted"))
	case state.Running != nil || d.status.RunningTimestamp != nil:
		d.followRunner()
	case d.run == runCancelled:
		d.cancelUnstarted()
	default:
		d.awaitPod(state)
	}
}

func (d *decision) awaitPod(state corev1.ContainerState) {
	d.stampOnce(&d.status.StartTimestamp)
	// Each patience is cut short by startTimeout.
	waited := func(patience time.Duration) bool {
		return d.passed(d.status.StartTimestamp.Add(min(patience, d.task.Spec.Plan.StartTimeout.Duration)))
	}
	pull := pullFailureOf(state)
	switch {
	case d.pod != nil && d.pod.Status.Phase == corev1.PodFailed && d.pod.Status.Reason != "DeadlineExceeded":
		d.fail(podRejected(d.pod))
	case lastingRefusal(d.refusal), d.refusal != "" && d.passed(d.startDeadline()):
		d.fail(admissionDenied(d.task, d.refusal))
	case pull == pullHopeless, pull == pullFailing && waited(pullPatience):
		d.fail(imagePullFailed(d.task, state.Waiting))
	case d.nodeSilent(), nodes.Ready(d.node).Status == corev1.ConditionFalse && waited(notReadyPatience):
		d.fail(nodeNotReady(d.node))
	case d.passed(d.startDeadline()):
		d.fail(podNotStarted(d.task, d.pod, state))
	default:
		d.report(v1alpha2.OutcomePending, "Waiting for its pod to start.")
	}
}

// followRunner waits for an answer. A runner that is overdue is first told to stop,
// which also leaves time for an answer that an API server outage held up.
func (d *decision) followRunner() {
	d.stampOnce(&d.status.RunningTimestamp)
	d.notePod()
	d.report(v1alpha2.OutcomeRunning, "Collecting.")

	plan, since := &d.task.Spec.Plan, d.status.RunningTimestamp
	limit := protocol.RunnerTimeout(plan)
	if d.nodeSilent() {
		// The runner goes on without its kubelet, which may yet return to report it.
		limit = plan.Collection.Duration.Duration
	}
	if d.status.StopTimestamp == nil && d.run != runCancelled && !d.passed(since.Add(limit)) {
		return
	}

	d.stampOnce(&d.status.StopTimestamp)
	grace := protocol.StopGrace + reportLag
	if d.nodeSilent() {
		grace = reportLag
	}
	switch deadline := d.pod.Spec.ActiveDeadlineSeconds; {
	case !d.passed(d.status.StopTimestamp.Add(grace)):
		if deadline == nil || *deadline > stopDeadlineSeconds {
			d.action = stopPod
		}
	case d.run == runCancelled:
		d.finish(v1alpha2.OutcomeCancelled, cancelledUnanswered(d.task))
	case nodes.Ready(d.node).Status != corev1.ConditionTrue:
		d.fail(nodeNotReady(d.node))
	default:
		d.fail(runnerDied(d.task, "it gave no answer in time"))
	}
}

// conclude records what an ended runner said.
func (d *decision) conclude(ended *corev1.ContainerStateTerminated) {
	answer, err := protocol.DecodeAnswer(ended.Message)
	if err != nil {
		answer = &protocol.Answer{Interrupted: true}
	}
	node := d.task.Spec.NodeName
	d.status.Warnings = problemsOf(answer.Warnings, node)
	failures := problemsOf(answer.Failures, node)
	if !answer.Interrupted {
		d.finish(answer.Outcome(), failures...)
		return
	}

	outcome, cause := v1alpha2.OutcomeFailed, runnerDied(d.task, causeOfDeath(d.pod, ended, err == nil))
	if answer.Collected > 0 {
		outcome = v1alpha2.OutcomePartial
	}
	if d.run == runCancelled {
		outcome, cause = v1alpha2.OutcomeCancelled, cancelledWith(d.task, answer.Collected)
	} else if d.jobDeleted() {
		cause = jobDeleted(d.task)
	}
	d.finish(outcome, append([]v1alpha2.Problem{cause}, failures...)...)
}

// cleanUp removes a finished Task's Job: at once if it could still run, and else after its retention.
func (d *decision) cleanUp() {
	ended := d.pod != nil && (runnerState(d.pod).Terminated != nil || d.pod.Status.Phase == corev1.PodFailed)
	switch {
	case d.job == nil && d.pod == nil:
	case !ended:
		d.action = deleteJob
	case !d.task.Spec.Plan.PreserveJobs && d.passed(d.status.FinishedTimestamp.Add(jobRetention)):
		d.action = deleteJob
	}
}

func (d *decision) jobDeleted() bool { return d.job == nil || d.job.DeletionTimestamp != nil }

func (d *decision) nodeSilent() bool { return nodes.Ready(d.node).Status == corev1.ConditionUnknown }

func (d *decision) startDeadline() time.Time {
	return d.status.StartTimestamp.Add(d.task.Spec.Plan.StartTimeout.Duration)
}

// passed reports whether a time has come. If not, it sees to another look then.
func (d *decision) passed(when time.Time) bool {
	if d.now.Before(when) && (d.recheck.IsZero() || when.Before(d.recheck)) {
		d.recheck = when
	}
	return !d.now.Before(when)
}

// stampOnce sets a time, rounded up to what the API can store so that no wait is cut short.
func (d *decision) stampOnce(field **metav1.Time) {
	if *field == nil {
		*field = new(metav1.NewTime(d.now.Add(time.Second - 1).Truncate(time.Second)))
	}
}

func (d *decision) notePod() {
	if d.pod != nil {
		d.status.Pod = &v1alpha2.AgentPod{Name: d.pod.Name, IP: d.pod.Status.HostIP}
	}
}

func (d *decision) report(outcome v1alpha2.Outcome, message string) {
	conditions.For(&d.status.Conditions, d.task.Generation, d.now).SetOutcome(outcome, message)
}

func (d *decision) cancelUnstarted() { d.finish(v1alpha2.OutcomeCancelled, cancelledUnstarted(d.task)) }

func (d *decision) fail(problem v1alpha2.Problem) { d.finish(v1alpha2.OutcomeFailed, problem) }

func (d *decision) finish(outcome v1alpha2.Outcome, failures ...v1alpha2.Problem) {
	d.action, d.recheck = wait, time.Time{}
	d.status.FinishedTimestamp = new(metav1.NewTime(d.now))
	d.notePod()
	told := []string{"Collected everything."}
	if len(failures) > 0 {
		told = nil
	}
	for _, failure := range failures {
		failure.Node = d.task.Spec.NodeName
		d.status.Failures = append(d.status.Failures, failure)
		told = append(told, fmt.Sprintf("%s: %s", failure.Reason, failure.Message))
	}
	d.report(outcome, strings.Join(told, " "))
}
