package nodes

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestKubeletAddress(t *testing.T) {
	g, node := NewWithT(t), &corev1.Node{}
	g.Expect(Facts(node).KubeletAddress).To(Equal("127.0.0.1:10250"))
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = 20250
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "a"}, {Type: corev1.NodeInternalIP, Address: "2001:db8::1"}}
	g.Expect(Facts(node).KubeletAddress).To(Equal("[2001:db8::1]:20250"))
}
