package diagnosis

import (
	"maps"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// StuckOnLock is goroutines that wait for a lock and do not get it.
const StuckOnLock FindingKind = "StuckOnLock"

var stuckOnLock = Rule{
	Name:  StuckOnLock,
	Doc:   "3 goroutines wait for a lock in the same function in every dump, or one has for a minute.",
	Needs: []Need{needsDumps},
	Check: OnNode(findStuckLocks),
}

// minLockWaiters is how many goroutines make a lock a finding before Go reports a wait
// of a minute. One or two can be caught at a busy lock in every dump by chance.
const minLockWaiters = 3

var lockMarks = []string{"sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock"}

func findStuckLocks(e *analysis.Examination) (result Result) {
	for _, daemon := range analysis.Daemons {
		if dumps, ok := e.Dumps[daemon]; ok {
			result.add(Result{Findings: stuckLocksOf(e.Name, daemon, dumps), Inconclusive: dumpsTooClose(daemon, dumps)})
		}
	}
	return result
}

// stuckLocksOf makes a finding for each function in which goroutines are stuck at a lock.
func stuckLocksOf(node string, daemon artifact.Daemon, d analysis.Dumps) (findings []Finding) {
	bySite := map[string]*waiters{}
	for _, g := range d.Groups.Sorted() {
		if slices.ContainsFunc(g.Stack, func(function string) bool { return slices.Contains(lockMarks, function) }) {
			if bySite[g.Site] == nil {
				bySite[g.Site] = &waiters{}
			}
			bySite[g.Site].add(g, d)
		}
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		if w := bySite[site]; w.count >= minLockWaiters || w.minutes > 0 {
			f := w.finding(node, daemon, d, "for a lock in "+analysis.ShortName(site))
			f.Function = site
			findings = append(findings, f)
		}
	}
	return findings
}
