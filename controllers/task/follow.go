package task

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/internal/requeue"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	// pullPatience lets the kubelet try an image pull again before we give up.
	pullPatience = 30 * time.Second
	// notReadyPatience is the chance that a NotReady node gets while its kubelet is
	// alive. One whose network plugin is down still starts a pod on the host network.
	notReadyPatience = 20 * time.Second
	// reportLag is how long a kubelet may take to report that a pod has ended.
	reportLag = 20 * time.Second
	// startLag is how long a kubelet that is Ready may take to report that a pod runs.
	startLag = 5 * time.Second
	// placeInterval is how often a Task looks whether its host has a place for its pod.
	placeInterval = 250 * time.Millisecond
	// manifestInterval is how often the bucket is asked about a runner that its kubelet does not report.
	manifestInterval = 5 * time.Second
	// stopDeadlineSeconds is a pod deadline that has always passed.
	stopDeadlineSeconds = 1

	startingMessage = "Waiting for its pod to start."
)

func (d *decision) beginJob() *verdict {
	a := d.attempt()
	switch {
	case d.blackout && !d.passed(d.leadingSince.Add(reportLag)):
		// An outage of the API server turns every node silent, and also changes the leader.
		d.report(v1alpha2.OutcomePending, "Waiting for the kubelets to report, as the API server may have been away.")
		return nil
	case d.host == nil && a.Host == "":
		return because(noRelayHost(d.task.Spec.NodeName))
	case d.host == nil:
		return because(nodeGone(a.Host))
	case d.hostIs(corev1.ConditionUnknown):
		return &verdict{problem: nodeNotReady(d.host), relayable: true}
	case d.hostFull:
		return d.awaitPlace()
	case a.NotAfter == nil:
		a.StartTimestamp = nil // Any wait for a place is not part of the time to start.
	}
	patience := d.plan().StartTimeout.Duration
	if d.hostIs(corev1.ConditionFalse) {
		patience = min(patience, notReadyPatience)
	}
	d.action = createJob
	d.noteJob(d.host.Name)
	d.stampOnce(&a.StartTimestamp, 0)
	d.stampOnce(&a.NotAfter, patience)
	d.report(v1alpha2.OutcomePending, startingMessage)
	return nil
}

// awaitPlace waits for other pods of ours to leave the host. On a node that cannot take
// its pods down, they never do.
func (d *decision) awaitPlace() *verdict {
	a := d.attempt()
	d.stampOnce(&a.StartTimestamp, 0)
	setting, patience := "queueTimeout", d.plan().QueueTimeout.Duration
	if isIncident(d.task) { // Only earlier incidents' pods can have its place, so a relay is due as soon as for a stuck pod.
		setting, patience = "startTimeout", d.plan().StartTimeout.Duration
	}
	switch {
	case !d.hostIs(corev1.ConditionTrue) && d.passed(a.StartTimestamp.Add(min(patience, notReadyPatience))):
		return &verdict{problem: nodeNotReady(d.host), relayable: true}
	case d.passed(a.StartTimestamp.Add(patience)):
		return &verdict{problem: nodeFull(d.host.Name, setting, patience), relayable: true}
	}
	d.passed(d.now.Add(placeInterval))
	d.report(v1alpha2.OutcomePending, "Waiting for earlier pods to end, as limits.maxTasksPerNode allows no more.")
	return nil
}

// afterCreate takes in how creating the Job went, and returns an error to try again.
func (d *decision) afterCreate(err error) error {
	a := d.attempt()
	switch late := d.now.After(a.NotAfter.Time); {
	case err == nil:
		a.Job = jobName(d.task)
		d.passed(a.NotAfter.Time)
	case requeue.Refused(err), late && requeue.Objection(err.Error()):
		d.settle(because(admissionDenied(d.task.Namespace, a.Host, err.Error())))
	case late:
		d.settle(because(apiServerAway(a, err.Error())))
	default:
		return fmt.Errorf("creating the Job: %w", err)
	}
	return nil
}

func (d *decision) noteJob(host string) {
	a := d.attempt()
	a.Host, a.Executor = host, v1alpha2.ExecutorJob
	if d.status.Upload == nil && relayed(d.task) {
		a.Executor = v1alpha2.ExecutorRelay
	}
}

func (d *decision) followJob() *verdict {
	a := d.attempt()
	if a.Job == "" { // We crashed before we could record it.
		a.Job, a.StartTimestamp = d.job.Name, new(d.job.CreationTimestamp)
		a.NotAfter = new(metav1.NewTime(a.StartTimestamp.Add(d.plan().StartTimeout.Duration + time.Second)))
	}
	if d.job != nil { // It may be from an earlier try, which picked another relay.
		d.noteJob(cmp.Or(d.job.Spec.Template.Spec.NodeName, a.Host))
	}
	v := d.judgeJob(runnerState(d.pod))
	if d.pod != nil && (v != nil || a.RunningTimestamp != nil) {
		a.Pod = &v1alpha2.AgentPod{Name: d.pod.Name, IP: d.pod.Status.HostIP}
	}
	return v
}

func (d *decision) judgeJob(state corev1.ContainerState) *verdict {
	a := d.attempt()
	deleted := d.job == nil || d.job.DeletionTimestamp != nil
	switch {
	case everRan(state.Terminated):
		return d.readAnswer(state.Terminated.Message, func(answered bool) v1alpha2.Problem {
			if deleted {
				return jobDeleted(a)
			}
			return runnerDied(a.Host, causeOfDeath(d.pod, state.Terminated, answered))
		})
	case deleted:
		return because(jobDeleted(a))
	case d.host == nil:
		return because(nodeGone(a.Host))
	case d.podLost():
		return because(runnerDied(a.Host, "its pod was deleted"))
	case state.Terminated != nil && a.RunningTimestamp != nil && d.pod.Status.Phase == corev1.PodFailed && !d.cancelled():
		// No answer can come now, and waiting out the duration would hold the node.
		return because(runnerDied(a.Host, "its kubelet lost track of it, as after a reboot"))
	case state.Running != nil || a.RunningTimestamp != nil || d.evidence.started && d.pod != nil:
		return d.followPod(state)
	case d.cancelled():
		return d.recallPod(state)
	default:
		return d.awaitPod(state)
	}
}

// recallPod ends a cancelled attempt whose runner was not seen to start. A pod that could
// have started it is stopped, and has time to say so, as it may have saved files.
func (d *decision) recallPod(state corev1.ContainerState) *verdict {
	a, unstarted := d.attempt(), because(cancelledUnstarted(d.task.Spec.NodeName))
	if d.pod == nil || d.pod.Status.Phase == corev1.PodFailed || pullFailureOf(state) != pullFine || !d.hostIs(corev1.ConditionTrue) {
		return unstarted
	}
	d.stampOnce(&a.StopTimestamp, 0)
	if d.passed(a.StopTimestamp.Add(startLag)) {
		return unstarted
	}
	if !toldToStop(d.pod) {
		d.action = stopPod
	}
	return nil
}

func toldToStop(pod *corev1.Pod) bool {
	return pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds <= stopDeadlineSeconds
}

func (d *decision) awaitPod(state corev1.ContainerState) *verdict {
	a := d.attempt()
	d.stampOnce(&a.StartTimestamp, 0)
	d.stampOnce(&a.NotAfter, 0)
	// A pod that its kubelet has taken up can start when the runtime thaws, even if it
	// was deleted meanwhile. So a relay must wait until that runner would refuse to begin,
	// and until the news of one that began at the last moment would be here.
	takenUp, deadline := d.takenUp(), a.NotAfter.Time
	if takenUp && d.mayRelay() && d.hostIs(corev1.ConditionTrue) {
		deadline = deadline.Add(startLag)
	}
	// A runtime that dies as it starts a runner reports nothing, and the runner goes on. For a
	// stuck node's evidence that risk of collecting twice is worth taking, but only once.
	relayable := !takenUp || !relayed(d.task)
	// A change of leader may mean that the API server was away, and the pod ran unreported.
	heard := !a.StartTimestamp.Time.Before(d.leadingSince) || d.passed(d.leadingSince.Add(reportLag))
	late := heard && d.passed(deadline)
	waited := func(patience time.Duration) bool { return late || heard && d.passed(a.StartTimestamp.Add(patience)) }
	// A kubelet that fell silent as it started the runner gets as long as one that had reported it.
	unreadyPatience := notReadyPatience
	if takenUp && d.hostIs(corev1.ConditionUnknown) {
		unreadyPatience += d.plan().Collection.Duration.Duration
	}
	pull := pullFailureOf(state)
	switch {
	case d.pod != nil && rejected(d.pod):
		return &verdict{problem: podRejected(d.pod), relayable: true}
	case lastingRefusal(d.refusal), late && requeue.Objection(d.refusal):
		return because(admissionDenied(d.task.Namespace, a.Host, d.refusal))
	case late && d.refusal != "":
		return because(apiServerAway(a, d.refusal))
	case pull == pullHopeless, pull == pullFailing && waited(pullPatience):
		return because(imagePullFailed(a.Host, d.plan().Image, state.Waiting))
	case late && !d.hostIs(corev1.ConditionTrue):
		return &verdict{problem: unstartedOnUnreadyNode(d.host, d.evidence.warning), relayable: relayable}
	case late:
		// With no pod the fault is the control plane's, and a relay would fare no better.
		return &verdict{problem: podNotStarted(a, d.pod, state, d.evidence.warning), relayable: relayable && d.pod != nil}
	case !d.hostIs(corev1.ConditionTrue) && (!takenUp || !d.mayRelay()) && waited(unreadyPatience):
		return &verdict{problem: unstartedOnUnreadyNode(d.host, d.evidence.warning), relayable: true}
	default:
		d.report(v1alpha2.OutcomePending, startingMessage)
		return nil
	}
}

// followPod waits for a Job's runner. That goes on without its kubelet, which may yet
// return to report it, so a silent node alone is no reason to cut it short.
func (d *decision) followPod(state corev1.ContainerState) *verdict {
	a := d.attempt()
	// Where the kubelet is not keeping up, the bucket may have the result long before it does.
	if (state.Running == nil || !d.hostIs(corev1.ConditionTrue)) && d.plan().Storage.S3 != nil &&
		d.passed(a.StartTimestamp.Add(d.plan().Collection.Duration.Duration+reportLag)) {
		d.needsEvidence = true
		d.passed(d.now.Add(manifestInterval))
	}
	stoppable := !toldToStop(d.pod) && (d.cancelled() || !d.hostIs(corev1.ConditionUnknown))
	if stoppable && !d.cancelled() {
		a.StopTimestamp = nil // It is from a silence that has ended, or will be set again.
	}
	v := d.followRunner(d.plan().Collection.Duration.Duration, reportLag)
	if stoppable && a.StopTimestamp != nil {
		d.action = stopPod
	}
	return v
}

// followRunner waits for an answer. A runner that is overdue is first told to stop,
// which also leaves time for an answer that an API server outage held up. The
// arguments take the place of its time limit and its grace while its node is silent.
func (d *decision) followRunner(silentLimit, silentGrace time.Duration) *verdict {
	a := d.attempt()
	d.stampOnce(&a.RunningTimestamp, 0)
	d.report(v1alpha2.OutcomeRunning, "Collecting.")

	limit, grace := protocol.RunnerTimeout(d.plan()), protocol.StopGrace+reportLag
	if d.hostIs(corev1.ConditionUnknown) {
		limit, grace = silentLimit, silentGrace
	}
	if a.StopTimestamp == nil && !d.cancelled() && !d.passed(a.RunningTimestamp.Add(limit)) {
		return nil
	}
	d.stampOnce(&a.StopTimestamp, 0)
	switch {
	case !d.passed(a.StopTimestamp.Add(grace)):
		return nil
	case d.cancelled():
		return because(cancelledUnanswered(a.Host))
	case !d.hostIs(corev1.ConditionTrue):
		return because(nodeLostMidRun(d.host))
	default:
		return because(runnerDied(a.Host, "it gave no answer in time"))
	}
}

// readAnswer takes in what a runner said. cause tells why it did not finish, unless the Run was cancelled.
func (d *decision) readAnswer(message string, cause func(answered bool) v1alpha2.Problem) *verdict {
	d.stampOnce(&d.attempt().RunningTimestamp, 0)
	answer, err := protocol.DecodeAnswer(message)
	v := &verdict{answer: *cmp.Or(answer, &protocol.Answer{})}
	switch {
	case err == nil && !answer.Interrupted:
		// A runner that started too late did nothing.
		if len(answer.Failures) == 1 && answer.Failures[0].Reason == v1alpha2.ReasonPodNotStarted {
			return &verdict{problem: problemsOf(answer.Failures, d.attempt().Host)[0], relayable: true, tooLate: true}
		}
	case d.cancelled():
		v.problem = cancelledWith(d.task.Spec.NodeName, v.answer.Collected)
	default:
		v.problem = cause(err == nil)
	}
	return v
}

func (d *decision) hostIs(ready corev1.ConditionStatus) bool {
	return nodes.Ready(d.host).Status == ready
}
