package admission

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The controllers' suite has the refusals that a plain API server can be made to give.
func TestExplain(t *testing.T) {
	for refusal, want := range map[string]struct {
		cause  Cause
		remedy string
	}{
		`pods "x" is forbidden: unable to validate against any security context constraint: [provider "privileged": Forbidden: not usable by user or serviceaccount]`: {
			SCC, "Run: oc adm policy add-scc-to-user privileged -z node-observability-runner -n ops"},
		`admission webhook "policy.example.com" denied the request: it violates PodSecurity`: {Webhook, "exempt the namespace"},
		`Internal error occurred: failed calling webhook "policy.example.com": no endpoints`: {Webhook, "exempt the namespace"},
		`pods "x" is forbidden: insufficient quota to match these scopes: [{PriorityClass}]`: {PriorityClass, "priorityClassName"},
		`pods "x" is forbidden: failed quota: compute: must specify limits.cpu for: runner`:  {Quota, "pod.resources"},
		`Pod "x" is invalid: spec.dnsPolicy`:                                                 {Other, "pod settings"},
		`pods "x" is forbidden: something new`:                                               {Other, "the namespace ops"},
	} {
		g, got := NewWithT(t), Explain("ops", "Error creating: "+refusal)
		g.Expect(got.Cause).To(Equal(want.cause), refusal)
		g.Expect(got.Detail).To(Equal(refusal))
		g.Expect(got.Remedy()).To(ContainSubstring(want.remedy))
	}
}

func TestASelectorBarsOnlyTheNodesThatItLeavesOut(t *testing.T) {
	g, node := NewWithT(t), &corev1.Node{}
	node.Labels = labels.Set{corev1.LabelOSStable: "linux"}
	g.Expect(SelectorAdded("ops", labels.Set{corev1.LabelOSStable: "linux"}).Bars(node)).To(BeFalse())
	g.Expect(SelectorAdded("ops", labels.Set{"node-role.kubernetes.io/worker": ""}).Bars(node)).To(BeTrue())
}

func TestExplainHidesAQuotedPassword(t *testing.T) {
	verdict := Explain("ops", `admission webhook "w" denied the request: HTTPS_PROXY is "http://me:hunter@2@proxy.test/" in app:1@sha256:0`)
	NewWithT(t).Expect(verdict.Detail).To(HaveSuffix(`"http://***@proxy.test/" in app:1@sha256:0`))
}
