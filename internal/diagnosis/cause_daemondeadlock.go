package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// DaemonDeadlock is a lock within a daemon that is not released, with nothing outside to wait for.
const DaemonDeadlock FindingKind = "DaemonDeadlock"

var daemonDeadlock = Rule{
	Name: DaemonDeadlock, Family: OwnFault,
	Doc: "Goroutines are `StuckOnLock` for a minute, or in dumps that span 5 s while the daemons are nearly idle. " +
		"The kubelet's locks count only while its runtime answers.",
	Needs:    []Need{needsDumps},
	Explains: []FindingKind{RuntimeUnanswered, DaemonLeak, BadCondition, Unresponsive, WaitingOnRuntime, StuckOnLock, PLEGStalled, SlowRuntime, SlowPLEG, GoroutineOutlier},
	Check:    OnNode(findDeadlocks),
}

func findDeadlocks(e *analysis.Examination) (result Result) {
	for _, daemon := range analysis.Daemons {
		dumps := e.Dumps[daemon]
		if daemon == artifact.Kubelet && len(unansweredCalls(e)) > 0 {
			continue
		}
		// Under load, the same goroutines can stand in line at a lock for seconds and still get it.
		idle := longEnough(dumps.Window.Seconds()) && nearlyIdle(e)
		for _, f := range stuckLocksOf(e.Name, daemon, dumps) {
			if !idle && !slices.ContainsFunc(f.stuck, func(g *analysis.Group) bool { return g.WaitMinutes > 0 }) {
				continue
			}
			howLong := "the whole window"
			if !dumps.Apart() {
				howLong = "a minute or more"
			}
			cause := blameDaemon(daemon).cause(
				fmt.Sprintf("does not release a lock: %s waited for it in %s for %s.", analysis.Goroutines.Format(f.Value), analysis.ShortName(f.Function), howLong),
				reportAdvice(daemon), append([]Evidence{{Says: strings.TrimSuffix(f.Message, "."), File: f.File}}, citeWaitingCalls(e)...)...)
			cause.idle = doesNoWork(e, daemon)
			result.add(caused(cause))
		}
	}
	return result
}

func reportAdvice(daemon artifact.Daemon) string {
	return fmt.Sprintf("Restarting %s clears it for now, and leaves the containers running. Keep these files, and look for that function in its release notes and bug reports.", daemon)
}
