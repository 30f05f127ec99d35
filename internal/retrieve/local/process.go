package local

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// oldestGoroutines is how many of a dump's goroutines identify its process. Those that a daemon
// starts first mostly last, and which gets which ID differs with each start.
const oldestGoroutines = 100

// process is what tells whether two dumps are of one process.
type process struct {
	// stacks has the oldest goroutines' functions, by ID.
	stacks map[uint64]string
	// minutes is the longest wait, which grows as the process runs. IDs are handed out in batches, and so do not always rise.
	minutes int
}

func processOf(dump *evidence.SavedDump) process {
	byID := slices.SortedFunc(slices.Values(dump.Goroutines), func(a, b evidence.Goroutine) int { return cmp.Compare(a.ID, b.ID) })
	p := process{stacks: map[uint64]string{}}
	for _, g := range byID {
		p.minutes = max(p.minutes, g.Minutes)
	}
	for _, g := range byID[:min(len(byID), oldestGoroutines)] {
		p.stacks[g.ID] = strings.Join(g.Functions, "\n")
	}
	return p
}

// same holds if most of them agree. In real dumps of one process nearly all do, and of two processes only a few.
func (p process) same(other process) bool {
	agree := 0
	for id, stack := range p.stacks {
		if theirs, found := other.stacks[id]; found && theirs == stack {
			agree++
		}
	}
	return 2*agree > max(len(p.stacks), len(other.stacks))
}
