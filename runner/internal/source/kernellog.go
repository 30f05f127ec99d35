package source

import (
	"context"
	"io"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// kernelLog is the kernel's recent messages.
var kernelLog = collect.Source{
	Name:     "kernel log",
	Scope:    collect.Node,
	Phase:    collect.AtOnce,
	Budget:   evidenceBudget,
	AskedFor: askedForBy(v1alpha2.ProfileStacks),
	Take: func(ctx context.Context, w *collect.Work) error {
		return w.Gather(ctx, artifact.KernelLogFile, func(_ context.Context, out io.Writer) error {
			return w.Host.WriteKernelLog(out, int(w.Budget.Bytes))
		})
	},
}
