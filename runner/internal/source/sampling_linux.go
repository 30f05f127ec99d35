package source

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/nodecpu"
)

// urgentOvertime is how long after the window a diagnosis waits for its samples.
const urgentOvertime = 4 * time.Second

// sampling is the one sampler that a collection's sources share. It does nothing until one of them needs it.
type sampling struct {
	opening sync.Once
	sampler *nodecpu.Sampler
}

// take saves the samples of the work's daemon, or else of the whole node. It brings the file up to
// date after each slice of a long window, so that a crash costs only the last.
func (s *sampling) take(ctx context.Context, w *collect.Work) error {
	s.opening.Do(func() { s.sampler = newSampler(w) })
	request := nodecpu.Request{Slices: sliceLengths(w.Duration.Duration, w.Timeouts.Slice), Overtime: w.Budget.Time}
	if w.Urgent {
		request.Overtime = min(request.Overtime, urgentOvertime)
	}
	file, save := artifact.NodeCPUProfile.Pattern, w.Save
	if w.Daemon != nil {
		request.Daemon = w.Daemon.Name
		file, save = artifact.ProfileFile(w.Daemon.Name, string(v1alpha2.ProfileCPU)), w.SaveSampled
	}

	var lacks []string
	var saveErr error
	err := s.sampler.Take(ctx, request, func(p nodecpu.Profile) error {
		if lacks, saveErr = p.Shortfalls, checkRoomIfImplied(w, len(p.Packed)); saveErr == nil {
			saveErr = save(file, p.Packed, p.Window)
		}
		return saveErr
	})
	if len(lacks) > 0 {
		w.Warn(protocol.Faultf(v1alpha2.ReasonSamplingIncomplete, "%s", strings.Join(lacks, "; ")))
	}
	if bug, panicked := errors.AsType[nodecpu.PanicError](err); panicked {
		w.Log.Error("Panicked", "file", file, "stack", bug.Stack)
	}
	switch _, refused := errors.AsType[nodecpu.StartError](err); {
	case err == nil || saveErr != nil || errors.Is(err, context.Canceled):
		return err
	case refused:
		return protocol.Faultf(v1alpha2.ReasonSamplingUnavailable, "%w", err)
	default:
		return protocol.Faultf(v1alpha2.ReasonSamplingIncomplete, "%w", err)
	}
}

func newSampler(w *collect.Work) *nodecpu.Sampler {
	sampler := &nodecpu.Sampler{Node: w.Host, WholeNode: w.TakesNodeCPU()}
	for _, d := range w.Daemons() {
		if d.Name != "" {
			sampler.Daemons = append(sampler.Daemons, nodecpu.Daemon{Name: d.Name, PID: d.PID, Commands: d.Commands(), IsNamesake: d.IsNamesake})
		}
	}
	return sampler
}
