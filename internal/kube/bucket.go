package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/apiobjects"
)

// BucketObjects reads the operator's Secrets and ConfigMaps, for bucket.Connect.
func (c *Cluster) BucketObjects() bucket.Objects {
	return apiobjects.Reader{Client: c, Namespace: c.Namespace}
}

// ErrClusterIP says that an endpoint does not tell whose Service it is to those who may not list Services.
var ErrClusterIP = errors.New("it is a Service's ClusterIP, which only someone who may list Services can find")

// ErrLikeClusterIP says that those who may not list Services must take an endpoint for one's ClusterIP, though it may not be.
var ErrLikeClusterIP = errors.New("its address may be in the cluster's range for Services, so someone who may not list those sends nothing to it")

// Route is the way from this machine to stores. One behind a Service of the cluster is reached by a
// port-forward or, for a user who has no right to that, by the API server's proxy. Any other is reached directly.
type Route struct {
	cluster *Cluster
	// ways are by endpoint.
	ways    map[string]bucket.Way
	tunnels []*tunnel
}

// NewRoute returns a Route that has opened nothing yet.
func (c *Cluster) NewRoute() *Route { return &Route{cluster: c, ways: map[string]bucket.Way{}} }

// To is a bucket.Access's Route. Later calls for an endpoint share the first one's port-forward.
func (r *Route) To(ctx context.Context, endpoint string) (bucket.Way, error) {
	if way, found := r.ways[endpoint]; found {
		return way, nil
	}
	u, err := url.Parse(endpoint)
	if err != nil {
		return bucket.Way{}, err
	}
	way, err := r.find(ctx, u)
	if err == nil {
		r.ways[endpoint] = way
	}
	return way, err
}

// find prefers the port-forward, which can write and lets this machine verify the store's certificate.
func (r *Route) find(ctx context.Context, endpoint *url.URL) (way bucket.Way, _ error) {
	c, host := r.cluster, endpoint.Hostname()
	var proxyErr error
	if service, _ := serviceOf(host, c.Namespace); service.Name != "" && !resolvesHere(ctx, host) && c.mayNotForward(ctx, service) {
		if way.Gateway, proxyErr = c.storeProxy(ctx, service.Namespace, endpoint); proxyErr == nil {
			return way, nil
		}
	}
	// A short name may be outside the cluster after all, and a user may have the right to forward to single pods.
	t, err := c.tunnelTo(ctx, endpoint)
	if err != nil {
		return way, cmp.Or(proxyErr, err)
	}
	if t != nil {
		r.tunnels, way.Dial = append(r.tunnels, t), t.dial
	} else if proxyErr != nil {
		return way, c.unlessReachable(ctx, endpoint, proxyErr)
	}
	return way, nil
}

// Close ends the port-forwards.
func (r *Route) Close() {
	for _, t := range r.tunnels {
		t.close()
	}
}

// TeammateRoute goes, whatever the user's rights, the way of someone outside the
// cluster who has only the roles of config/rbac, and so no port-forward.
type TeammateRoute struct {
	Cluster *Cluster
	// ProxyNamespace is the store's, once To has found a way through the API server's proxy.
	ProxyNamespace string
}

// To is a bucket.Access's Route.
func (r *TeammateRoute) To(ctx context.Context, endpoint string) (way bucket.Way, _ error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return way, err
	}
	c := r.Cluster
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return way, c.teammateMayDial(ctx, address.Unmap())
	}
	key, certain := serviceOf(u.Hostname(), c.Namespace)
	if key.Name == "" {
		return way, nil
	}
	gateway, proxyErr := c.storeProxy(ctx, key.Namespace, u)
	if proxyErr == nil {
		r.ProxyNamespace = key.Namespace
		return bucket.Way{Gateway: gateway}, nil
	}
	if certain || c.Get(ctx, key, &corev1.Service{}) == nil {
		return way, proxyErr
	}
	return way, c.unlessReachable(ctx, u, proxyErr)
}

// unlessReachable is for a short name that the API server's proxy does not lead to. It returns proxyErr
// if the name is known not to exist outside the cluster either, and nil if it is worth a direct try.
func (c *Cluster) unlessReachable(ctx context.Context, endpoint *url.URL, proxyErr error) error {
	// An HTTP proxy resolves names that this machine cannot.
	if proxy, err := httpproxy.FromEnvironment().ProxyFunc()(endpoint); proxy == nil && err == nil {
		_, err = c.lookupHost(ctx, endpoint.Hostname())
		if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
			return fmt.Errorf("%s does not resolve on this machine, so it is taken for a Service: %w", endpoint.Hostname(), proxyErr)
		}
	}
	return nil
}
