package task

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// offerTimeout is how long an agent has to claim a Task before a Job takes over.
const offerTimeout = 10 * time.Second

// agentNode returns the node of an agent's pod, and nothing for any other pod.
func agentNode(pod *corev1.Pod) string {
	if len(pod.Spec.Containers) == 0 || pod.Spec.Containers[0].Name != v1alpha2.AgentName {
		return ""
	}
	return pod.Spec.NodeName
}

// canOffer ignores readiness: every pod on a NotReady node is marked unready, and
// that is when an agent matters.
func canOffer(agent *corev1.Pod, plan *v1alpha2.Plan) bool {
	return agent.Status.Phase == corev1.PodRunning && agent.DeletionTimestamp == nil && nodepod.Serves(agent, plan)
}

func wantsAgent(seen *observed) bool {
	if seen.task.Finished() {
		return false
	}
	executor := seen.plan().Executor
	return executor == v1alpha2.ExecutorAgent || executor == v1alpha2.ExecutorAuto && seen.task.Status.Executor == "" && seen.agent != nil
}

// offerToAgent offers the Task to the node's agent, as soon as there is one.
func offerToAgent(seen *observed, now time.Time) step {
	a, timeout := seen.attempt(), offerTimeout
	if seen.plan().Executor == v1alpha2.ExecutorAgent {
		timeout = seen.plan().StartTimeout.Duration
	}
	a.Executor, a.Host = v1alpha2.ExecutorAgent, seen.node.Name
	a.StartTimestamp, a.NotAfter = keepOrSet(a.StartTimestamp, now), keepOrSet(a.NotAfter, now.Add(timeout))
	if reached(a.NotAfter.Time, now) {
		return fail(a, agentUnavailable(seen.task, "has no running agent with the Run's settings that knows its profiles"))
	}
	s := pendingUntil(a.NotAfter.Time, a, "Waiting for the node's agent.")
	if seen.agent != nil {
		s.offer = &v1alpha2.AgentExchange{Node: nodes.Facts(seen.node)}
	}
	return s
}

// agreedStart returns when a Run's agents are to start, so that their profiles are of the same
// moment. It is nil for a lone node, which has none to wait for, and once that time has passed.
func (r *Reconciler) agreedStart(seen *observed) *metav1.MicroTime {
	if !seen.run.together {
		return nil
	}
	now := r.Clock.Now()
	at := r.starts.of(seen.task.Spec.Run.UID, func() time.Time { return now.Add(protocol.StartLead) })
	if reached(at, now) {
		return nil
	}
	return new(metav1.NewMicroTime(at))
}

// followAgent follows an attempt that has been offered to the agent.
func followAgent(seen *observed, now time.Time) step {
	a, exchange := seen.attempt(), seen.task.Status.Agent
	if exchange.ClaimedBy != "" && a.Pod == nil {
		a.Pod = &v1alpha2.AgentPod{Name: exchange.ClaimedBy}
		if seen.agent != nil {
			a.Pod.IP = seen.agent.Status.HostIP
		}
	}
	a.NotAfter = keepOrSet(a.NotAfter, now)
	switch {
	case exchange.Answer != "":
		return takeAnswer(seen, a, exchange.Answer, now, func(bool) v1alpha2.Problem { return runnerDied(a.Host, "the agent had to stop it") })
	case seen.host == nil:
		return fail(a, nodeGone(a.Host))
	case exchange.ClaimedBy != "" && seen.agent == nil:
		a.RunningTimestamp = keepOrSet(a.RunningTimestamp, now)
		return fail(a, runnerDied(a.Host, "the agent's pod is gone"))
	case exchange.ClaimedBy != "":
		// An agent needs no kubelet to answer, and sees stopTimestamp for itself.
		return awaitAnswer(seen, a, answerLimits{work: protocol.CollectTimeout(&seen.plan().Collection), afterStop: protocol.StopGrace}, now)
	case seen.cancelled():
		return fail(a, cancelledUnstarted(a.Host))
	case !reached(a.NotAfter.Time, now):
		return step{attempt: a, recheck: a.NotAfter.Time}
	case seen.plan().Executor == v1alpha2.ExecutorAgent:
		return fail(a, agentUnavailable(seen.task, "has an agent that did not take the Task"))
	default:
		// If the agent claims the Task meanwhile, recording this fails with a conflict.
		return step{attempt: a, end: &attemptEnd{unclaimed: true}}
	}
}
