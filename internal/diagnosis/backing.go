package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// The functions here word the evidence that several causes cite.

// maxQuote is how much of a log line or an Event is quoted.
const maxQuote = 400

// cite makes a piece of evidence from a file of a kind that a node has only one of.
func cite(e *analysis.Examination, kind *artifact.Kind, says string) Evidence {
	return Evidence{Says: says, File: e.Folder.Path(kind.Pattern)}
}

// citeLogsFile cites the census's logs, or the copy of the kernel's log that stands in for them.
func citeLogsFile(e *analysis.Examination, says string) Evidence {
	return Evidence{Says: says, File: e.Census.LogsFile}
}

func citeMetrics(e *analysis.Examination, says string) Evidence {
	return Evidence{Says: says, File: e.Folder.Path(artifact.MetricsFile(artifact.After))}
}

// coresIn is the CPU that a daemon's profile shows in some subsystems.
func coresIn(e *analysis.Examination, daemon artifact.Daemon, subsystems ...analysis.Subsystem) (cores float64) {
	m, _ := e.Measure(analysis.Source{Daemon: daemon, Kind: analysis.CPU})
	for _, subsystem := range subsystems {
		cores += m.Subsystems[subsystem]
	}
	return cores
}

// coresOf is a daemon's CPU, by /proc or else by its profile.
func coresOf(e *analysis.Examination, daemon artifact.Daemon) float64 {
	if d := e.Daemons[daemon]; d != nil && d.UserCores != nil && d.SystemCores != nil {
		return *d.UserCores + *d.SystemCores
	}
	m, _ := e.Measure(analysis.Source{Daemon: daemon, Kind: analysis.CPU})
	return m.Value
}

// citeDaemonWork says what the daemons spend on some subsystems, where that is a fair part of their time.
func citeDaemonWork(e *analysis.Examination, subsystems ...analysis.Subsystem) (backing []Evidence) {
	const leastCores, leastShare = 0.02, 0.2
	for _, daemon := range analysis.Daemons {
		source := analysis.Source{Daemon: daemon, Kind: analysis.CPU}
		m, _ := e.Measure(source)
		for _, subsystem := range subsystems {
			if cores := m.Subsystems[subsystem]; cores >= leastCores && cores >= leastShare*m.Value {
				backing = append(backing, Evidence{File: e.Folder.Path(source.File()),
					Says: fmt.Sprintf("%s uses %s, %s of it on %s%s", daemon, inCores(m.Value), percent(cores/m.Value), subsystem, sampledAside(m.Sampled))})
			}
		}
	}
	return backing
}

// sampledAside and sampledSentence end what is said of a CPU profile, if that is not the daemon's own.
func sampledAside(sampled bool) string {
	if sampled {
		return ", by the kernel's samples"
	}
	return ""
}

func sampledSentence(sampled bool) string {
	if sampled {
		return " The profile was sampled through the kernel."
	}
	return ""
}

// citeMachinery says what running the pods costs, with the short-lived tools that no daemon's profile shows.
func citeMachinery(e *analysis.Examination) []Evidence {
	const says = "the daemons, their shims and their tools use "
	// The census misses the shims that have ended, and the samples know only the commonest tools by name.
	if e.Samples != nil && e.Samples.MachineryCores > e.Census.MachineryCores() {
		return []Evidence{cite(e, artifact.NodeCPUProfile, says+inCores(e.Samples.MachineryCores))}
	}
	if e.Census.Processes == nil {
		return nil
	}
	return []Evidence{cite(e, artifact.CensusProcesses, says+inCores(e.Census.MachineryCores()))}
}

// citeWaitingCalls names the kubelet's calls that went unanswered.
func citeWaitingCalls(e *analysis.Examination) []Evidence {
	calls := unansweredCalls(e)
	if len(calls) == 0 {
		return nil
	}
	return []Evidence{{File: e.Dumps[artifact.Kubelet].File, Says: "in every dump the kubelet waits for " + listCalls(calls)}}
}

func listCalls(calls []analysis.WaitingCall) string {
	var names []string
	for _, call := range calls {
		name := call.Method
		if call.Count > 1 {
			name += fmt.Sprintf(" (%d calls)", call.Count)
		}
		names = append(names, name)
	}
	return words.SomeOf(names)
}

// citeBlocked names the tasks that are stuck in the kernel.
func citeBlocked(e *analysis.Examination, tasks []evidence.BlockedTask) []Evidence {
	if len(tasks) == 0 {
		return nil
	}
	var names []string
	for _, task := range tasks {
		if name := fmt.Sprintf("%s (PID %d) in %s", task.Name, task.PID, task.WaitsIn); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return []Evidence{{File: e.Folder.Path(artifact.BlockedTasksFile(artifact.DumpsPerDaemon)), Says: "blocked in the kernel throughout: " + words.SomeOf(names)}}
}

// logOf returns a daemon's lines, or the kernel's for "". They are oldest first.
func logOf(c *analysis.Census, daemon artifact.Daemon) []census.Line {
	if c.Logs == nil {
		return nil
	}
	log := c.Logs.Daemons[daemon]
	if daemon == "" {
		log = c.Logs.Kernel
	}
	if log == nil {
		return nil
	}
	return log.Lines
}

// citeLog quotes the last line of a daemon's log, or of the kernel's for "", that has any of the marks.
func citeLog(e *analysis.Examination, daemon artifact.Daemon, marks ...string) []Evidence {
	for _, line := range slices.Backward(logOf(e.Census, daemon)) {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(line.Text, mark) }) {
			return []Evidence{quoteLine(e, daemon, line)}
		}
	}
	return nil
}

func quoteLine(e *analysis.Examination, daemon artifact.Daemon, line census.Line) Evidence {
	return citeLogsFile(e, fmt.Sprintf("%s logged at %s: %s",
		cmp.Or(string(daemon), "the kernel"), line.Time.UTC().Format(time.TimeOnly+" MST"), excerpt.Of(line.Text, maxQuote)))
}

// runtimeOf names a node's runtime, even where a relay saw nothing of it.
func runtimeOf(e *analysis.Examination) artifact.Daemon {
	for _, daemon := range []artifact.Daemon{artifact.Containerd, artifact.CRIO} {
		if e.Daemons[daemon] != nil {
			return daemon
		}
	}
	name, _, _ := strings.Cut(e.Versions.Runtime, "://")
	return artifact.Daemon(cmp.Or(strings.ReplaceAll(name, "cri-o", string(artifact.CRIO)), "the runtime"))
}

func inCores(cores float64) string          { return fmt.Sprintf("%.2f cores", cores) }
func percent(fraction float64) string       { return analysis.Fraction.Format(fraction) }
func inBytes[N int64 | float64](n N) string { return analysis.Bytes.Format(float64(n)) }
func number(n int64) string                 { return humanize.Comma(n) }

// lasting writes a time that something has lasted.
func lasting(seconds float64) string {
	if seconds < 120 {
		return fmt.Sprintf("%.0f s", seconds)
	}
	return analysis.FormatSpan(time.Duration(seconds * float64(time.Second)))
}
