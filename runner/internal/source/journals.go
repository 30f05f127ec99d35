package source

import (
	"context"
	"io"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// journals are the daemons' recent lines in systemd's journal, and in the files that they log to.
// On k3s and RKE2 the journal has only what the supervisor wrote.
var journals = collect.Source{
	Name:     "journal",
	Scope:    collect.Node,
	Phase:    collect.AtOnce,
	Budget:   evidenceBudget,
	AskedFor: askedForBy(v1alpha2.ProfileStacks),
	Take: func(ctx context.Context, w *collect.Work) error {
		for _, d := range w.Daemons() {
			if d.Name != "" {
				w.Report(w.Gather(ctx, artifact.JournalFile(d.Name), func(ctx context.Context, out io.Writer) error {
					return w.Host.WriteJournal(ctx, out, string(d.Name), d.PID)
				}))
				w.Report(w.Gather(ctx, artifact.DaemonLogFile(d.Name), func(_ context.Context, out io.Writer) error {
					return writeLogFile(w, d, out)
				}))
			}
		}
		return nil
	},
}
