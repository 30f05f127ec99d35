package source

import (
	"cmp"
	"context"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// compareClocks holds the kubelet's clock against the API server's. It returns nil if either does not answer.
func compareClocks(ctx context.Context, w *collect.Work) *census.Clock {
	ctx, cancel := context.WithTimeout(ctx, w.Budget.Time)
	defer cancel()
	node, nodeErr := w.Daemon.ReadKubeletClock(ctx)
	cluster, clusterErr := w.Kubelet.ReadAPIServerClock(ctx)
	if err := cmp.Or(nodeErr, clusterErr); err != nil {
		w.Log.Info("Left out", "item", "the node's clock", "because", err)
		return nil
	}
	return &census.Clock{AheadSeconds: int64(node.AheadOf(cluster).Seconds())}
}
