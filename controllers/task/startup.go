package task

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/admission"
)

const (
	// pullTimeout lets the kubelet try an image pull again before we give up.
	pullTimeout = 30 * time.Second
	// notReadyTimeout is the chance that a NotReady node gets while its kubelet is
	// alive. One whose network plugin is down still starts a pod on the host network.
	notReadyTimeout = 20 * time.Second
	// startLag is how long a kubelet that is Ready may take to report that a pod runs.
	startLag = 5 * time.Second

	startingMessage = "Waiting for its pod to start."
)

// startDeadlines are when to give up on a pod that has not started. A zero time does not apply.
type startDeadlines struct {
	// overall applies whatever the cause.
	overall time.Time
	// pull applies to a pod whose image cannot be pulled, and notReady to one on a node that is not Ready.
	pull, notReady time.Time
}

func startDeadlinesOf(seen *observed, a v1alpha2.Attempt) (d startDeadlines) {
	// A new leader may follow an outage of the API server, in which the pod ran and its kubelet
	// could not say so. Nothing is given up until that kubelet has had time to report.
	var notBefore time.Time
	if a.StartTimestamp.Time.Before(seen.leadingSince) {
		notBefore = seen.leadingSince.Add(reportLag)
	}
	// Once a kubelet has begun work on a pod, it can start it whenever its runtime recovers, even
	// if the pod was deleted meanwhile. Only after NotAfter would that runner refuse to collect.
	// A relay must not begin earlier, or it would profile this kubelet a second time.
	relayMustWait := seen.kubeletBegan() && mayRelay(seen)
	overall, ready := a.NotAfter.Time, seen.hostReady()
	if relayMustWait && ready == corev1.ConditionTrue {
		// The kubelet may start the pod just before NotAfter and report it up to startLag later.
		overall = overall.Add(startLag)
	}
	d.overall = later(overall, notBefore)

	after := func(timeout time.Duration) time.Time {
		return earliest(d.overall, later(a.StartTimestamp.Add(timeout), notBefore))
	}
	if pullFailureOf(runnerState(seen.pod)) == pullFailing {
		d.pull = after(pullTimeout)
	}
	switch {
	case ready == corev1.ConditionTrue || relayMustWait:
	case ready == corev1.ConditionUnknown && seen.kubeletBegan():
		// The kubelet may have started the runner just before it stopped reporting. Let that finish.
		d.notReady = after(notReadyTimeout + seen.plan().Collection.Duration.Duration)
	default:
		d.notReady = after(notReadyTimeout)
	}
	return d
}

// awaitStart waits for a Job's pod to start, or says why it will not.
func awaitStart(seen *observed, a v1alpha2.Attempt, now time.Time) step {
	a.StartTimestamp, a.NotAfter = keepOrSet(a.StartTimestamp, now), keepOrSet(a.NotAfter, now)
	deadlines, state, warning := startDeadlinesOf(seen, a), runnerState(seen.pod), seen.evidence.warning
	overdue := reached(deadlines.overall, now)
	// A runtime that dies as it starts a runner reports nothing, and the runner goes on. To get
	// a stuck node's evidence, one relay risks collecting twice. A second relay does not.
	giveUp := failRelayable
	if seen.kubeletBegan() && relayed(seen.task) {
		giveUp = fail
	}
	switch {
	case seen.pod != nil && rejected(seen.pod):
		return failRelayable(a, podRejected(seen.pod))
	case admission.ClassifyText(seen.refusal).EndsAttempt(overdue):
		return fail(a, admissionDenied(seen.task.Namespace, a.Host, seen.refusal))
	case overdue && seen.refusal != "":
		return fail(a, apiServerAway(&a, seen.refusal))
	case pullFailureOf(state) == pullImpossible, reached(deadlines.pull, now):
		return fail(a, imagePullFailed(a.Host, seen.plan().Image, state.Waiting))
	case overdue && seen.hostReady() != corev1.ConditionTrue:
		return giveUp(a, unstartedOnUnreadyNode(seen.host, warning))
	case overdue && seen.pod == nil: // The fault is the control plane's, so a relay would fare no better.
		return fail(a, podNotStarted(&a, nil, state, warning))
	case overdue:
		return giveUp(a, podNotStarted(&a, seen.pod, state, warning))
	case reached(deadlines.notReady, now):
		return failRelayable(a, unstartedOnUnreadyNode(seen.host, warning))
	default:
		return pendingUntil(earliest(deadlines.overall, deadlines.pull, deadlines.notReady), a, startingMessage)
	}
}

// cancelBeforeStart ends a cancelled attempt whose runner was not seen to start. If the pod
// could be starting just now, it is stopped and given time to report, as it may have saved files.
func cancelBeforeStart(seen *observed, a v1alpha2.Attempt, now time.Time) step {
	pod := seen.pod
	couldBeStarting := pod != nil && pod.Status.Phase != corev1.PodFailed && pullFailureOf(runnerState(pod)) == pullFine &&
		seen.hostReady() == corev1.ConditionTrue
	if couldBeStarting {
		a.StopTimestamp = keepOrSet(a.StopTimestamp, now)
	}
	if !couldBeStarting || reached(a.StopTimestamp.Add(startLag), now) {
		return fail(a, cancelledUnstarted(seen.task.Spec.NodeName))
	}
	s := step{attempt: a, recheck: a.StopTimestamp.Add(startLag)}
	if !toldToStop(pod) {
		s.action = stopPod
	}
	return s
}
