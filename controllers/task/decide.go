package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

type action int

const (
	wait action = iota
	createJob
	stopPod
	deleteTask
)

// decision is what to do about a Task, and the status to record afterwards.
type decision struct {
	action  action
	status  *v1alpha2.TaskStatus
	recheck time.Time
	// needsEvidence asks for the decision to be made again, once the evidence has been observed.
	needsEvidence bool
	// remove are Jobs, and pods that have lost theirs.
	remove []client.Object
	// answer is the runner's, in the one decision that takes it in.
	answer protocol.Answer
}

// decide is a pure function of what was observed and the time, as is all that it calls.
func decide(seen *observed, now time.Time) decision {
	d := decision{status: seen.task.Status.DeepCopy()}
	switch {
	case seen.run.stage == runGone:
		return decision{action: deleteTask, status: d.status, remove: removable(append(seen.leftovers, seen.launch)...)}
	case idle(seen.task):
		d.status = withUploadIfAsked(seen, now)
	case seen.task.Status.Agent != nil && !seen.task.Finished():
		d = decisionFrom(seen, withEvidence(seen, followAgent(seen, now), now), now)
	case seen.launched():
		d = decisionFrom(seen, withEvidence(seen, followJob(seen, now), now), now)
	case seen.run.stage != runPreparing:
		d = decisionFrom(seen, awaitTurn(seen, now), now)
	}
	stale, nextStale := staleLaunches(seen, d.status.FinishedTimestamp, now)
	d.remove, d.recheck = removable(stale...), earliest(d.recheck, nextStale)
	return d
}

// decisionFrom turns a step of the present attempt into the Task's next status.
func decisionFrom(seen *observed, s step, now time.Time) decision {
	status := seen.task.Status.DeepCopy()
	*attemptOf(status), status.QueuedTimestamp = s.attempt, s.queued
	if s.end != nil {
		return decision{status: afterAttempt(seen, *status, *s.end, now), answer: s.end.answer, needsEvidence: s.needsEvidence}
	}
	if s.offer != nil {
		status.Agent = s.offer
	}
	// An upload after the end leaves the outcome as it is.
	if s.progress.outcome != "" && !seen.task.Finished() {
		conditions.For(&status.Conditions, seen.task.Generation, now).SetOutcome(s.progress.outcome, s.progress.message)
	}
	return decision{action: s.action, status: status, recheck: s.recheck, needsEvidence: s.needsEvidence}
}

// afterAttempt returns the status that follows an attempt's end: another attempt, or the Task's result.
func afterAttempt(seen *observed, status v1alpha2.TaskStatus, end attemptEnd, now time.Time) *v1alpha2.TaskStatus {
	write := conditions.For(&status.Conditions, seen.task.Generation, now)
	// The next attempt acts only once this is recorded, so that no two overlap.
	next := func(executor v1alpha2.Executor, why string) {
		status.Attempt, status.Agent = v1alpha2.Attempt{Executor: executor}, nil
		write.SetOutcome(v1alpha2.OutcomePending, why)
	}
	switch relay := end.relayable && mayRelay(seen); {
	case status.Upload != nil:
		status.Upload = nil
		setUploaded(write, seen.task.Spec.NodeName, &status, end)
	case end.unclaimed:
		next(v1alpha2.ExecutorJob, "The agent did not take the Task. Trying a Job.")
	case relay && relayed(seen.task):
		failed := status.Host // The host may have been deleted since it answered.
		if seen.host != nil {
			failed = seen.host.Name
		}
		status.FailedRelays = append(status.FailedRelays, failed)
		next(v1alpha2.ExecutorRelay, end.problem.Message+" Trying another relay.")
	case relay:
		status.RelayCause = &end.problem
		next(v1alpha2.ExecutorRelay, end.problem.Message+" Trying a relay.")
	default:
		return finished(seen, status, end, now)
	}
	return &status
}

// finished returns the status that holds the Task's result.
func finished(seen *observed, status v1alpha2.TaskStatus, end attemptEnd, now time.Time) *v1alpha2.TaskStatus {
	node := seen.task.Spec.NodeName
	var failures []v1alpha2.Problem
	if cause := status.RelayCause; cause != nil {
		failures = append(failures, withRelayResult(*cause, status.Host, end.answer.Collected))
	}
	if end.problem.Reason != "" {
		failures = append(failures, end.problem)
	}
	failures = append(failures, problemsOf(end.answer.Failures, node)...)
	if ignored := ignoredProfiles(seen.plan(), end.answer); len(ignored) > 0 {
		failures = append(failures, runnerOutdated(status.Host, ignored))
	}

	outcome := protocol.NodeResult{
		Collected: end.answer.Collected, Failed: len(failures) > 0, Cancelled: end.problem.Reason == v1alpha2.ReasonCancelled,
	}.Outcome()
	var sentences []string
	if outcome == v1alpha2.OutcomeSucceeded {
		sentences = []string{"Collected everything."}
	}
	for i := range failures {
		failures[i].Node = node
		sentences = append(sentences, fmt.Sprintf("%s: %s", failures[i].Reason, failures[i].Message))
	}

	write := conditions.For(&status.Conditions, seen.task.Generation, now)
	write.SetOutcome(outcome, strings.Join(sentences, " "))
	status.Failures, status.Warnings = failures, problemsOf(end.answer.Warnings, node)
	status.Causes = slices.Clone(end.answer.Causes)
	for i := range status.Causes {
		status.Causes[i].Node = node
	}
	if status.Agent != nil {
		status.Agent.Cluster = nil // The node's folder has them now, and fewer people can read that.
	}
	status.FinishedTimestamp = new(metav1.NewTime(now))
	status.UploadAttempt = seen.run.uploadAttempt
	if seen.plan().Storage.S3 != nil && mayHaveRun(status.Attempt, seen.pod, end) {
		setUploaded(write, node, &status, end)
	}
	return &status
}

// ignoredProfiles returns the profiles that a runner did not know, though it collected. One
// that had nothing but failures to tell may never have come to them.
func ignoredProfiles(plan *v1alpha2.Plan, answer protocol.Answer) (ignored []string) {
	if collected := answer.Version != 0 && !answer.Interrupted && (answer.Collected > 0 || len(answer.Failures) == 0); !collected {
		return nil
	}
	if plan.Collection.NamesCensus() && !answer.KnowsCensus {
		ignored = append(ignored, string(v1alpha2.ProfileCensus))
	}
	if plan.Collection.NamesNodeCPU() && !answer.KnowsNodeCPU {
		ignored = append(ignored, string(v1alpha2.ProfileNodeCPU))
	}
	return ignored
}
