package task

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/internal/admission"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// Each message names the cause and then the next step.

func nodeGone(node string) v1alpha2.Problem {
	return v1alpha2.ReasonNodeGone.Problemf(
		"The node %s was deleted before it answered. If the machine is still there, look in its host directory; else pick another node.", node)
}

func nodeNotReady(node *corev1.Node) v1alpha2.Problem {
	return v1alpha2.ReasonNodeNotReady.Problemf(
		"The node %s is not ready: %s. Check its kubelet and runtime, or collect over SSH with runner collect.",
		node.Name, quote(nodes.Ready(node).Message))
}

func nodeLostMidRun(node *corev1.Node) v1alpha2.Problem {
	problem := nodeNotReady(node)
	problem.Message += " Its runner had started, so first look in its host directory for what was saved."
	return problem
}

func nodeBusy(node string, other types.NamespacedName, waited time.Duration) v1alpha2.Problem {
	return v1alpha2.ReasonNodeBusy.Problemf(
		"The Run %s held the profiler on %s for all of the queueTimeout of %s. Cancel that Run, raise queueTimeout, or ask for neither CPU nor Trace.",
		other, node, waited)
}

func nodeFull(node, setting string, waited time.Duration) v1alpha2.Problem {
	return v1alpha2.ReasonNodeBusy.Problemf(
		"Other Runs or their pods held every place on %s for all of the %s of %s. Cancel some, raise %[2]s, or raise the NodeObservability's limits.maxTasksPerNode.",
		node, setting, waited)
}

func admissionDenied(namespace, node, refusal string) v1alpha2.Problem {
	verdict := admission.Explain(namespace, refusal)
	return v1alpha2.ReasonAdmissionDenied.Problemf("The API server refused the pod for %s: %s. %s", node, verdict.Detail, verdict.Remedy())
}

func imagePullFailed(node, image string, waiting *corev1.ContainerStateWaiting) v1alpha2.Problem {
	return v1alpha2.ReasonImagePullFailed.Problemf(
		"%s cannot pull %s: %s. Check the manager's RELATED_IMAGE_AGENT, and the NodeObservability's pod.imagePullSecrets.",
		node, quote(image), quote(waiting.Reason+" "+waiting.Message))
}

func podRejected(pod *corev1.Pod) v1alpha2.Problem {
	remedy := "To get onto a node that is full or under pressure, set the NodeObservability's pod.priorityClassName " +
		"to system-node-critical; the kubelet may then evict other pods."
	if pod.Status.Reason == "NodeAffinity" {
		remedy = "A default node selector was added to the pod. " + admission.SelectorAdded(pod.Namespace, pod.Spec.NodeSelector).Remedy()
	}
	return v1alpha2.ReasonPodRejected.Problemf("The kubelet on %s rejected the pod: %s. %s",
		pod.Spec.NodeName, quote(pod.Status.Reason+" "+pod.Status.Message), remedy)
}

func podNotStarted(a *v1alpha2.Attempt, pod *corev1.Pod, state corev1.ContainerState, warning *corev1.Event) v1alpha2.Problem {
	stage, suspect := "the kubelet has not taken it up", "that the kubelet is running"
	if pod == nil {
		stage, suspect = "the Job has no pod yet", "kube-controller-manager"
	} else if state.Waiting != nil {
		stage, suspect = "it is in "+quote(state.Waiting.Reason+" "+state.Waiting.Message), "the container runtime"
	}
	certainty := ""
	if pod != nil && warning == nil {
		certainty = ", as far as its kubelet has reported"
	}
	return v1alpha2.ReasonPodNotStarted.Problemf("The pod on %s did not start within %s%s: %s.%s Check %s, or raise startTimeout.",
		a.Host, a.NotAfter.Sub(a.StartTimestamp.Time), certainty, stage, quoteEvent(warning), suspect)
}

// unstartedOnUnreadyNode is nodeNotReady for a node that had a pod to start.
func unstartedOnUnreadyNode(node *corev1.Node, warning *corev1.Event) v1alpha2.Problem {
	problem := nodeNotReady(node)
	problem.Message += quoteEvent(warning)
	return problem
}

// quoteEvent returns a sentence, after a space, or nothing if there is no Event.
func quoteEvent(warning *corev1.Event) string {
	if warning == nil {
		return ""
	}
	return fmt.Sprintf(" The pod's Event %s says: %s.", quote(warning.Reason), quote(warning.Message))
}

func apiServerAway(a *v1alpha2.Attempt, cause string) v1alpha2.Problem {
	return v1alpha2.ReasonPodNotStarted.Problemf("The pod for %s could not be created in time: %s. Check the API server and etcd, then create a new Run.",
		a.Host, quote(strings.TrimPrefix(cause, "Error creating: ")))
}

func jobDeleted(a *v1alpha2.Attempt) v1alpha2.Problem {
	return v1alpha2.ReasonJobDeleted.Problemf(
		"Someone deleted the Job %s before %s answered. What it had saved is still on the node. Create a new Run to collect again.",
		a.Job, a.Host)
}

func runnerDied(node, cause string) v1alpha2.Problem {
	return problemsOf([]protocol.Fault{{Reason: v1alpha2.ReasonRunnerDied, Detail: cause}}, node)[0]
}

func runnerOutdated(host string, profiles []string) v1alpha2.Problem {
	return v1alpha2.ReasonRunnerOutdated.Problemf(
		"The runner on %s left out %s, as its image is from an earlier release. "+
			"Have an administrator unset the manager's RELATED_IMAGE_AGENT, or set it to the manager's own image.", host, strings.Join(profiles, " and "))
}

func agentUnavailable(t *task, what string) v1alpha2.Problem {
	return v1alpha2.ReasonAgentUnavailable.Problemf(
		"After %s, %s %s. See kubectl -n %s get pods -l app=nodeobservability -o wide, or use executor: Auto.",
		t.Spec.Plan.StartTimeout.Duration, t.Spec.NodeName, what, t.Namespace)
}

func noRelayHost(node string) v1alpha2.Problem {
	return v1alpha2.ReasonNoMatchingNodes.Problemf(
		"No other Ready node within the NodeObservability's nodeSelector can relay for %s. Use kubectl nodeobs run --direct.", node)
}

// withRelayResult adds to the cause of a relay what came of it.
func withRelayResult(cause v1alpha2.Problem, host string, collected int) v1alpha2.Problem {
	if collected > 0 {
		cause.Message += fmt.Sprintf(" A relay collected its kubelet's profiles, which are on %s.", host)
	} else {
		cause.Message += " A relay got nothing either."
	}
	return cause
}

func cancelledUnstarted(node string) v1alpha2.Problem {
	return v1alpha2.ReasonCancelled.Problemf("The Run was cancelled before %s began. Create a new Run to collect from it.", node)
}

func cancelledWith(node string, collected int) v1alpha2.Problem {
	return v1alpha2.ReasonCancelled.Problemf("The Run was cancelled while %s was collecting. Profiles kept: %d. Create a new Run for the rest.",
		node, collected)
}

func cancelledUnanswered(node string) v1alpha2.Problem {
	return v1alpha2.ReasonCancelled.Problemf("The Run was cancelled, and %s did not answer. Look in its host directory for what it had saved.",
		node)
}

func problemsOf(faults []protocol.Fault, node string) (problems []v1alpha2.Problem) {
	for _, fault := range faults {
		problems = append(problems, fault.Problem(node))
	}
	return problems
}

// quote fits another program's words into a sentence.
func quote(text string) string {
	return strings.TrimRight(protocol.Detail(text), ".")
}
