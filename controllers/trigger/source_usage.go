package trigger

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// usageSource says that no agent reports usage.
type usageSource struct{}

func (usageSource) kind() v1alpha2.SourceKind { return v1alpha2.SourceUsage }

func (usageSource) forget(client.ObjectKey) {}

func (usageSource) look(context.Context, *observation) sighting {
	return sighting{problems: []v1alpha2.Problem{v1alpha2.ReasonAgentUnavailable.Problemf(
		"A usage source needs an agent that reports usage, and none does. Remove it from spec.when.")}}
}
