package evidence

import (
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// A rule that says "nothing happened for so long" needs to know how long it looked. The
// duration that was asked for does not tell: a daemon that refuses, or answers late, brings
// two readings together. The functions here return the least time that the files prove.

// Between returns the least time between two files' contents, if the manifest has when both were taken.
func Between(n *bundle.Node, earlier, later string) (_ time.Duration, recorded bool) {
	first, _ := n.Listed(earlier)
	second, _ := n.Listed(later)
	if first.Taken.To.IsZero() || second.Taken.From.IsZero() {
		return 0, false
	}
	return max(second.Taken.From.Sub(first.Taken.To), 0), true
}

// dumpsWindow returns the least time between two of a daemon's dumps, which count from 1.
func dumpsWindow(r *bundle.Reader, daemon artifact.Daemon, first, last int) time.Duration {
	if first == last {
		return 0
	}
	if window, recorded := Between(r.Node, artifact.StacksFile(daemon, first), artifact.StacksFile(daemon, last)); recorded {
		return window
	}
	// The log has when each dump was saved. The runner asks for a dump only after it has saved
	// the one before, and not until its share of the duration has passed.
	firstSaved := readSavedAt(r, artifact.StacksFile(daemon, first))
	if firstSaved.IsZero() {
		return 0
	}
	window := readSavedAt(r, artifact.StacksFile(daemon, last-1)).Sub(firstSaved)
	if m := r.Manifest; m != nil {
		due := m.Started.Add(r.Duration() * time.Duration(last-1) / (artifact.DumpsPerDaemon - 1))
		window = max(window, due.Sub(firstSaved))
	}
	return max(window, 0)
}
