package source

import (
	"context"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// blockedTasks are the node's threads in uninterruptible sleep. They are the most perishable
// evidence of a hang, so the first list is taken before the daemons have even been found.
var blockedTasks = collect.Source{
	Name:     "blocked tasks",
	Scope:    collect.Node,
	Phase:    collect.AtOnce,
	Budget:   evidenceBudget,
	AskedFor: askedForBy(v1alpha2.ProfileStacks),
	Take: func(ctx context.Context, w *collect.Work) error {
		return w.AtStartMiddleAndEnd(ctx, func(n int) error {
			return w.Gather(ctx, artifact.BlockedTasksFile(n), w.Host.WriteBlockedTasks)
		})
	},
}
