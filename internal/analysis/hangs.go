package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// minLockWaiters is how many goroutines make a lock a finding before Go reports a wait
// of a minute. One or two can be caught at a busy lock in every dump by chance.
const minLockWaiters = 3

var (
	lockMarks = []string{"sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock"}
	// The kubelet's CRI client moved to its own module in Kubernetes 1.31.
	criClientMarks = []string{"k8s.io/cri-client/pkg.(*remote", "/kubelet/cri/remote.(*remote"}
	// longCalls last as long as a download, a grace period or a user's command does.
	longCalls = []string{"GetContainerEvents", "PullImage", "StopContainer", "ExecSync", "CheckpointContainer"}
	// slowCalls take seconds on a healthy node, so they count only after a minute.
	slowCalls = []string{"RunPodSandbox", "StopPodSandbox", "RemovePodSandbox", "CreateContainer", "StartContainer", "RemoveContainer", "RemoveImage"}
)

// waiters are the stuck goroutines of some groups.
type waiters struct {
	count, minutes int
	groups         []*Group
}

func (w *waiters) add(g *Group, d dumps) {
	var stuck int
	switch {
	case d.apart():
		stuck = g.Unmoved
	case g.WaitMinutes > 0:
		stuck = g.Count
	}
	if stuck > 0 {
		w.count, w.minutes, w.groups = w.count+stuck, max(w.minutes, g.WaitMinutes), append(w.groups, g)
	}
}

// finding also marks the groups as stuck.
func (w *waiters) finding(kind FindingKind, node string, daemon artifact.Daemon, d dumps, what string) Finding {
	for _, g := range w.groups {
		g.Stuck = true
	}
	message := fmt.Sprintf("%s of %s on %s waited %s", Count(w.count, "goroutine"), daemon, node, what)
	if d.apart() {
		message += fmt.Sprintf(" in all %d dumps", d.count)
	}
	if w.minutes > 0 {
		message += ", for up to " + Count(w.minutes, "minute")
	}
	return Finding{
		Kind: kind, Node: node, Daemon: daemon, Message: message + ".", File: d.file,
		Value: float64(w.count), Unit: Goroutines, Subsystem: w.groups[0].Subsystem, Stack: w.groups[0].Stack,
	}
}

// stuckOnLocks finds the places where goroutines wait for a lock and do not get it.
func stuckOnLocks(node string, daemon artifact.Daemon, d dumps) (findings []Finding) {
	bySite := map[string]*waiters{}
	for _, g := range d.groups.sorted() {
		if slices.ContainsFunc(g.Stack, func(function string) bool { return slices.Contains(lockMarks, function) }) {
			if bySite[g.Site] == nil {
				bySite[g.Site] = &waiters{}
			}
			bySite[g.Site].add(g, d)
		}
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		if w := bySite[site]; w.count >= minLockWaiters || w.minutes > 0 {
			f := w.finding(StuckOnLock, node, daemon, d, "for a lock in "+ShortName(site))
			f.Function = site
			findings = append(findings, f)
		}
	}
	return findings
}

// stuckOnRuntime finds the kubelet's calls that its runtime does not answer.
func stuckOnRuntime(node string, d dumps) []Finding {
	var w waiters
	for _, g := range d.groups.sorted() {
		call := runtimeCall(g.Stack)
		if call != "" && !slices.Contains(longCalls, call) && (g.WaitMinutes > 0 || !slices.Contains(slowCalls, call)) {
			w.add(g, d)
		}
	}
	if w.count == 0 {
		return nil
	}
	// The PLEG comes first, since its stall is what turns the node NotReady.
	if i := slices.IndexFunc(w.groups, func(g *Group) bool { return g.Subsystem == pleg }); i > 0 {
		w.groups[0], w.groups[i] = w.groups[i], w.groups[0]
	}
	f := w.finding(WaitingOnRuntime, node, artifact.Kubelet, d, "for the container runtime")
	for _, g := range w.groups {
		if call := fmt.Sprintf("%s (%s)", runtimeCall(g.Stack), g.Subsystem); !slices.Contains(f.Calls, call) {
			f.Calls = append(f.Calls, call)
		}
	}
	f.Message += fmt.Sprintf(" Unanswered: %s.", someOf(f.Calls))
	return []Finding{f}
}

// runtimeCall returns the CRI method that a stack is in, if any.
func runtimeCall(stack []string) string {
	for _, function := range slices.Backward(stack) {
		if slices.ContainsFunc(criClientMarks, func(mark string) bool { return strings.Contains(function, mark) }) {
			_, method, _ := strings.Cut(function, ").")
			method, _, _ = strings.Cut(method, ".")
			return method
		}
	}
	return ""
}
