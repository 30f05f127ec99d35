package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// hostFacts are the daemons' figures in /proc, and the node's pressure.
var hostFacts = collect.Source{
	Name:  "host facts",
	Scope: collect.Node,
	Phase: collect.Before | collect.After,
	Take: func(_ context.Context, w *collect.Work) error {
		began := time.Now()
		facts, missing := w.Host.Facts()
		for _, d := range w.Daemons() {
			if process, err := d.Process(); err == nil {
				facts.Daemons[d.Name] = process
			} else {
				missing = errors.Join(missing, fmt.Errorf("no %s process: %w", d.Role, err))
			}
		}
		if missing != nil {
			w.Log.Warn("Some host facts are missing", "error", missing)
		}
		taken := hostdir.Since(began)
		w.DoneReading()

		content, err := json.MarshalIndent(facts, "", "  ")
		if err != nil {
			return collect.StorageFault(err)
		}
		return w.Save(artifact.FactsFile(w.Moment()), append(content, '\n'), taken)
	},
}
