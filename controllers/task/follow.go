package task

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	// reportLag is how long a kubelet may take to report that a pod has ended.
	reportLag = 20 * time.Second
	// manifestInterval is how often the bucket is asked about a runner that its kubelet does not report.
	manifestInterval = 5 * time.Second
)

// followJob follows an attempt that has, or had, a Job.
func followJob(seen *observed, now time.Time) step {
	a := seen.attempt()
	if a.Job == "" { // We crashed before we could record it.
		a.Job, a.StartTimestamp = seen.job.Name, new(seen.job.CreationTimestamp)
		a.NotAfter = new(metav1.NewTime(a.StartTimestamp.Add(seen.plan().StartTimeout.Duration + time.Second)))
	}
	if seen.job != nil { // It may be from an earlier try, which picked another relay.
		a.Host, a.Executor = cmp.Or(seen.job.Spec.Template.Spec.NodeName, a.Host), jobExecutor(seen.task)
	}
	s := judgeJob(seen, a, now)
	if seen.pod != nil && (s.end != nil || s.attempt.RunningTimestamp != nil) {
		s.attempt.Pod = &v1alpha2.AgentPod{Name: seen.pod.Name, IP: seen.pod.Status.HostIP}
	}
	return s
}

func judgeJob(seen *observed, a v1alpha2.Attempt, now time.Time) step {
	state, deleted := runnerState(seen.pod), seen.job == nil || seen.job.DeletionTimestamp != nil
	switch {
	case !a.PrivateRoot && !deleted && nodepod.RefusedForPrivateRoot(seen.pod):
		// This changes the Job's name, so the refused one is deleted as a leftover. The time to start runs on.
		a.PrivateRoot, a.Job = true, ""
		return pendingUntil(time.Time{}, a, "The node's / is a private mount. Trying a pod that does not mount it.")
	case everRan(state.Terminated):
		return takeAnswer(seen, a, state.Terminated.Message, now, func(answered bool) v1alpha2.Problem {
			if deleted {
				return jobDeleted(&a)
			}
			return runnerDied(a.Host, causeOfDeath(seen.pod, state.Terminated, answered))
		})
	case deleted:
		return fail(a, jobDeleted(&a))
	case seen.host == nil:
		return fail(a, nodeGone(a.Host))
	case seen.podLost():
		return fail(a, runnerDied(a.Host, "its pod was deleted"))
	case state.Terminated != nil && a.RunningTimestamp != nil && seen.pod.Status.Phase == corev1.PodFailed && !seen.cancelled():
		// No answer can come now, and waiting out the duration would hold the node.
		return fail(a, runnerDied(a.Host, "its kubelet lost track of it, as after a reboot"))
	case state.Running != nil || a.RunningTimestamp != nil || seen.evidence.started && seen.pod != nil:
		return followPod(seen, a, now)
	case seen.cancelled():
		return cancelBeforeStart(seen, a, now)
	default:
		return awaitStart(seen, a, now)
	}
}

// followPod waits for a Job's runner. That goes on without its kubelet, which may yet return to
// report it. So the pod is not stopped just because its node has stopped reporting.
func followPod(seen *observed, a v1alpha2.Attempt, now time.Time) step {
	duration, silent := seen.plan().Collection.Duration.Duration, seen.hostReady() == corev1.ConditionUnknown
	stoppable := !toldToStop(seen.pod) && (seen.cancelled() || !silent)
	if stoppable && !seen.cancelled() {
		a.StopTimestamp = nil // One that was set while the node was silent no longer holds.
	}
	s := awaitAnswer(seen, a, answerLimits{work: duration, afterStop: reportLag}, now)
	if stoppable && s.attempt.StopTimestamp != nil {
		s.action = stopPod
	}

	// Where the kubelet is not keeping up, the bucket may have the result long before it does.
	if (runnerState(seen.pod).Running == nil || seen.hostReady() != corev1.ConditionTrue) && seen.plan().Storage.S3 != nil {
		nextLook := a.StartTimestamp.Add(duration + reportLag)
		if s.needsEvidence = reached(nextLook, now); s.needsEvidence {
			nextLook = now.Add(manifestInterval)
		}
		s.recheck = earliest(s.recheck, nextLook)
	}
	return s
}

// answerLimits are how long a runner may work before it is told to stop, and how long it then has to answer.
type answerLimits struct{ work, afterStop time.Duration }

// awaitAnswer waits for a runner that is at work. One that is overdue is first told to stop, which
// also leaves time for an answer that an outage of the API server held up. ifSilent applies
// while its node's kubelet does not report.
func awaitAnswer(seen *observed, a v1alpha2.Attempt, ifSilent answerLimits, now time.Time) step {
	a.RunningTimestamp = keepOrSet(a.RunningTimestamp, now)
	limits := answerLimits{work: protocol.RunnerTimeout(seen.plan()), afterStop: protocol.StopGrace + reportLag}
	if seen.hostReady() == corev1.ConditionUnknown {
		limits = ifSilent
	}
	deadline := a.RunningTimestamp.Add(limits.work)
	if a.StopTimestamp != nil || seen.cancelled() || reached(deadline, now) {
		a.StopTimestamp = keepOrSet(a.StopTimestamp, now)
		deadline = a.StopTimestamp.Add(limits.afterStop)
	}
	switch {
	case !reached(deadline, now):
		return step{attempt: a, recheck: deadline, progress: progress{v1alpha2.OutcomeRunning, "Collecting."}}
	case seen.cancelled():
		return fail(a, cancelledUnanswered(a.Host))
	case seen.hostReady() != corev1.ConditionTrue:
		return fail(a, nodeLostMidRun(seen.host))
	default:
		return fail(a, runnerDied(a.Host, "it gave no answer in time"))
	}
}

// takeAnswer ends an attempt with what its runner said. whyUnfinished explains a runner that
// was interrupted or left no answer, unless the Run was cancelled.
func takeAnswer(seen *observed, a v1alpha2.Attempt, message string, now time.Time, whyUnfinished func(answered bool) v1alpha2.Problem) step {
	a.RunningTimestamp = keepOrSet(a.RunningTimestamp, now)
	answer, err := protocol.DecodeAnswer(message)
	end := attemptEnd{answer: *cmp.Or(answer, &protocol.Answer{})}
	switch {
	case err == nil && !answer.Interrupted:
		if len(answer.Failures) == 1 && answer.Failures[0].Reason == v1alpha2.ReasonPodNotStarted {
			end = attemptEnd{problem: problemsOf(answer.Failures, a.Host)[0], relayable: true, tooLate: true}
		}
	case seen.cancelled():
		end.problem = cancelledWith(seen.task.Spec.NodeName, end.answer.Collected)
	default:
		end.problem = whyUnfinished(err == nil)
	}
	return step{attempt: a, end: &end}
}
