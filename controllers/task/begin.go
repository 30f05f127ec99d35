package task

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/admission"
)

// placeInterval is how often a Task looks whether its host has a place for its pod.
const placeInterval = 250 * time.Millisecond

// awaitTurn waits in the queue, and then begins an attempt.
func awaitTurn(seen *observed, now time.Time) step {
	spec, a := &seen.task.Spec, seen.attempt()
	switch {
	case spec.Refusal != nil:
		return fail(a, *spec.Refusal)
	case seen.cancelled():
		return fail(a, cancelledUnstarted(spec.NodeName))
	case seen.node == nil && seen.task.Status.Upload == nil:
		return fail(a, nodeGone(spec.NodeName))
	case seen.turn.granted && wantsAgent(seen):
		return offerToAgent(seen, now)
	case seen.turn.granted:
		return beginJob(seen, now)
	case seen.turn.behind.Name != "":
		return awaitNode(seen, now, fmt.Sprintf("Waiting for the Run %s to finish on this node.", seen.turn.behind),
			nodeBusy(spec.NodeName, seen.turn.behind, spec.Plan.QueueTimeout.Duration))
	case seen.turn.nodeFull:
		return awaitNode(seen, now, "Waiting for a place on this node within limits.maxTasksPerNode.",
			nodeFull(spec.NodeName, "queueTimeout", spec.Plan.QueueTimeout.Duration))
	case seen.task.Status.QueuedTimestamp != nil:
		return pendingUntil(time.Time{}, a, "Waiting for a slot within parallelism and limits.maxActiveNodes.")
	default:
		return step{attempt: a} // Saying that it waits for a slot would cost a write for each node of a fleet.
	}
}

// awaitNode waits for other Runs to free the node, until queueTimeout.
func awaitNode(seen *observed, now time.Time, message string, onTimeout v1alpha2.Problem) step {
	since := keepOrSet(seen.task.Status.QueuedTimestamp, now)
	timeout := since.Add(seen.plan().QueueTimeout.Duration)
	s := pendingUntil(timeout, seen.attempt(), message)
	if reached(timeout, now) {
		s = fail(seen.attempt(), onTimeout)
	}
	s.queued = since
	return s
}

func beginJob(seen *observed, now time.Time) step {
	a := seen.attempt()
	switch reportsDue := seen.leadingSince.Add(reportLag); {
	case seen.noKubeletReports && now.Before(reportsDue):
		// An outage of the API server makes every node look dead, and also changes the leader.
		// So a new leader gives the kubelets time to report before it believes that.
		return pendingUntil(reportsDue, a, "Waiting for the kubelets to report, as the API server may have been away.")
	case seen.host == nil && a.Host == "":
		return fail(a, noRelayHost(seen.task.Spec.NodeName))
	case seen.host == nil:
		return fail(a, nodeGone(a.Host))
	case seen.hostReady() == corev1.ConditionUnknown:
		return failRelayable(a, nodeNotReady(seen.host))
	case seen.hostFull:
		return awaitPlace(seen, now)
	}

	if a.NotAfter == nil {
		timeout := seen.plan().StartTimeout.Duration
		if seen.hostReady() == corev1.ConditionFalse {
			timeout = min(timeout, notReadyTimeout)
		}
		// Any wait for a place is not part of the time to start.
		a.StartTimestamp, a.NotAfter = keepOrSet(nil, now), keepOrSet(nil, now.Add(timeout))
	}
	a.StartTimestamp = keepOrSet(a.StartTimestamp, now)
	a.Host, a.Executor = seen.host.Name, jobExecutor(seen.task)
	s := pendingUntil(time.Time{}, a, startingMessage)
	s.action = createJob
	return s
}

// awaitPlace waits for other pods of ours to leave the host. On a node that cannot take
// its pods down, they never do.
func awaitPlace(seen *observed, now time.Time) step {
	a := seen.attempt()
	a.StartTimestamp = keepOrSet(a.StartTimestamp, now)
	setting, timeout := "queueTimeout", seen.plan().QueueTimeout.Duration
	if isIncident(seen.task) {
		// The reserved place is taken by an earlier incident's pod, which may be stuck. So wait
		// no longer than for a pod that does not start, and then try a relay.
		setting, timeout = "startTimeout", seen.plan().StartTimeout.Duration
	}
	switch waited := now.Sub(a.StartTimestamp.Time); {
	case now.Before(seen.leadingSince.Add(reportLag)):
		// The pods may have ended while the API server was away, and their kubelet has yet to say so.
	case seen.hostReady() != corev1.ConditionTrue && waited >= min(timeout, notReadyTimeout):
		return failRelayable(a, nodeNotReady(seen.host))
	case waited >= timeout:
		return failRelayable(a, nodeFull(seen.host.Name, setting, timeout))
	}
	return pendingUntil(now.Add(placeInterval), a, "Waiting for earlier pods to end, as limits.maxTasksPerNode allows no more.")
}

// afterCreate returns what follows a decision to create a Job, given how that went. If it
// returns an error too, the create is to be tried again.
func afterCreate(seen *observed, d decision, createErr error, now time.Time) (decision, error) {
	a := *attemptOf(d.status)
	switch overdue := now.After(a.NotAfter.Time); {
	case createErr == nil:
		a.Job = jobName(seen.task)
		return decisionFrom(seen, pendingUntil(earliest(d.recheck, a.NotAfter.Time), a, startingMessage), now), nil
	case admission.Classify(createErr).EndsAttempt(overdue):
		return decisionFrom(seen, fail(a, admissionDenied(seen.task.Namespace, a.Host, createErr.Error())), now), nil
	case overdue:
		return decisionFrom(seen, fail(a, apiServerAway(&a, createErr.Error())), now), nil
	default:
		return d, fmt.Errorf("creating the Job: %w", createErr)
	}
}

// jobExecutor tells a relay's Job from one on the node that has the files.
func jobExecutor(t *task) v1alpha2.Executor {
	if t.Status.Upload == nil && relayed(t) {
		return v1alpha2.ExecutorRelay
	}
	return v1alpha2.ExecutorJob
}
