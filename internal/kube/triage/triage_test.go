package triage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// node is Ready and runs containerd. A trait is a condition such as "Ready:False", a label such as "a=b", "cri-o" or "cordoned".
func node(name string, traits ...string) corev1.Node {
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
	n.Status.NodeInfo.ContainerRuntimeVersion = "containerd://1.7.2"
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, trait := range traits {
		kind, status, isCondition := strings.Cut(trait, ":")
		condition := corev1.NodeCondition{
			Type: corev1.NodeConditionType(kind), Status: corev1.ConditionStatus(status), LastTransitionTime: metav1.NewTime(noon.Add(-5 * time.Minute)),
		}
		switch key, value, isLabel := strings.Cut(trait, "="); {
		case isLabel:
			n.Labels[key] = value
		case kind == "Ready":
			n.Status.Conditions[0] = condition
		case isCondition:
			n.Status.Conditions = append(n.Status.Conditions, condition)
		case trait == "cordoned":
			n.Spec.Unschedulable = true
		default:
			n.Status.NodeInfo.ContainerRuntimeVersion = trait + "://1.34.0"
		}
	}
	return n
}

func warning(host, reason, message string, ago time.Duration) corev1.Event {
	return corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: "cart"},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(noon.Add(-ago)),
		Source: corev1.EventSource{Component: "kubelet", Host: host},
	}
}

func fleetOf(reach map[string]string, nodes ...corev1.Node) *fleet {
	return &fleet{all: nodes, allowed: allowedBy(&v1alpha2.NodeObservabilitySpec{NodeSelector: reach}, nodes), now: noon}
}

func TestPeers(t *testing.T) {
	const pool, size, server = "karpenter.sh/nodepool=gpu", corev1.LabelInstanceTypeStable + "=large", "node-role.kubernetes.io/control-plane=true"
	for name, test := range map[string]struct {
		fleet *fleet
		want  []string
	}{
		"the same pool comes first, and then the same size": {fleetOf(nil, node("x", pool, size), node("a"), node("b", size), node("c", pool)), []string{"c", "b"}},
		"a cordoned node comes last":                        {fleetOf(nil, node("x"), node("a", "cordoned"), node("b"), node("c")), []string{"b", "c"}},
		"no other role or runtime":                          {fleetOf(nil, node("x"), node("a", server), node("b", "cri-o"), node("c")), []string{"c"}},
		"no unwell node":                                    {fleetOf(nil, node("x", "Ready:False"), node("a", "Ready:Unknown"), node("b", "DiskPressure:True"), node("c")), []string{"c"}},
		"none beyond the administrator's reach":             {fleetOf(map[string]string{"in": "y"}, node("x", "in=y"), node("a"), node("b", "in=y")), []string{"b"}},
		"no Windows node":                                   {fleetOf(nil, node("x"), node("a", corev1.LabelOSStable+"=windows")), nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			choice, err := test.fleet.choose(Request{Nodes: &v1alpha2.NodeSelection{Names: []string{"x"}}, Peers: 2})
			g.Expect(choice.Peers, err).To(Equal(test.want))
			g.Expect(choice.Nodes.Names).To(Equal(append([]string{"x"}, test.want...)))
			g.Expect(choice.Notes).To(HaveLen(1))
		})
	}
}

func TestOnlyASingleNodeGetsPeers(t *testing.T) {
	g, f := NewWithT(t), fleetOf(nil, node("a", "only=a", "pair=y"), node("b", "pair=y"), node("c"))
	matching := func(key, value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	}
	for _, selection := range []v1alpha2.NodeSelection{{}, {Names: []string{"a", "b"}}, {Selector: matching("pair", "y")}, {Sample: 2}} {
		g.Expect(f.choose(Request{Nodes: &selection, Peers: 2})).To(Equal(Choice{Nodes: selection}))
	}
	g.Expect(f.choose(Request{Nodes: &v1alpha2.NodeSelection{Names: []string{"a"}}})).To(HaveField("Peers", BeEmpty()))
	g.Expect(f.choose(Request{Nodes: &v1alpha2.NodeSelection{Selector: matching("only", "a")}, Peers: 1})).
		To(HaveField("Nodes", v1alpha2.NodeSelection{Names: []string{"a", "b"}}))
}

func TestUnwellNodes(t *testing.T) {
	g, f := NewWithT(t), fleetOf(nil,
		node("apps"), node("old-news"), node("quiet", "EtcdIsVoter:True", "KernelReady:True", "KernelDeadlock:False"),
		node("sandbox"), node("deadlock", "KernelDeadlock:True"), node("eks", "StorageReady:False"), node("silent", "Ready:Unknown"))
	f.events = clusterfacts.EventsOf([]corev1.Event{
		warning("apps", "BackOff", "", 0), warning("apps", "Unhealthy", "Liveness probe failed: timed out", 0),
		warning("apps", "Failed", "Failed to pull image: context deadline exceeded", 0),
		warning("old-news", "FailedKillPod", "", time.Hour), warning("sandbox", "FailedCreatePodSandBox", "", 30*time.Second),
	}, noon)
	g.Expect(f.choose(Request{Peers: 2})).To(Equal(Choice{
		Nodes: v1alpha2.NodeSelection{Names: []string{"silent", "deadlock", "eks", "sandbox"}}, NotReady: []string{"silent"},
		Notes: []string{
			"silent looks unwell: Ready is Unknown for 5m.", "deadlock looks unwell: KernelDeadlock is True for 5m.",
			"eks looks unwell: StorageReady is False for 5m.", "sandbox looks unwell: the Event FailedCreatePodSandBox 30s ago.",
		},
	}))
}

func TestHowManyNodesAreTaken(t *testing.T) {
	for _, test := range []struct {
		nodes, unwell, want int
		says                string
	}{
		{3, 0, 3, "No node looks unwell, so all are taken."},
		{40, 0, MaxNodes, "10 of the 40 are taken at random"},
		{40, 1, 3, "Comparing n0 with n1, n10."},
		{40, 25, MaxNodes, "15 more look unwell"},
	} {
		var nodes []corev1.Node
		for i := range test.nodes {
			nodes = append(nodes, node(fmt.Sprint("n", i), "PIDPressure:"+map[bool]string{true: "True", false: "False"}[i < test.unwell]))
		}
		NewWithT(t).Expect(fleetOf(nil, nodes...).choose(Request{Peers: 2})).
			To(And(HaveField("Nodes.Names", HaveLen(test.want)), HaveField("Notes", ContainElement(ContainSubstring(test.says)))))
	}
	NewWithT(t).Expect(fleetOf(map[string]string{"in": "y"}, node("a")).choose(Request{})).Error().To(MatchError(ContainSubstring("nodeSelector")))
}
