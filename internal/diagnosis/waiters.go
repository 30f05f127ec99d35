package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// waiters are the stuck goroutines of some groups, for the rules that look for a hang.
type waiters struct {
	count, minutes int
	groups         []*analysis.Group
}

// add counts those of a group that are stuck.
func (w *waiters) add(g *analysis.Group, d analysis.Dumps) {
	if stuck := d.Stuck(g); stuck > 0 {
		w.count, w.minutes, w.groups = w.count+stuck, max(w.minutes, g.WaitMinutes), append(w.groups, g)
	}
}

// finding takes what they wait for, in words. There must be at least one waiter.
func (w *waiters) finding(node string, daemon artifact.Daemon, d analysis.Dumps, what string) Finding {
	message := fmt.Sprintf("%s of %s on %s waited %s", analysis.Count(w.count, "goroutine"), daemon, node, what)
	if d.Apart() {
		message += fmt.Sprintf(" in all %d dumps", d.Count)
	}
	if w.minutes > 0 {
		message += ", for up to " + analysis.Count(w.minutes, "minute")
	}
	return Finding{
		Daemon: daemon, Message: message + ".", File: d.File,
		Value: float64(w.count), Unit: analysis.Goroutines, Subsystem: w.groups[0].Subsystem, Stack: w.groups[0].Stack,
		Detail: GoroutinesDetail, stuck: w.groups,
	}
}

// dumpsTooClose returns why a search for a hang is inconclusive, if it is.
func dumpsTooClose(daemon artifact.Daemon, d analysis.Dumps) []Unchecked {
	if d.Apart() {
		return nil
	}
	return []Unchecked{{Daemon: daemon, Why: fmt.Sprintf(
		"nothing shows that two dumps of %s were %s apart, so only waits of a minute or more count", daemon, analysis.Seconds.Format(analysis.MinWindow.Seconds()))}}
}
