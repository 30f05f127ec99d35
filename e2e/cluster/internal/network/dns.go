package network

import (
	"net"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
	corelisters "k8s.io/client-go/listers/core/v1"
)

func serveDNS(services corelisters.ServiceLister) error {
	address := netip.AddrPortFrom(DNSIP, 53).String()
	return dns.ListenAndServe(address, "udp", dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		_ = w.WriteMsg(answer(query, services)) // The resolver asks again.
	}))
}

// answer knows only Services, and forwards nothing.
func answer(query *dns.Msg, services corelisters.ServiceLister) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative, reply.RecursionAvailable = true, true
	for _, question := range query.Question {
		switch ip := clusterIP(question.Name, services); {
		case ip == nil:
			reply.Rcode = dns.RcodeNameError
		case question.Qtype == dns.TypeA:
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: ip})
		}
	}
	return reply
}

// clusterIP resolves NAME.NAMESPACE.svc, with or without the cluster's domain.
func clusterIP(host string, services corelisters.ServiceLister) net.IP {
	host, ok := strings.CutSuffix(strings.TrimSuffix(strings.ToLower(host), Domain+"."), ".svc.")
	if !ok {
		return nil
	}
	name, namespace, _ := strings.Cut(host, ".")
	service, err := services.Services(namespace).Get(name)
	if err != nil {
		return nil
	}
	return net.ParseIP(service.Spec.ClusterIP)
}
