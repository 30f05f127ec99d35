package analysis

import (
	"regexp"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// A rule that says "nothing happened for so long" needs to know how long it looked. The
// duration that was asked for does not tell: a daemon that refuses, or answers late, brings
// two readings together. The functions here return the least time that the files prove.

// minWindow is the shortest time between two readings that gives a rate, or shows a goroutine
// to be stuck. A Run of snapshots alone takes less, and would measure mostly itself.
const minWindow = time.Second

// between returns the least time between two files' contents, if the manifest has when both were taken.
func (n *nodeFolder) between(earlier, later string) (_ time.Duration, recorded bool) {
	first, _ := n.listed(earlier)
	second, _ := n.listed(later)
	if first.Taken.To.IsZero() || second.Taken.From.IsZero() {
		return 0, false
	}
	return max(second.Taken.From.Sub(first.Taken.To), 0), true
}

// metricsWindow returns the least time between the two readings of the kubelet's metrics.
func (e *examined) metricsWindow(kubeletDumps dumps) time.Duration {
	window, recorded := e.folder.between(artifact.MetricsFile(artifact.Before), artifact.MetricsFile(artifact.After))
	if recorded {
		return window
	}
	// The runner asks a kubelet for its metrics as it begins on that kubelet's dumps and
	// timed profiles, and again when all have ended.
	window = kubeletDumps.window
	for _, m := range e.profiles {
		if m.Daemon == artifact.Kubelet {
			window = max(window, time.Duration(m.Seconds*float64(time.Second)))
		}
	}
	return window
}

// dumpsWindow returns the least time between two of a daemon's dumps, which count from 1.
func (r *reader) dumpsWindow(daemon artifact.Daemon, first, last int) time.Duration {
	if first == last {
		return 0
	}
	if window, recorded := r.between(artifact.StacksFile(daemon, first), artifact.StacksFile(daemon, last)); recorded {
		return window
	}
	// The log has when each dump was saved. The runner asks for a dump only after it has saved
	// the one before, and not until its share of the duration has passed.
	firstSaved := r.savedAt(artifact.StacksFile(daemon, first))
	if firstSaved.IsZero() {
		return 0
	}
	window := r.savedAt(artifact.StacksFile(daemon, last-1)).Sub(firstSaved)
	if m := r.manifest; m != nil {
		due := m.Started.Add(r.duration() * time.Duration(last-1) / (dumpsPerDaemon - 1))
		window = max(window, due.Sub(firstSaved))
	}
	return max(window, 0)
}

// savedAt returns when the runner's log says that a file was saved, or else the zero time.
func (r *reader) savedAt(file string) (saved time.Time) {
	r.load(artifact.LogFile, maxTextSize, func(log []byte) error {
		saved = savedAt(log, file)
		return nil
	})
	return saved
}

func savedAt(log []byte, file string) (saved time.Time) {
	line := regexp.MustCompile(`(?m)^time=(\S+) level=INFO msg=Collected file=` + regexp.QuoteMeta(file) + `$`)
	if match := line.FindSubmatch(log); match != nil {
		saved, _ = time.Parse(time.RFC3339, string(match[1])) // A time that does not parse is unknown.
	}
	return saved
}
