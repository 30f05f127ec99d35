package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/daemon"
)

// Tally builds the answer from concurrent work.
type Tally struct {
	log *slog.Logger

	mu        sync.Mutex
	collected map[string]bool
	answer    protocol.Answer
}

func newTally(log *slog.Logger) *Tally {
	return &Tally{log: log, collected: map[string]bool{}}
}

// count records files that hold what was asked for.
func (t *Tally) count(files []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A script can leave more files than the log has room for, and logs their number itself.
	if len(files) == 1 && !t.collected[files[0]] {
		t.log.Info("Collected", "file", files[0])
	}
	for _, file := range files {
		t.collected[file] = true
	}
}

// Counts reports whether a file holds something that was asked for.
func (t *Tally) Counts(file string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.collected[file]
}

// fail records that err, if not nil, cost an item that was asked for. No item means all of the daemon's.
func (t *Tally) fail(daemon artifact.Daemon, item string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(err, context.Canceled) {
		// Only the manager knows whether the stop was a fault, so what it cost is a warning.
		t.answer.Interrupted = true
		t.answer.Warnings = withFault(t.answer.Warnings, daemon, item, protocol.Faultf(v1alpha2.ReasonCancelled, ""))
	} else if err != nil {
		t.log.Error("Failed", "daemon", daemon, "item", item, "error", err)
		t.answer.Failures = withFault(t.answer.Failures, daemon, item, err)
	}
}

// warn is fail for what was not asked for by name.
func (t *Tally) warn(daemon artifact.Daemon, item string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && !errors.Is(err, context.Canceled) {
		t.log.Warn("Skipped", "daemon", daemon, "item", item, "error", err)
		t.answer.Warnings = withFault(t.answer.Warnings, daemon, item, err)
	}
}

func (t *Tally) warnedOf(reason v1alpha2.Reason, daemon artifact.Daemon, item string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.answer.Warnings, func(f protocol.Fault) bool {
		return f.Reason == reason && f.Daemon == daemon && slices.Contains(f.Items, item)
	})
}

// restarted records that a daemon went away, which is then the cause of its broken connections.
func (t *Tally) restarted(d *daemon.Daemon) {
	detail := fmt.Sprintf("process %d is gone", d.PID)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.log.Error("Restarted", "daemon", d.Name, "detail", detail)
	restart := protocol.Fault{Reason: v1alpha2.ReasonTargetRestarted, Daemon: d.Name, Detail: detail}
	t.answer.Failures = slices.DeleteFunc(t.answer.Failures, func(f protocol.Fault) bool {
		broken := f.Daemon == d.Name && (f.Reason == v1alpha2.ReasonTargetUnreachable || f.Reason == v1alpha2.ReasonTargetTimeout)
		if broken {
			restart.Items = append(restart.Items, f.Items...)
		}
		return broken
	})
	t.answer.Failures = append(t.answer.Failures, restart)
}

// Answer returns the answer, in an order that does not depend on which work ended first.
func (t *Tally) Answer() protocol.Answer {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answer.Collected = len(t.collected)
	for _, faults := range [][]protocol.Fault{t.answer.Failures, t.answer.Warnings} {
		for _, f := range faults {
			slices.Sort(f.Items)
		}
		slices.SortFunc(faults, func(a, b protocol.Fault) int {
			return cmp.Or(cmp.Compare(a.Daemon, b.Daemon), cmp.Compare(a.Reason, b.Reason))
		})
	}
	return t.answer
}

// withFault keeps one fault per daemon and reason, so that one cause is told once.
func withFault(faults []protocol.Fault, daemon artifact.Daemon, item string, err error) []protocol.Fault {
	reason := protocol.ReasonOf(err)
	i := slices.IndexFunc(faults, func(f protocol.Fault) bool { return f.Daemon == daemon && f.Reason == reason })
	if i < 0 {
		i = len(faults)
		faults = append(faults, protocol.Fault{Reason: reason, Daemon: daemon, Detail: protocol.Detail(err.Error())})
		if fault, ok := errors.AsType[*protocol.Fault](err); ok {
			faults[i].Setup = fault.Setup
		}
	} else if reason == v1alpha2.ReasonScriptFailed { // Each script has a cause of its own.
		faults[i].Detail = protocol.Detail(faults[i].Detail + "; " + err.Error())
	}
	if item != "" && !slices.Contains(faults[i].Items, item) {
		faults[i].Items = append(faults[i].Items, item)
	}
	return faults
}
