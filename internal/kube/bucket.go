package kube

import (
	"context"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/apiobjects"
)

// BucketObjects reads the operator's Secrets and ConfigMaps, for bucket.Connect.
func (c *Cluster) BucketObjects() bucket.Objects {
	return apiobjects.Reader{Client: c, Namespace: c.Namespace}
}

// Route is the way from this machine to one store: a port-forward if the store is behind
// one of the cluster's Services, and otherwise direct.
type Route struct {
	cluster *Cluster
	decided bool
	tunnel  *tunnel
}

// NewRoute returns a Route that has opened nothing yet.
func (c *Cluster) NewRoute() *Route { return &Route{cluster: c} }

// To is a bucket.Access's Route. Later calls share the first one's port-forward.
func (r *Route) To(ctx context.Context, endpoint string) (_ bucket.Dialer, err error) {
	if !r.decided {
		if r.tunnel, err = r.cluster.tunnelTo(ctx, endpoint); err != nil {
			return nil, err
		}
		r.decided = true
	}
	if r.tunnel == nil {
		return nil, nil
	}
	return r.tunnel.dial, nil
}

// Close ends the port-forward, if there is one.
func (r *Route) Close() {
	if r.tunnel != nil {
		r.tunnel.close()
	}
}
