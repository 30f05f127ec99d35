package task

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// jobRetention is how long a Job, and so its log, outlives its result.
const jobRetention = 10 * time.Minute

type action int

const (
	wait action = iota
	createJob
	stopPod
	deleteTask
)

// decision is what to do about a Task, and the status to record afterwards.
type decision struct {
	*observed
	now    time.Time
	action action
	// needsEvidence says that a runner has given no answer, and that the decision is to be
	// made again with the evidence of what became of it.
	needsEvidence bool
	// remove are Jobs, and pods that have lost theirs.
	remove []client.Object
	// backlog holds the FolderIDs of other Tasks whose files the runner uploaded.
	backlog []string
	// uploadedBytes is how much the runner sent to the bucket.
	uploadedBytes int64
	status        *v1alpha2.TaskStatus
	recheck       time.Time
}

// verdict is how an attempt ended.
type verdict struct {
	// answer is zero if the runner gave none.
	answer protocol.Answer
	// problem is why the runner did not start, or did not finish.
	problem v1alpha2.Problem
	// relayable says that the node could not start a runner, and none can start late.
	relayable bool
	// tooLate says that a runner started after its deadline, and so did nothing.
	tooLate bool
}

func (v *verdict) answered() bool { return v.answer.Version != 0 || v.tooLate }

func because(problem v1alpha2.Problem) *verdict { return &verdict{problem: problem} }

// decide is a pure function of what was observed and the time.
func decide(seen *observed, now time.Time) *decision {
	d := &decision{observed: seen, now: now, status: seen.task.Status.DeepCopy()}
	switch {
	case seen.run.stage == runGone:
		d.action = deleteTask
		d.discard(seen.launch)
	case idle(seen.task):
		d.considerUpload()
	case seen.task.Status.Agent != nil && !seen.task.Finished():
		d.settle(d.withEvidence(d.followAgent()))
	case seen.launched():
		d.settle(d.withEvidence(d.followJob()))
	case seen.run.stage != runPreparing:
		d.settle(d.awaitTurn())
	}
	for _, leftover := range seen.leftovers {
		d.cleanUp(leftover)
	}
	return d
}

func (d *decision) awaitTurn() *verdict {
	spec := &d.task.Spec
	switch {
	case spec.Refusal != nil:
		return because(*spec.Refusal)
	case d.cancelled():
		return because(cancelledUnstarted(spec.NodeName))
	case d.node == nil && d.status.Upload == nil:
		return because(nodeGone(spec.NodeName))
	case d.turn.granted:
		d.status.QueuedTimestamp = nil
		if d.wantsAgent() {
			return d.offer()
		}
		return d.beginJob()
	case d.turn.behind.Name != "":
		d.stampOnce(&d.status.QueuedTimestamp, 0)
		if d.passed(d.status.QueuedTimestamp.Add(spec.Plan.QueueTimeout.Duration)) {
			return because(nodeBusy(spec.NodeName, d.turn.behind, spec.Plan.QueueTimeout.Duration))
		}
		d.report(v1alpha2.OutcomePending, fmt.Sprintf("Waiting for the Run %s to finish on this node.", d.turn.behind))
	case d.turn.nodeFull:
		d.stampOnce(&d.status.QueuedTimestamp, 0)
		if d.passed(d.status.QueuedTimestamp.Add(spec.Plan.QueueTimeout.Duration)) {
			return because(nodeFull(spec.NodeName, "queueTimeout", spec.Plan.QueueTimeout.Duration))
		}
		d.report(v1alpha2.OutcomePending, "Waiting for a place on this node within limits.maxTasksPerNode.")
	case d.status.QueuedTimestamp != nil:
		d.status.QueuedTimestamp = nil
		d.report(v1alpha2.OutcomePending, "Waiting for a slot within parallelism and limits.maxActiveNodes.")
	}
	return nil
}

// withEvidence puts the runner's manifest, if that is in the bucket, in the place of an
// answer that has not come. v is the verdict without it, or nil if the attempt goes on.
func (d *decision) withEvidence(v *verdict) *verdict {
	if v != nil && v.answered() {
		return v
	}
	if v != nil && (d.launched() || d.attempt().RunningTimestamp != nil) {
		d.needsEvidence = true
	}
	if d.evidence.manifest == nil {
		return v
	}
	answer := protocol.AnswerOf(d.evidence.manifest)
	answer.Uploaded = true
	// Encoding it keeps the status as small as an answer would.
	return d.readAnswer(string(answer.Encode()), func(bool) v1alpha2.Problem {
		if v != nil && v.problem.Reason != v1alpha2.ReasonPodNotStarted {
			return v.problem
		}
		return runnerDied(d.attempt().Host, "it was sent a signal to stop")
	})
}

// settle takes in the end of an attempt, if it has come.
func (d *decision) settle(v *verdict) {
	if v == nil {
		return
	}
	d.action, d.recheck = wait, time.Time{}
	d.backlog, d.uploadedBytes = v.answer.Backlog, v.answer.UploadedBytes
	switch {
	case d.status.Upload != nil:
		d.status.Upload = nil
		d.reportUpload(v)
	case v.relayable && d.mayRelay() && relayed(d.task):
		failed := d.status.Host // The host may have been deleted since it answered.
		if d.host != nil {
			failed = d.host.Name
		}
		d.status.FailedRelays = append(d.status.FailedRelays, failed)
		d.switchTo(v1alpha2.ExecutorRelay, v.problem.Message+" Trying another relay.")
	case v.relayable && d.mayRelay():
		d.status.RelayCause = &v.problem
		d.switchTo(v1alpha2.ExecutorRelay, v.problem.Message+" Trying a relay.")
	default:
		d.finish(v)
	}
}

// switchTo begins another attempt. It acts only once this is recorded, so that no
// two attempts overlap.
func (d *decision) switchTo(executor v1alpha2.Executor, why string) {
	d.status.Attempt, d.status.Agent = v1alpha2.Attempt{Executor: executor}, nil
	d.report(v1alpha2.OutcomePending, why)
}

func (d *decision) finish(v *verdict) {
	node := d.task.Spec.NodeName
	var failures []v1alpha2.Problem
	if cause := d.status.RelayCause; cause != nil {
		failures = append(failures, withRelayResult(*cause, d.status.Host, v.answer.Collected))
	}
	if v.problem.Reason != "" {
		failures = append(failures, v.problem)
	}
	failures = append(failures, problemsOf(v.answer.Failures, node)...)

	outcome := protocol.NodeResult{
		Collected: v.answer.Collected, Failed: len(failures) > 0, Cancelled: v.problem.Reason == v1alpha2.ReasonCancelled,
	}.Outcome()
	var told []string
	if outcome == v1alpha2.OutcomeSucceeded {
		told = []string{"Collected everything."}
	}
	for i := range failures {
		failures[i].Node = node
		told = append(told, fmt.Sprintf("%s: %s", failures[i].Reason, failures[i].Message))
	}
	d.report(outcome, strings.Join(told, " "))
	d.status.Failures, d.status.Warnings = failures, problemsOf(v.answer.Warnings, node)
	d.status.FinishedTimestamp = new(metav1.NewTime(d.now))
	d.status.UploadAttempt = d.run.uploadAttempt
	if d.plan().Storage.S3 != nil && d.mayHaveRun(v) {
		d.reportUpload(v)
	}
}

// cleanUp removes an earlier attempt's Job: at once if it could still run, and else after its retention.
func (d *decision) cleanUp(l launch) {
	if !l.ended() || d.action == deleteTask {
		d.discard(l)
		return
	}
	if finished := d.task.Status.FinishedTimestamp; finished != nil && !d.plan().PreserveJobs &&
		d.passed(finished.Add(jobRetention)) && d.passed(l.pod.CreationTimestamp.Add(jobRetention)) {
		d.discard(l)
	}
}

func (d *decision) discard(l launch) {
	if l.job != nil {
		d.remove = append(d.remove, l.job)
	} else if l.pod != nil && metav1.GetControllerOf(l.pod) == nil { // Its Job was deleted with --cascade=orphan.
		d.remove = append(d.remove, l.pod)
	}
}

func (d *decision) plan() *v1alpha2.Plan { return &d.task.Spec.Plan }

func (d *decision) attempt() *v1alpha2.Attempt { return attemptOf(d.status) }

// cancelled reports whether the attempt is to stop. A cancelled Run's files can still be uploaded.
func (d *decision) cancelled() bool { return d.run.stage == runCancelled && !d.task.Finished() }

// passed reports whether a time has come. If not, it sees to another look then.
func (d *decision) passed(when time.Time) bool {
	if d.now.Before(when) && (d.recheck.IsZero() || when.Before(d.recheck)) {
		d.recheck = when
	}
	return !d.now.Before(when)
}

// stampOnce sets a time that far from now, rounded up to what the API can store so
// that no wait is cut short.
func (d *decision) stampOnce(field **metav1.Time, ahead time.Duration) {
	if *field == nil {
		*field = new(metav1.NewTime(d.now.Add(ahead + time.Second - 1).Truncate(time.Second)))
	}
}

func (d *decision) conditions() conditions.Writer {
	return conditions.For(&d.status.Conditions, d.task.Generation, d.now)
}

// report sets the outcome, which an upload after the end leaves as it is.
func (d *decision) report(outcome v1alpha2.Outcome, message string) {
	if !d.task.Finished() {
		d.conditions().SetOutcome(outcome, message)
	}
}
