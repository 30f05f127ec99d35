package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// DaemonStopped is a kubelet or a runtime that does not run.
const DaemonStopped FindingKind = "DaemonStopped"

var daemonStopped = Rule{
	Name: DaemonStopped, Family: Hang,
	Doc:      "A signal, a debugger or a frozen cgroup holds a daemon through the window. Or it has no process, and did not answer.",
	Needs:    []Need{needsProcesses},
	Explains: also(stall, StuckPlugin, StuckTool, StalledPull, Zombies, Restarted),
	Check:    OnNode(findStoppedDaemons),
}

func findStoppedDaemons(e *analysis.Examination) (result Result) {
	for _, daemon := range e.Census.Daemons() {
		b := blameDaemon(daemon.Name)
		var does, remedy string
		var seen Evidence
		switch p, frozen := e.Census.Process(daemon.PID), frozenGroupOf(e.Census, daemon.Name); {
		case p != nil && isStopped(p):
			b.PID = int32(p.PID)
			does, remedy = "is stopped by a signal or a debugger.", resumeAdvice(p)
			seen = cite(e, artifact.CensusProcesses, fmt.Sprintf("PID %d was in state %s at both readings, and used no CPU", p.PID, p.State))
		case frozen != "":
			does, remedy = "is in a frozen cgroup.", fmt.Sprintf("Thaw the cgroup %s, on the node.", frozen)
			seen = cite(e, artifact.CensusPods, frozen+" was frozen at both readings")
		case daemon.Lives == 0 && wasSilent(e, daemon.Name) && len(failuresInALoop(e.Census, daemon)) == 0:
			does, remedy = "is not running.", "Find out why it ended, and start it. "+b.look()
			seen = cite(e, artifact.CensusProcesses, "it had no process at any time in the window, and the runner got nothing from it")
		default:
			continue
		}
		if calls := unansweredCalls(e); daemon.Name != artifact.Kubelet && len(calls) > 0 {
			does += fmt.Sprintf(" The kubelet waits for %s.", listCalls(calls))
		}
		result.add(caused(b.cause(does, remedy, append([]Evidence{seen}, citeWaitingCalls(e)...)...)))
	}
	return result
}

func isStopped(p *census.Process) bool { return p.StateHeld && strings.EqualFold(p.State, "T") }

func resumeAdvice(p *census.Process) string {
	if p.State == "t" {
		return fmt.Sprintf("Detach the debugger. To find it, on the node: grep TracerPid /proc/%d/status", p.PID)
	}
	return fmt.Sprintf("Let it go on, on the node: kill -CONT %d", p.PID)
}

func frozenGroupOf(c *analysis.Census, daemon artifact.Daemon) string {
	for _, group := range groupsOf(c, daemon) {
		if group.Frozen {
			return group.Path
		}
	}
	return ""
}

// groupsOf returns the cgroups that a daemon is in or below.
func groupsOf(c *analysis.Census, daemon artifact.Daemon) []census.Group {
	if c.Pods == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Pods.Groups), func(g census.Group) bool { return !slices.Contains(g.Daemons, daemon) })
}

// wasSilent tells a daemon that is down from one that runs under a name that the runner does not know.
func wasSilent(e *analysis.Examination, daemon artifact.Daemon) bool {
	if daemon == artifact.Kubelet {
		return e.Daemons[daemon] == nil && e.Census.Workloads == nil
	}
	// A kubelet whose runtime is down fails each of its lists at once.
	listing := e.Operations["list_podsandbox"]
	return e.Daemons[daemon] == nil && listing.Succeeded() == 0 && (listing.Errors > 0 || e.Daemons[artifact.Kubelet] == nil)
}
