package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// DaemonRestarts is a daemon that ends again and again.
const DaemonRestarts FindingKind = "DaemonRestarts"

var daemonRestarts = Rule{
	Name: DaemonRestarts, Family: OwnFault,
	Doc: "A daemon's process ends twice in the window, or once while the starts in its log show that to be the third time in 2 minutes. " +
		"Or systemd has logged its failure 3 times in 2 minutes, and it did not last through the window. One restart is only a finding.",
	Needs:    []Need{needsProcesses},
	Explains: also(slowness, Restarted, RuntimeFailing, StuckStop, CPUOutlier, UnexplainedCPU),
	Check:    OnNode(findRestartLoops),
}

// systemd waits 5 to 10 s before it starts a daemon again, so a window seldom holds two ends.
const loopEnds, loopTime = 3, 2 * time.Minute

func recentStarts(c *analysis.Census, daemon artifact.Daemon) (starts int) {
	for _, line := range logOf(c, daemon) {
		if c.Processes.To.Sub(line.Time) <= loopTime && census.MarksStart([]byte(line.Text)) {
			starts++
		}
	}
	return starts
}

// unitFailure is systemd's line for a service that has ended by itself. A daemon that refuses its configuration never logs a start.
var unitFailure = regexp.MustCompile(`^[\w@.-]+\.service: Main process exited, code=(exited, status=[1-9]|killed, status=(6|9|11)/|dumped)`)

// failuresInALoop returns systemd's lines about a daemon that keeps failing, or nothing.
func failuresInALoop(c *analysis.Census, daemon census.Daemon) []census.Line {
	if p := c.Process(daemon.PID); p != nil && p.AgeSeconds > c.Processes.Seconds {
		return nil
	}
	failures := slices.DeleteFunc(slices.Clone(logOf(c, daemon.Name)), func(line census.Line) bool {
		return c.Processes.To.Sub(line.Time) > loopTime || !unitFailure.MatchString(line.Text)
	})
	// systemd gives some units up after a few tries, and such a daemon is only stopped.
	const longestPause = 30 * time.Second
	if len(failures) < loopEnds || c.Processes.From.Sub(failures[len(failures)-1].Time) > longestPause {
		return nil
	}
	return failures
}

func findRestartLoops(e *analysis.Examination) (result Result) {
	// A kubelet exits when it finds no runtime, so where both restart the runtime is the deeper cause.
	for _, daemon := range slices.Backward(e.Census.Daemons()) {
		// Each start follows an end, and a daemon that is down has ended once more.
		ends, recentEnds := daemon.Lives-1, recentStarts(e.Census, daemon.Name)
		if daemon.PID == 0 {
			ends, recentEnds = ends+1, recentEnds+1
		}
		seconds := e.Census.Processes.Seconds
		var backing Evidence
		switch failures := failuresInALoop(e.Census, daemon); {
		case len(failures) > 0:
			ends, seconds, backing = len(failures), loopTime.Seconds(), quoteLine(e, daemon.Name, failures[len(failures)-1])
		case ends >= 2:
			backing = cite(e, artifact.CensusProcesses, fmt.Sprintf("%d of its processes were seen in the window", daemon.Lives))
		case ends == 1 && recentEnds >= loopEnds:
			ends, seconds = recentEnds, loopTime.Seconds()
			backing = citeLogsFile(e, "it ended once in the window, and its log has a line for each earlier start")
		default:
			continue
		}
		b := blameDaemon(daemon.Name)
		return caused(b.cause(
			fmt.Sprintf("ended %d times in %s, and is started again each time.", ends, lasting(seconds)),
			"Its last lines before each end say why. "+b.look(),
			append([]Evidence{backing}, citeLog(e, daemon.Name, "panic", "fatal", "command failed")...)...))
	}
	return result
}
