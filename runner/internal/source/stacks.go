package source

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

var isDump = collect.StartsWith("goroutine ")

// stacks are three full goroutine dumps of each target.
var stacks = collect.Source{
	Name:     string(v1alpha2.ProfileStacks),
	Scope:    collect.StackDumper,
	Phase:    collect.Throughout,
	Budget:   textBudget,
	AskedFor: askedForBy(v1alpha2.ProfileStacks),
	Take: func(ctx context.Context, w *collect.Work) error {
		return w.AtStartMiddleAndEnd(ctx, func(n int) error {
			file := artifact.StacksFile(w.Daemon.Name, n)
			saved, err := dumpStacks(ctx, w, file)
			if saved {
				w.Count(file)
			}
			return err
		})
	},
}

func dumpStacks(ctx context.Context, w *collect.Work, file string) (saved bool, err error) {
	if w.Daemon.Stacks == daemon.BySignal {
		return dumpBySignal(ctx, w, file)
	}
	return w.Download(ctx, file, daemon.Query{Path: string(w.Daemon.Stacks)}, isDump)
}

// dumpBySignal has a runtime write its goroutines into its temp directory, and moves them from there.
func dumpBySignal(ctx context.Context, w *collect.Work, file string) (saved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.Budget.Time)
	defer cancel()
	d := w.Daemon
	// The handle comes before the check, so that the signal cannot reach a later holder of the ID.
	process, err := os.FindProcess(d.PID)
	if err != nil {
		return false, err
	}
	defer process.Release() //nolint:errcheck // It does not fail.
	if name := w.Host.Command(d.PID); name != string(d.Name) {
		return false, protocol.Faultf(v1alpha2.ReasonTargetUnreachable, "process %d is %q, so it was not signalled", d.PID, name)
	}
	dir, err := w.Host.OpenDumpDir(ctx, d.Name, d.PID)
	if err != nil {
		return false, fmt.Errorf("opening its temp directory: %w", err)
	}
	defer dir.Close()
	keep := func(dump, as string) (bool, error) {
		return w.Copy(as, isDump, func() (io.ReadCloser, error) { return dir.Open(dump) })
	}

	earlier, err := dir.List()
	if err != nil {
		return false, err
	}
	if dump, atRisk := dir.AboutToBeOverwritten(earlier); atRisk {
		if saved, err := keep(dump, artifact.EarlierStacksFile(d.Name)); !saved {
			w.Log.Warn("An earlier dump is lost", "error", err)
		}
	}
	w.Log.Info("Sending SIGUSR1", "daemon", d.Name, "pid", d.PID)
	if err := process.Signal(host.DumpSignal); err != nil {
		return false, err
	}
	dump, err := dir.AwaitNew(ctx, earlier)
	if err != nil {
		return false, fmt.Errorf("no dump came after SIGUSR1: %w", err)
	}
	if saved, err = keep(dump, file); saved && err == nil {
		if err := dir.Remove(dump); err != nil {
			w.Log.Warn("The dump stays in the node's temp directory", "error", err)
		}
	}
	return saved, err
}
