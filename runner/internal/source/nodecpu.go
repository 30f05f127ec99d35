package source

import (
	"context"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// samplingBudget is how long a sampled profile may take beyond its window.
var samplingBudget = collect.Budget{Time: responseTime}

// nodeCPU is the kernel's samples of every CPU. Its scope is not Node, so that a relay says that it is missing.
func nodeCPU(samples *sampling) collect.Source {
	return collect.Source{
		Name:     string(v1alpha2.ProfileNodeCPU),
		Scope:    collect.Assignment,
		Phase:    collect.During,
		Budget:   samplingBudget,
		AskedFor: askedForBy(v1alpha2.ProfileNodeCPU),
		Implied:  func(c *v1alpha2.Collection) bool { return c.NodeCPUImplied },
		Take: func(ctx context.Context, w *collect.Work) error {
			switch {
			case !w.Host.Available():
				return protocol.Faultf(v1alpha2.ReasonSamplingUnavailable, "the runner is not on that node")
			case w.SamplingDisabled:
				return protocol.Faultf(v1alpha2.ReasonSamplingUnavailable, "sampling was turned off")
			default:
				return samples.take(ctx, w)
			}
		},
	}
}
