package task

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestADefaultNeverPutsARequestOverItsLimit(t *testing.T) {
	memory := func(amount string) v1alpha2.ResourceAmounts {
		return v1alpha2.ResourceAmounts{Memory: new(resource.MustParse(amount))}
	}
	for want, own := range map[string]v1alpha2.Resources{
		"32Mi 256Mi": {},
		"32Mi 1Gi":   {Limits: memory("1Gi")},
		"24Mi 24Mi":  {Limits: memory("24Mi")},
		"1Gi 1Gi":    {Requests: memory("1Gi")},
	} {
		got := resources(own)
		NewWithT(t).Expect(fmt.Sprint(got.Requests.Memory(), got.Limits.Memory())).To(Equal(want))
	}
}

func TestKubeletAddress(t *testing.T) {
	g, node := NewWithT(t), &corev1.Node{}
	g.Expect(describeNode(node).KubeletAddress).To(Equal("127.0.0.1:10250"))
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = 20250
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "a"}, {Type: corev1.NodeInternalIP, Address: "2001:db8::1"}}
	g.Expect(describeNode(node).KubeletAddress).To(Equal("[2001:db8::1]:20250"))
}
