package collect

import (
	"context"
	"errors"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// Work is one call of a source. Its methods save files within the source's budget, and
// record when each was taken.
type Work struct {
	*Collection
	// Daemon is nil in the scope Node.
	Daemon *daemon.Daemon
	Phase  Phase
	Budget Budget
	// DoneReading lets the next sources start while this one is still saving.
	DoneReading func()

	name  string
	need  need
	tally *Tally
	// whyEnded returns the cause of the source's context.
	whyEnded func() error
}

// Named returns the same work under another name, for a source that has several parts.
func (w *Work) Named(name string) *Work {
	part := *w
	part.name = name
	return &part
}

// Moment is the phase as a file's name has it, for a source of the phases Before and After.
func (w *Work) Moment() artifact.Moment {
	if w.Phase == After {
		return artifact.After
	}
	return artifact.Before
}

// Save writes a file that is in memory, and counts it.
func (w *Work) Save(file string, content []byte, taken artifact.Interval) error {
	if err := w.Folder.WriteFile(file, content, taken); err != nil {
		return StorageFault(err)
	}
	w.Count(file)
	return nil
}

// SaveSampled is Save for a daemon's profile that was made from the kernel's samples.
func (w *Work) SaveSampled(file string, content []byte, taken artifact.Interval) error {
	if err := w.Folder.WriteSampled(file, content, taken); err != nil {
		return StorageFault(err)
	}
	w.Count(file)
	return nil
}

// Count records that saved files hold what was asked for. Those of a routine or an implied source never do.
func (w *Work) Count(files ...string) {
	if w.need == askedFor {
		w.tally.count(files)
	}
}

// Report records an error, if there is one, that cost the source something. A source calls
// it for an error after which it goes on.
func (w *Work) Report(err error) {
	if w.need != askedFor || w.Urgent && canDoWithout(err) {
		w.Warn(err)
	} else {
		w.tally.fail(w.daemonName(), w.name, w.explain(err))
	}
}

// ReportProfilingOff is for a source in the scope ProfilingOff that could not stand in after all.
func (w *Work) ReportProfilingOff() { w.reportProfilingOff(w.tally, w.Daemon, w.name) }

// Implied reports whether the source is taken though the collection does not ask for it.
func (w *Work) Implied() bool { return w.need == implied }

// Warn records an error, if there is one, that does not fail the node.
func (w *Work) Warn(err error) {
	if w.need != implied {
		w.tally.warn(w.daemonName(), w.name, w.explain(err))
	} else if err != nil && !errors.Is(err, context.Canceled) {
		w.Log.Info("Left out", "item", w.name, "because", err)
	}
}

// explain tells a request that was given up on from one that ended as the runner was told to stop.
func (w *Work) explain(err error) error {
	if fault, abandoned := errors.AsType[*protocol.Fault](w.whyEnded()); abandoned && errors.Is(err, context.Canceled) {
		return fault
	}
	return err
}

// TimedOutEarlier reports whether an earlier phase of a routine source got no answer in time.
func (w *Work) TimedOutEarlier() bool {
	return w.tally.warnedOf(v1alpha2.ReasonTargetTimeout, w.daemonName(), w.name)
}

func (w *Work) daemonName() artifact.Daemon {
	if w.Daemon == nil {
		return ""
	}
	return w.Daemon.Name
}

// MaxFileSize is the budget in bytes, or a quarter of the folder's room if that is less. So one
// large file costs neither the other profiles nor all of the earlier runs.
func (w *Work) MaxFileSize() int64 { return min(w.Budget.Bytes, w.Folder.Room()/4) }

// AtStartMiddleAndEnd calls take three times over the duration, counting from 1. What is in
// the same place all three times is stuck, not busy.
func (w *Work) AtStartMiddleAndEnd(ctx context.Context, take func(n int) error) error {
	const times = artifact.DumpsPerDaemon
	start := time.Now()
	for i := range times {
		due := start.Add(w.Duration.Duration * time.Duration(i) / (times - 1))
		if err := wait.Sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		w.Report(take(i + 1))
	}
	return nil
}

// StorageFault marks an error, if there is one, as the host directory's.
func StorageFault(err error) error {
	switch {
	case err == nil:
		return nil
	case hostdir.IsFull(err):
		return protocol.Faultf(v1alpha2.ReasonDiskFull, "%w", err)
	default:
		return protocol.Faultf(v1alpha2.ReasonWriteFailed, "%w", err)
	}
}
