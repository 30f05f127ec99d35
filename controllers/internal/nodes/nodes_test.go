package nodes

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestKubeletAddress(t *testing.T) {
	g, node := NewWithT(t), &corev1.Node{}
	g.Expect(Facts(node).KubeletAddress).To(Equal("127.0.0.1:10250"))
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = 20250
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "a"}, {Type: corev1.NodeInternalIP, Address: "2001:db8::1"}}
	g.Expect(Facts(node).KubeletAddress).To(Equal("[2001:db8::1]:20250"))
}

func TestHealthyNodesShareTheirConditions(t *testing.T) {
	g := NewWithT(t)
	trimmed := func(deadlock corev1.ConditionStatus, since int64) []corev1.NodeCondition {
		at := metav1.Unix(since, 0)
		node, err := Trim(&corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: "KernelDeadlock", Status: deadlock, Message: "long", LastTransitionTime: at, LastHeartbeatTime: at},
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Message: "posting", LastTransitionTime: at},
		}}})
		g.Expect(err).NotTo(HaveOccurred())
		return node.(*corev1.Node).Status.Conditions
	}
	g.Expect(&trimmed(corev1.ConditionFalse, 1)[0]).To(BeIdenticalTo(&trimmed(corev1.ConditionFalse, 2)[0]))
	g.Expect(trimmed(corev1.ConditionTrue, 3)).To(Equal([]corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Message: "posting"},
		{Type: "KernelDeadlock", Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(3, 0)},
	}))
}
