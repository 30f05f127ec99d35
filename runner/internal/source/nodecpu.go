package source

import (
	"context"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// nodeCPU is the kernel's samples of every CPU. Its scope is not Node, so that a relay says that it is missing.
var nodeCPU = collect.Source{
	Name:     string(v1alpha2.ProfileNodeCPU),
	Scope:    collect.Assignment,
	Phase:    collect.During,
	AskedFor: askedForBy(v1alpha2.ProfileNodeCPU),
	Take: func(ctx context.Context, w *collect.Work) error {
		if !w.Host.Available() {
			return protocol.Faultf(v1alpha2.ReasonSamplingUnavailable, "the runner is not on that node")
		}
		return sampleNode(ctx, w)
	},
}
