package daemon

import (
	"context"
	"io"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// StackRoute is the way to a daemon's goroutines: the path that serves them, or one of the other two values.
type StackRoute string

// The routes.
const (
	NoStacks StackRoute = ""
	// BySignal has a runtime write them to a file.
	BySignal StackRoute = "SIGUSR1"
	byPprof  StackRoute = "/debug/pprof/goroutine?debug=2"
	// byCRIOPath needs no flag, from CRI-O 1.32 on. Its neighbour /debug/heap is no
	// fallback for anything: it freezes CRI-O, and holds its secrets.
	byCRIOPath StackRoute = "/debug/goroutines"
)

// maxDumpSize is where Go itself cuts a goroutine dump.
const maxDumpSize = 64 << 20

// FindStacks sets Stacks, given how Connect went.
func (d *Daemon) FindStacks(ctx context.Context, allowSignal bool, timeout time.Duration) {
	reason := protocol.ReasonOf(d.dialErr)
	off, stuck := reason == v1alpha2.ReasonProfilingDisabled, reason == v1alpha2.ReasonTargetTimeout
	switch {
	case ctx.Err() != nil:
	case d.dialErr == nil:
		d.Stacks = byPprof
	case d.Role != v1alpha2.TargetRuntime:
	case off && d.Name == artifact.CRIO && d.Answered() && d.serves(ctx, string(byCRIOPath), timeout):
		d.Stacks = byCRIOPath
	// A stopped process would act on the signal only later, and leave its dump behind.
	case allowSignal && (off || stuck) && d.ownsSocket && !d.host.Stopped(d.PID):
		d.Stacks = BySignal
	}
}

// serves reports false only if the daemon says that it has no such path.
func (d *Daemon) serves(ctx context.Context, path string, timeout time.Duration) bool {
	body, err := d.endpoint.get(ctx, path, timeout)
	if err != nil {
		return protocol.ReasonOf(err) != v1alpha2.ReasonProfilingDisabled
	}
	defer body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(body, maxDumpSize)) // CRI-O would log a broken pipe.
	return true
}
