package kube

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/apiobjects"
)

// BucketObjects reads the operator's Secrets and ConfigMaps, for bucket.Connect.
func (c *Cluster) BucketObjects() bucket.Objects {
	return apiobjects.Reader{Client: c, Namespace: c.Namespace}
}

// ErrClusterIP says that an endpoint does not tell whose Service it is to those who may not list Services.
var ErrClusterIP = errors.New("it is a Service's ClusterIP, which only someone who may list Services can find")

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
	}
	return way, nil
}

// Close ends the port-forwards.
func (r *Route) Close() {
	for _, t := range r.tunnels {
		t.close()
	}
}

// TeammateRoute is a bucket.Access's Route. Whatever the user's rights, it goes the way of
// someone outside the cluster who has only the roles of config/rbac, and so no port-forward.
func (c *Cluster) TeammateRoute(ctx context.Context, endpoint string) (way bucket.Way, _ error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return way, err
	}
	var proxyErr error
	if service, certain := serviceOf(u.Hostname(), c.Namespace); service.Name != "" {
		if way.Gateway, proxyErr = c.storeProxy(ctx, service.Namespace, u); proxyErr == nil || certain {
			return way, proxyErr
		}
	}
	service, err := c.findService(ctx, u.Hostname())
	if service != nil {
		return way, cmp.Or(proxyErr, ErrClusterIP)
	}
	return way, err
}
