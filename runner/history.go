package runner

import (
	"context"
	"log/slog"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/recorder"
)

// History is what a resident runner remembers of its node's last minutes. The zero History remembers nothing.
type History struct {
	daemons  *recorder.Daemons
	recorder *recorder.Recorder
}

// KeepHistory reads a node's counters every few seconds, in the background, until ctx ends.
func KeepHistory(ctx context.Context, node Host, log *slog.Logger) History {
	h := History{daemons: recorder.NewDaemons(host.Host(node))}
	h.recorder = recorder.New(h.daemons)
	go h.recorder.Run(ctx, log)
	return h
}

// Meter returns a function that tells what a daemon uses now, for one goroutine. It shares the History's search for their processes.
func (h History) Meter() func(v1alpha2.Target) (cores float64, residentBytes int64) {
	return recorder.NewMeter(h.daemons).Read
}
