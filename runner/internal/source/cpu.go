package source

import (
	"context"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// cpuProfile is a daemon's own CPU profile, or the kernel's samples of it while something else holds its profiler.
func cpuProfile(samples *sampling) collect.Source {
	source := timedProfile(v1alpha2.ProfileCPU)
	source.Take = func(ctx context.Context, w *collect.Work) error {
		canSample := w.CanSample(w.Daemon)
		began, err := takeSlices(ctx, w, v1alpha2.ProfileCPU, canSample)
		if began || !canSample || !hasReason(err, v1alpha2.ReasonProfilerBusy) {
			return err
		}
		w.Log.Info("Sampling it instead", "daemon", w.Daemon.Name, "because", err)
		refusal := samples.take(ctx, w)
		if !hasReason(refusal, v1alpha2.ReasonSamplingUnavailable) {
			return refusal
		}
		if _, err = takeSlices(ctx, w, v1alpha2.ProfileCPU, false); hasReason(err, v1alpha2.ReasonProfilerBusy) {
			w.Warn(refusal)
		}
		return err
	}
	return source
}

// sampledCPUProfile is the kernel's samples of a daemon that has profiling off.
func sampledCPUProfile(samples *sampling) collect.Source {
	return collect.Source{
		Name:     string(v1alpha2.ProfileCPU),
		Scope:    collect.ProfilingOff,
		Phase:    collect.During,
		Budget:   samplingBudget,
		AskedFor: askedForBy(v1alpha2.ProfileCPU),
		Take: func(ctx context.Context, w *collect.Work) error {
			w.Log.Info("Sampling it instead", "daemon", w.Daemon.Name, "because", w.Daemon.ProfilingOff())
			err := samples.take(ctx, w)
			if hasReason(err, v1alpha2.ReasonSamplingUnavailable) {
				w.ReportProfilingOff()
			} else if !hasReason(err, v1alpha2.ReasonSamplingIncomplete) || !w.IsOptional(w.Daemon) {
				return err
			}
			w.Warn(err)
			return nil
		},
	}
}

func hasReason(err error, reason v1alpha2.Reason) bool {
	return err != nil && protocol.ReasonOf(err) == reason
}
