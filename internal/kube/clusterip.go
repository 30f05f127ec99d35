package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// servicesPerPage bounds the memory that a search of a large cluster takes.
const servicesPerPage = 500

// The prefix lengths of the largest Service ranges in common use.
const (
	largestIPv4Range = 12
	largestIPv6Range = 64
)

// serviceAt returns the Service that has an address as its ClusterIP, or nil for an address
// outside the cluster. On the user's own network a ClusterIP may be any other machine, which
// must not get a signed request. So it is an error if the address may be in a Service range
// and no Service is found.
func (c *Cluster) serviceAt(ctx context.Context, address netip.Addr) (*corev1.Service, error) {
	if address.IsLoopback() {
		return nil, nil
	}
	service, searchErr := c.searchServices(ctx, "", address)
	if apierrors.IsForbidden(searchErr) {
		service, _ = c.searchServices(ctx, c.Namespace, address) // The first error is the one to tell.
	}
	if service != nil {
		return service, nil
	}

	ranges := c.serviceRanges(ctx)
	if len(ranges) == 0 && searchErr != nil {
		ranges = c.possibleServiceRanges(ctx)
	}
	switch {
	case !slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) }):
		return nil, ctx.Err()
	case searchErr == nil:
		return nil, fmt.Errorf("%s is in the cluster's range for Services, and no Service has it", address)
	default:
		return nil, fmt.Errorf("%s may be a Service's ClusterIP, so nothing was sent to it from this machine: %w", address, searchErr)
	}
}

// teammateMayDial returns nil for an address at which the shipped roles let a user reach a store. They
// show neither Services nor their ranges, so serviceAt has only the API server's certificate to go by.
func (c *Cluster) teammateMayDial(ctx context.Context, address netip.Addr) error {
	if address.IsLoopback() {
		return nil
	}
	// Without the right to search, the certificate still tells what a teammate would do.
	if service, _ := c.serviceAt(ctx, address); service != nil {
		return ErrClusterIP
	}
	if slices.ContainsFunc(c.certifiedClusterIPs(ctx), func(first netip.Addr) bool { return largestRangeFrom(first).Contains(address) }) {
		return ErrLikeClusterIP
	}
	return ctx.Err()
}

// searchServices looks in one namespace, or in all. No field selector finds a Service's second address.
func (c *Cluster) searchServices(ctx context.Context, namespace string, address netip.Addr) (*corev1.Service, error) {
	has := func(clusterIP string) bool {
		parsed, err := netip.ParseAddr(clusterIP)
		return err == nil && parsed == address
	}
	for next := ""; ; {
		var page corev1.ServiceList
		if err := c.List(ctx, &page, client.InNamespace(namespace), client.Limit(servicesPerPage), client.Continue(next)); err != nil {
			return nil, err
		}
		for i := range page.Items {
			if slices.ContainsFunc(page.Items[i].Spec.ClusterIPs, has) {
				return &page.Items[i], nil
			}
		}
		if next = page.Continue; next == "" {
			return nil, nil
		}
	}
}

// serviceRanges returns none where the user may not read them, or Kubernetes is older than 1.33.
func (c *Cluster) serviceRanges(ctx context.Context) (ranges []netip.Prefix) {
	var list networkingv1.ServiceCIDRList
	if c.Read(ctx, "/apis/networking.k8s.io/v1/servicecidrs", &list) != nil {
		return nil
	}
	for i := range list.Items {
		for _, text := range list.Items[i].Spec.CIDRs {
			if prefix, err := netip.ParsePrefix(text); err == nil {
				ranges = append(ranges, prefix)
			}
		}
	}
	return ranges
}

// possibleServiceRanges estimates the ranges from the API server's own ClusterIP, which is
// always the first address of one. It returns none if that address cannot be learned.
func (c *Cluster) possibleServiceRanges(ctx context.Context) (ranges []netip.Prefix) {
	for _, first := range c.apiServerClusterIPs(ctx) {
		ranges = append(ranges, largestRangeFrom(first))
	}
	return ranges
}

// apiServerClusterIPs reads the Service default/kubernetes, or else the API server's certificate.
func (c *Cluster) apiServerClusterIPs(ctx context.Context) (addresses []netip.Addr) {
	var service corev1.Service
	if c.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceDefault, Name: "kubernetes"}, &service) == nil {
		for _, text := range service.Spec.ClusterIPs {
			if address, err := netip.ParseAddr(text); err == nil {
				addresses = append(addresses, address)
			}
		}
		return addresses
	}
	return c.certifiedClusterIPs(ctx)
}

// certifiedClusterIPs picks the API server's ClusterIPs from its certificate, which also names machines and load
// balancers. Theirs seldom end in 1, as the first address of a range does, since that is commonly the gateway's.
func (c *Cluster) certifiedClusterIPs(ctx context.Context) (addresses []netip.Addr) {
	for _, ip := range c.certificateIPs(ctx) {
		if address, ok := netip.AddrFromSlice(ip); ok && ip[len(ip)-1] == 1 {
			addresses = append(addresses, address.Unmap())
		}
	}
	return addresses
}

// certificateIPs returns the addresses in the API server's serving certificate. They take
// no right to read: a refusal comes with the certificate too.
func (c *Cluster) certificateIPs(ctx context.Context) []net.IP {
	server, transport, err := c.Proxy()
	if err != nil {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server, "/")+"/version", nil)
	if err != nil {
		return nil
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if response.TLS == nil || len(response.TLS.PeerCertificates) == 0 {
		return nil
	}
	return response.TLS.PeerCertificates[0].IPAddresses
}

// largestRangeFrom returns the largest Service range that can have this as its first usable
// address: 10.96.0.0/12 for 10.96.0.1, but only 10.43.0.0/16 for 10.43.0.1.
func largestRangeFrom(first netip.Addr) netip.Prefix {
	network, bits := first.Prev(), largestIPv6Range
	if first.Is4() {
		bits = largestIPv4Range
	}
	for bits < network.BitLen() && netip.PrefixFrom(network, bits).Masked().Addr() != network {
		bits++
	}
	return netip.PrefixFrom(network, bits)
}
