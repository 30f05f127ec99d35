package source

import (
	"context"
	"io"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// daemonThreads show where in the kernel each daemon is, even one that can say nothing itself.
var daemonThreads = collect.Source{
	Name:     "daemon threads",
	Scope:    collect.Node,
	Phase:    collect.AtOnce,
	Budget:   evidenceBudget,
	AskedFor: askedForBy(v1alpha2.ProfileStacks),
	Take: func(ctx context.Context, w *collect.Work) error {
		for _, d := range w.Daemons() {
			if d.Name != "" {
				w.Report(w.Gather(ctx, artifact.ThreadsFile(d.Name), func(ctx context.Context, out io.Writer) error {
					return w.Host.WriteThreads(ctx, out, d.PID)
				}))
			}
		}
		return nil
	},
}
