package diagnosis

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Need is evidence that a rule cannot do without. Those that several rules share are in
// this file, and a rule's file can define its own.
type Need struct {
	// What names the evidence in docs/reports.md, and in the reason why a node was not checked.
	What string
	// InNode tests for it in one run, for an OnNode or an OnFleet.
	InNode func(*analysis.Examination) bool
	// InHistory tests for it over several runs, for an OverTime.
	InHistory func(*analysis.History) bool
}

var (
	needsCPUProfile = needsProfile(analysis.CPU, "a CPU profile")
	needsRelists    = Need{What: "the kubelet's relist times, read twice", InNode: func(e *analysis.Examination) bool { return e.PLEG != nil }}
)

// needsProfile is met by a profile of any daemon.
func needsProfile(kind analysis.Kind, what string) Need {
	return Need{What: what, InNode: func(e *analysis.Examination) bool {
		return slices.ContainsFunc(analysis.Daemons, func(daemon artifact.Daemon) bool {
			_, ok := e.Measure(analysis.Source{Daemon: daemon, Kind: kind})
			return ok
		})
	}}
}
