package kube

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// servicesPerPage bounds the memory that a search of a large cluster takes.
const servicesPerPage = 500

// unrouted are the ranges, beside the private ones, that clusters give to Services
// because the internet does not route them.
var unrouted = []netip.Prefix{
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("34.118.224.0/20"), // GKE's default
}

// serviceAt returns the Service that has an address as its ClusterIP, or nil for an address
// outside the cluster. On the user's own network a ClusterIP may be any other machine, which
// must not get a signed request. So it is an error when a private address cannot be placed.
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
	contains := func(p netip.Prefix) bool { return p.Contains(address) }
	inRange := slices.ContainsFunc(ranges, contains)
	plausible := inRange || len(ranges) == 0 && (address.IsPrivate() || slices.ContainsFunc(unrouted, contains))
	switch {
	case searchErr == nil && inRange:
		return nil, fmt.Errorf("%s is in the cluster's range for Services, and no Service has it", address)
	case searchErr != nil && plausible:
		return nil, fmt.Errorf("%s may be a Service's ClusterIP, so nothing was sent to it from this machine: %w", address, searchErr)
	default:
		return nil, ctx.Err()
	}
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
