package cli

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/nodeobs/node-observability-operator/internal/kube"
)

var errNoCluster = errors.New("there is no kubeconfig: set KUBECONFIG, or read a bucket with no cluster by its s3:// URL")

// connection is the cluster that the user's flags choose.
type connection struct {
	kubeFlags         *genericclioptions.ConfigFlags
	operatorNamespace string
	// cluster is nil until connect has succeeded.
	cluster *kube.Cluster
}

// connect returns the cluster of kubectl's flags.
func (c *connection) connect(ctx context.Context) (*kube.Cluster, error) {
	if c.cluster != nil {
		return c.cluster, nil
	}
	// With nothing configured, client-go would try localhost:8080.
	if raw, err := c.kubeFlags.ToRawKubeConfigLoader().RawConfig(); err == nil && len(raw.Clusters) == 0 && *c.kubeFlags.APIServer == "" && !kube.InsideCluster() {
		return nil, errNoCluster
	}
	config, err := c.kubeFlags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	cluster, err := kube.Connect(ctx, config, c.operatorNamespace)
	if err == nil {
		c.cluster = cluster
	}
	return c.cluster, err
}

// namespace is that of the Runs. It needs connect.
func (c *connection) namespace() string { return cmp.Or(*c.kubeFlags.Namespace, c.cluster.Namespace) }
