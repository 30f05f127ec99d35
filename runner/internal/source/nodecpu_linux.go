package source

import (
	"bytes"
	"cmp"
	"context"
	"runtime/debug"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/nodecpu"
)

// sampleNode brings the file up to date after each slice of a long window, so that a crash costs only the last.
func sampleNode(ctx context.Context, w *collect.Work) (err error) {
	// It parses whatever programs the node has, and a bug there must not cost the other profiles.
	defer func() {
		if problem := recover(); problem != nil {
			w.Log.Error("Panicked", "item", v1alpha2.ProfileNodeCPU, "stack", string(debug.Stack()))
			err = protocol.Faultf(v1alpha2.ReasonSamplingIncomplete, "a bug in the runner: %v", problem)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	daemons := map[int]artifact.Daemon{}
	for _, d := range w.Daemons() {
		if d.PID != 0 {
			daemons[d.PID] = d.Name
		}
	}
	recorder, err := nodecpu.Start(w.Host, daemons)
	if err != nil {
		return protocol.Faultf(v1alpha2.ReasonSamplingUnavailable, "%w", err)
	}
	defer recorder.Close()

	var elapsed time.Duration
	for _, length := range sliceLengths(w.Duration.Duration, w.Timeouts.Slice) {
		elapsed += length
		stopped := recorder.Record(ctx, elapsed)
		if err = cmp.Or(saveNodeCPU(w, recorder), stopped); err != nil {
			break
		}
	}
	if lacks := recorder.Shortfalls(); len(lacks) > 0 {
		w.Warn(protocol.Faultf(v1alpha2.ReasonSamplingIncomplete, "%s", strings.Join(lacks, "; ")))
	}
	return err
}

func saveNodeCPU(w *collect.Work, recorder *nodecpu.Recorder) error {
	var packed bytes.Buffer
	if err := recorder.WriteProfile(&packed); err != nil {
		return err
	}
	return w.Save(artifact.NodeCPUProfile.Pattern, packed.Bytes(), recorder.Window())
}
