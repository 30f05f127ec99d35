package admission

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// Cause is what stands in a pod's way.
type Cause string

// The causes.
const (
	PodSecurity Cause = "PodSecurity"
	// NodeSelector is a default that admission adds to the pod. The API server accepts
	// such a pod, and the kubelet of a node that does not match rejects it.
	NodeSelector Cause = "NodeSelector"
	// SCC is OpenShift's security context constraints.
	SCC Cause = "SCC"
	// Quota is a ResourceQuota or a LimitRange.
	Quota          Cause = "Quota"
	ServiceAccount Cause = "ServiceAccount"
	PriorityClass  Cause = "PriorityClass"
	// Webhook is an admission webhook or a ValidatingAdmissionPolicy.
	Webhook Cause = "Webhook"
	Other   Cause = "Other"
)

// Verdict is what admission makes of a runner's pod. The zero Verdict admits it.
type Verdict struct {
	Cause Cause
	// Detail is the refusal in one line, with no full stop.
	Detail string
	// Advice says what to do, in sentences, where Commands are not the whole of it.
	Advice string
	// Commands fix the cause when run in a shell as they are. There are none where the
	// fix takes a decision.
	Commands []string
	// Selector is what was added to the pod, where the Cause is NodeSelector.
	Selector labels.Set
}

// Admitted reports whether the pod would get onto any node.
func (v Verdict) Admitted() bool { return v.Cause == "" }

// Bars reports whether the pod would be kept off a node.
func (v Verdict) Bars(node *corev1.Node) bool {
	if v.Cause == NodeSelector {
		return !v.Selector.AsSelectorPreValidated().Matches(labels.Set(node.Labels))
	}
	return !v.Admitted()
}

// Remedy returns the advice and then the commands, which end the text so that they are easy to copy.
func (v Verdict) Remedy() string {
	if len(v.Commands) == 0 {
		return v.Advice
	}
	return strings.TrimSpace(v.Advice + " Run: " + strings.Join(v.Commands, " && "))
}

// String names the cause and the next step.
func (v Verdict) String() string {
	if v.Admitted() {
		return "The runner's pods are admitted."
	}
	return fmt.Sprintf("The runner's pods would be refused: %s. %s", v.Detail, v.Remedy())
}

// webhookSigns are the API server's words around those of a webhook or a policy.
var webhookSigns = []string{`admission webhook "`, "failed calling webhook", "ValidatingAdmissionPolicy"}

var violation = regexp.MustCompile(`violates PodSecurity "[\w:.]+"`)

// Explain returns the verdict in the text of a refusal. Admission gives no code for its
// cause, and a Job's FailedCreate Event has nothing but the text.
func Explain(namespace, refusal string) Verdict {
	refusal = strings.TrimPrefix(refusal, "Error creating: ")
	refusal = strings.TrimPrefix(refusal, fmt.Sprintf("pods %q is forbidden: ", probeName))
	v := Verdict{Detail: strings.TrimRight(protocol.Detail(refusal), ".")}
	switch has := func(signs ...string) bool { return containsAny(refusal, signs...) }; {
	case has(webhookSigns...): // First, as its own words can be anything.
		v.Cause = Webhook
		v.Advice = fmt.Sprintf("Have that webhook or policy admit privileged pods in the namespace %s, or exempt the namespace from it.", namespace)
	case has("violates PodSecurity"):
		v.Cause = PodSecurity
		v.Detail = cmp.Or(violation.FindString(refusal), v.Detail) // The rest lists all that a privileged pod is.
		v.Commands = []string{fmt.Sprintf("kubectl label namespace %s pod-security.kubernetes.io/enforce=privileged --overwrite", namespace)}
	case has("security context constraint"):
		v.Cause = SCC
		v.Commands = []string{fmt.Sprintf("oc adm policy add-scc-to-user privileged -z %s -n %s", v1alpha2.RunnerServiceAccount, namespace)}
	case has("error looking up service account"):
		v.Cause = ServiceAccount
		v.Advice = "If its roles are gone too, install the operator again."
		v.Commands = []string{fmt.Sprintf("kubectl -n %s create serviceaccount %s", namespace, v1alpha2.RunnerServiceAccount)}
	case has("no PriorityClass with name", "insufficient quota to match these scopes"):
		v.Cause = PriorityClass
		v.Advice = "Make the class in the NodeObservability's pod.priorityClassName available, or do without it."
		v.Commands = []string{fmt.Sprintf(`kubectl patch nodeobservability %s --type=merge -p '{"spec":{"pod":{"priorityClassName":null}}}'`, v1alpha2.ConfigName)}
	case has("quota", " usage per ", "limit to request ratio"):
		v.Cause = Quota
		v.Advice = fmt.Sprintf("Raise the quota, lower parallelism, or set the NodeObservability's pod.resources to fit. "+
			"See kubectl -n %s describe resourcequota,limitrange.", namespace)
	case has("is invalid"):
		v.Cause, v.Advice = Other, "Correct the NodeObservability's pod settings."
	default:
		v.Cause, v.Advice = Other, fmt.Sprintf("Allow privileged Jobs and pods in the namespace %s.", namespace)
	}
	return v
}

// SelectorAdded returns the verdict on a pod that was given a node selector.
func SelectorAdded(namespace string, selector labels.Set) Verdict {
	return Verdict{
		Cause:    NodeSelector,
		Selector: selector,
		Detail:   fmt.Sprintf("the cluster adds the node selector %q to them, which keeps them off other nodes", protocol.Detail(selector.String())),
		// The first annotation is OpenShift's, and the second that of the PodNodeSelector plugin.
		Commands: []string{fmt.Sprintf("kubectl annotate namespace %s openshift.io/node-selector= scheduler.alpha.kubernetes.io/node-selector= --overwrite", namespace)},
	}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
