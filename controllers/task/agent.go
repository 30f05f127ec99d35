package task

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// offerPatience is how long an agent has to claim a Task before a Job takes over.
const offerPatience = 10 * time.Second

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

func (d *decision) wantsAgent() bool {
	if d.task.Finished() {
		return false
	}
	executor := d.plan().Executor
	return executor == v1alpha2.ExecutorAgent || executor == v1alpha2.ExecutorAuto && d.status.Executor == "" && d.agent != nil
}

func (d *decision) offer() *verdict {
	a, patience := d.attempt(), offerPatience
	if d.plan().Executor == v1alpha2.ExecutorAgent {
		patience = d.plan().StartTimeout.Duration
	}
	a.Executor, a.Host = v1alpha2.ExecutorAgent, d.node.Name
	d.stampOnce(&a.StartTimestamp, 0)
	d.stampOnce(&a.NotAfter, patience)
	if d.passed(a.NotAfter.Time) {
		return because(agentUnavailable(d.task, "has no running agent with the Run's settings"))
	}
	if d.agent != nil {
		d.status.Agent = &v1alpha2.AgentExchange{Node: nodes.Facts(d.node)}
	}
	d.report(v1alpha2.OutcomePending, "Waiting for the node's agent.")
	return nil
}

func (d *decision) followAgent() *verdict {
	a, exchange := d.attempt(), d.status.Agent
	if exchange.ClaimedBy != "" && a.Pod == nil {
		a.Pod = &v1alpha2.AgentPod{Name: exchange.ClaimedBy}
		if d.agent != nil {
			a.Pod.IP = d.agent.Status.HostIP
		}
	}
	d.stampOnce(&a.NotAfter, 0)
	switch {
	case exchange.Answer != "":
		return d.readAnswer(exchange.Answer, func(bool) v1alpha2.Problem { return runnerDied(a.Host, "the agent had to stop it") })
	case d.host == nil:
		return because(nodeGone(a.Host))
	case exchange.ClaimedBy != "" && d.agent == nil:
		d.stampOnce(&a.RunningTimestamp, 0)
		return because(runnerDied(a.Host, "the agent's pod is gone"))
	case exchange.ClaimedBy != "":
		// An agent needs no kubelet to answer, and sees stopTimestamp for itself.
		return d.followRunner(protocol.CollectTimeout(&d.plan().Collection), protocol.StopGrace)
	case d.cancelled():
		return because(cancelledUnstarted(a.Host))
	case !d.passed(a.NotAfter.Time):
	case d.plan().Executor == v1alpha2.ExecutorAgent:
		return because(agentUnavailable(d.task, "has an agent that did not take the Task"))
	default:
		// If the agent claims the Task meanwhile, recording this fails with a conflict.
		d.switchTo(v1alpha2.ExecutorJob, "The agent did not take the Task. Trying a Job.")
	}
	return nil
}
