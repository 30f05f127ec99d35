// Package collect runs sources on a node, and sums up what came of them. It knows no
// source by name: they are in the package source.
package collect

import (
	"context"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Source is one thing to collect.
type Source struct {
	// Name is what a failure says is missing.
	Name string
	// Scope is what it reads from.
	Scope Scope
	// Phase is when Take is called. Before|After calls it twice.
	Phase Phase
	// Budget bounds each file that it takes.
	Budget Budget
	// AskedFor reports whether a collection includes it. Without that it is routine: it is
	// always taken, does not count as collected, and its errors are only warnings.
	AskedFor func(*v1alpha2.Collection) bool
	// Implied reports whether a collection that does not ask for it takes it all the same. It then
	// does not count as collected, and its errors are only logged. It is for the phase During.
	Implied func(*v1alpha2.Collection) bool
	// MaxDelay is the longest that the next sources wait for it in the phases Before and After. Unset,
	// that is a second in the scope Node, where a read can hang, and no limit for a daemon.
	MaxDelay time.Duration
	// Take saves its files through w. The scheduler records the error.
	Take func(ctx context.Context, w *Work) error
}

// need is why a source is taken, which decides what its files and its errors count for.
type need int

const (
	unwanted need = iota
	implied
	routine
	askedFor
)

func (s *Source) needIn(c *v1alpha2.Collection) need {
	switch {
	case s.AskedFor == nil:
		return routine
	case s.AskedFor(c):
		return askedFor
	case s.Implied != nil && s.Implied(c):
		return implied
	default:
		return unwanted
	}
}

// Scope is what a source reads from.
type Scope int

// The scopes. A source is passed over where its scope has nothing to offer.
const (
	// Node is the node's files and processes, which a relay cannot see.
	Node Scope = iota
	// Kubelet is the kubelet's port, whether or not the kubelet is a target or serves profiles.
	Kubelet
	// Profiler is each target that serves profiles.
	Profiler
	// ProfilingOff is each target that has profiling off, and whose process the kernel may sample. A source
	// there stands in for the one of the same name in the scope Profiler.
	ProfilingOff
	// StackDumper is each target that has some way to give its goroutines.
	StackDumper
	// Assignment is what the runner was told, which it has on a relay too.
	Assignment
)

// Phase is a place in the order of a collection. The window is the time in which the timed profiles run.
type Phase int

// The phases.
const (
	// AtOnce starts before anything else, for evidence that must not wait for any daemon.
	AtOnce Phase = 1 << iota
	// Before ends before the window opens, so that it survives a later fault and stays out of the CPU profile.
	Before
	// Throughout starts once the node has been read, and lasts as long as it needs. The window does not wait for it.
	Throughout
	// During starts as the window opens, for the node and all daemons together.
	During
	// After starts when all else has ended, even if the collection was stopped.
	After
)

// Budget bounds one file.
type Budget struct {
	// Time is how long it may take, beyond the length of a timed profile or a script.
	Time time.Duration
	// Bytes is its largest size. It gets less where the folder has little room.
	Bytes int64
}

// Timeouts bound the waits that belong to no source. With the sources' budgets, they stay
// within protocol.CollectTimeout.
type Timeouts struct {
	// Connect is for a daemon's first answer.
	Connect time.Duration
	// Window is for a slow daemon, before the window opens without it.
	Window time.Duration
	// Busy is for someone else's profile to end.
	Busy time.Duration
	// Slice is the length of a long profile's slices.
	Slice time.Duration
	// EarlyEnd is for a daemon to send a profile that was stopped.
	EarlyEnd time.Duration
	// Implied is how long into the window the implied sources go on once all others have ended.
	Implied time.Duration
}

// DefaultTimeouts returns the timeouts that hold outside tests.
func DefaultTimeouts() Timeouts {
	return Timeouts{
		Connect:  15 * time.Second,
		Window:   3 * time.Second,
		Busy:     35 * time.Second, // This outlasts a profile of pprof's default length.
		Slice:    30 * time.Second,
		EarlyEnd: 3 * time.Second,
		Implied:  6 * time.Second, // The rules about rates need a census of 5 s.
	}
}
