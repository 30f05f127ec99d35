package analysis

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// Operation is the kubelet's calls of one kind to its runtime that ended within the window.
type Operation struct {
	Latency
	Errors int `json:"errors,omitempty"`
	// EverFailed says that such a call has failed since the kubelet started.
	EverFailed bool `json:"-"`
}

// Succeeded counts the calls that did not fail.
func (o Operation) Succeeded() int { return o.Count - o.Errors }

// operationsBetween is keyed by the kubelet's name for an operation, such as run_podsandbox.
func operationsBetween(before, after *evidence.Metrics) map[string]Operation {
	operations := map[string]Operation{}
	for name, is := range after.Operations {
		was := before.Operations[name]
		if !isCounter(was.Count, is.Count) || !isCounter(was.Seconds, is.Seconds) || !isCounter(was.Errors, is.Errors) {
			continue
		}
		operation := Operation{Errors: int(is.Errors - was.Errors), EverFailed: is.Errors > 0}
		if count := is.Count - was.Count; count >= 1 {
			operation.Latency = Latency{Count: int(count), MeanSeconds: (is.Seconds - was.Seconds) / count}
		}
		if operation != (Operation{}) {
			operations[name] = operation
		}
	}
	return operations
}

// requestsBetween counts the requests that the kubelet served, by the first element of their path.
func requestsBetween(before, after *evidence.Metrics) map[string]int {
	requests := map[string]int{}
	for path, is := range after.Requests {
		if was := before.Requests[path]; isCounter(was, is) && is > was {
			requests[path] = int(is - was)
		}
	}
	return requests
}

// WaitingCall is the kubelet's calls of one CRI method that were under way in all of its dumps.
type WaitingCall struct {
	Method string
	Count  int
	// Minutes is the longest wait. Go tells only of a minute or more.
	Minutes int
}

// WaitingCalls takes the kubelet's dumps. Dumps that are too close together show only calls that have waited a minute.
func (d Dumps) WaitingCalls() (calls []WaitingCall) {
	for _, g := range d.Groups.Sorted() {
		method := RuntimeCall(g.Stack)
		if method == "" || d.Stuck(g) == 0 {
			continue
		}
		i := slices.IndexFunc(calls, func(c WaitingCall) bool { return c.Method == method })
		if i < 0 {
			i, calls = len(calls), append(calls, WaitingCall{Method: method})
		}
		calls[i].Count += d.Stuck(g)
		calls[i].Minutes = max(calls[i].Minutes, g.WaitMinutes)
	}
	return calls
}

// Stuck counts those of a group that are in one place in all dumps or, if the dumps are too
// close together to show that, have waited for a minute by Go's own account.
func (d Dumps) Stuck(g *Group) int {
	switch {
	case d.Apart():
		return g.Unmoved
	case g.WaitMinutes > 0:
		return g.Count
	}
	return 0
}

// blockedThroughout returns the tasks that sleep in the same kernel function in every list.
func blockedThroughout(lists [][]evidence.BlockedTask) (blocked []evidence.BlockedTask) {
	seen := map[evidence.BlockedTask]int{}
	for _, list := range lists {
		for _, task := range list {
			// The kernel names no function for a task that has woken since it was listed.
			if seen[task]++; seen[task] == len(lists) && task.WaitsIn != "0" {
				blocked = append(blocked, task)
			}
		}
	}
	slices.SortFunc(blocked, func(a, b evidence.BlockedTask) int { return cmp.Compare(a.TID, b.TID) })
	return blocked
}
