package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// HeldLock is a process that keeps a lock on a file, for which a daemon or one of its tools waits.
const HeldLock FindingKind = "HeldLock"

var heldLock = Rule{
	Name: HeldLock, Family: Hang,
	Doc:      "A daemon, a shim or a tool has waited through the window, or for 10 s, for a lock on a file. The holder is none of those.",
	Needs:    []Need{needsProcesses, needsWindow},
	Explains: also(stall, StuckPlugin, StuckTool, SlowTool, StalledPull),
	Check:    OnNode(findHeldLocks),
}

func findHeldLocks(e *analysis.Examination) (result Result) {
	c := e.Census
	for _, p := range c.AllProcesses() {
		if p.Lock == nil || p.AgeSeconds < stuckAge(c) {
			continue
		}
		holder := c.Process(p.Lock.Holder)
		// A tool that holds a lock is stuck itself, and another rule says on what.
		if holder == nil || analysis.IsMachinery(holder.Role) {
			continue
		}
		b := blameProcess(c, lockedFor(c, holder))
		result.add(caused(b.cause(
			fmt.Sprintf("holds the lock on %s, and %s waits for it.", cmp.Or(p.Lock.Path, "a file"), describe(&p)),
			"The lock is free once it ends or lets go. "+b.look(),
			append([]Evidence{cite(e, artifact.CensusProcesses, fmt.Sprintf("the kernel lists %s as the holder, and %s as a waiter", describe(holder), describe(&p)))},
				citeWaitingCalls(e)...)...)))
	}
	return result
}

// lockedFor looks past flock(1), which takes a lock only to run another program under it.
func lockedFor(c *analysis.Census, holder *census.Process) *census.Process {
	if holder.Name == "flock" {
		for _, p := range c.Descendants(holder) {
			if !slices.Contains(plumbing, p.Name) {
				return p
			}
		}
	}
	return holder
}
