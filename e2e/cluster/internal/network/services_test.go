package network

import (
	"net"
	"net/netip"
	"testing"

	"github.com/miekg/dns"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

func service(namespace, clusterIP string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		Spec: corev1.ServiceSpec{ClusterIP: clusterIP, Ports: []corev1.ServicePort{
			{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP},
			{Name: "quic", Port: 443, Protocol: corev1.ProtocolUDP},
		}},
	}
}

func endpointSlice(namespace, ip string, ready bool) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		Ports: []discoveryv1.EndpointPort{
			{Name: new("quic"), Port: new(int32(8443))},
			{Name: new("http"), Port: new(int32(8080))},
		},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: &ready}}},
	}
}

func TestRoutesLeadToReadyBackends(t *testing.T) {
	got := routesFor(
		[]*corev1.Service{service("up", "10.96.1.1"), service("down", "10.96.1.2"), service("headless", "None")},
		[]*discoveryv1.EndpointSlice{
			endpointSlice("up", "10.244.1.2", true),
			endpointSlice("up", "10.244.1.3", false),
			endpointSlice("up", "10.244.2.2", true),
			endpointSlice("down", "10.244.1.4", false),
			endpointSlice("headless", "10.244.1.5", true),
		})
	address := netip.MustParseAddrPort
	NewWithT(t).Expect(got).To(Equal(routes{
		address("10.96.1.1:80"): {address("10.244.1.2:8080"), address("10.244.2.2:8080")},
	}))
}

func TestDNSAnswersForServicesOnly(t *testing.T) {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	NewWithT(t).Expect(store.Add(service("shop", "10.96.1.1"))).To(Succeed())

	for _, tc := range []struct {
		name  string
		qtype uint16
		rcode int
		want  string
	}{
		{"web.shop.svc.", dns.TypeA, dns.RcodeSuccess, "10.96.1.1"},
		{"WEB.shop.svc.cluster.local.", dns.TypeA, dns.RcodeSuccess, "10.96.1.1"},
		{"web.shop.svc.", dns.TypeAAAA, dns.RcodeSuccess, ""},
		{"web.shop.svc.svc.cluster.local.", dns.TypeA, dns.RcodeNameError, ""},
		{"web.other.svc.", dns.TypeA, dns.RcodeNameError, ""},
		{"example.com.", dns.TypeA, dns.RcodeNameError, ""},
	} {
		t.Run(dns.TypeToString[tc.qtype]+" "+tc.name, func(t *testing.T) {
			g := NewWithT(t)
			reply := answer(new(dns.Msg).SetQuestion(tc.name, tc.qtype), corelisters.NewServiceLister(store))
			g.Expect(reply.Rcode).To(Equal(tc.rcode))
			if tc.want == "" {
				g.Expect(reply.Answer).To(BeEmpty())
			} else {
				g.Expect(reply.Answer).To(ConsistOf(HaveField("A", net.ParseIP(tc.want))))
			}
		})
	}
}
