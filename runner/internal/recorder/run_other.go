//go:build !linux

package recorder

import (
	"context"
	"log/slog"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Run records nothing, as only Linux has the counters.
func (*Recorder) Run(context.Context, *slog.Logger) {}

// Read finds nothing.
func (*Daemons) Read(v1alpha2.Target) DaemonReading { return DaemonReading{} }
