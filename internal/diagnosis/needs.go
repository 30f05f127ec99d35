package diagnosis

import (
	"slices"
	"time"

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
	// Doubts, if set, is for evidence of which a node can have only a part. An OnNode is applied
	// to that part, as a fault may show in it, but the node does not count as checked.
	Doubts func(*analysis.Examination) []Unchecked
}

var (
	needsCPUProfile = needsProfile(analysis.CPU, "a CPU profile")
	// needsNodeCPU is not for a cause, as the runner does not read that file.
	needsNodeCPU = Need{What: "5 s or more of NodeCPU", InNode: func(e *analysis.Examination) bool { return e.Samples != nil && longEnough(e.Samples.Seconds) }}
	needsRelists = Need{What: "the kubelet's relist times, read twice", InNode: func(e *analysis.Examination) bool { return e.PLEG != nil }}
)

// needsProfile is met by a whole profile of any daemon.
func needsProfile(kind analysis.Kind, what string) Need {
	return Need{What: what, InNode: func(e *analysis.Examination) bool {
		return slices.ContainsFunc(analysis.Daemons, func(daemon artifact.Daemon) bool {
			source := analysis.Source{Daemon: daemon, Kind: kind}
			_, ok := e.Measure(source)
			return ok && !e.Folder.IsPartial(source.File())
		})
	}}
}

// minCensusWindow is the shortest census that shows a load to be steady, or a wait to be a hang.
const minCensusWindow = 5 * time.Second

// The files of a census. Rules about rates and waits need a window as well.
var (
	needsPods        = needsCensus("the census of pods", func(c *analysis.Census) bool { return c.Pods != nil })
	needsProcesses   = needsCensus("the census of processes", func(c *analysis.Census) bool { return c.Processes != nil })
	needsTables      = needsCensus("the census of kernel tables", func(c *analysis.Census) bool { return c.Tables != nil })
	needsFileSystems = needsCensus("the census of file systems", func(c *analysis.Census) bool { return c.FileSystems != nil })
	needsWorkloads   = needsCensus("the census of the kubelet's pods", func(c *analysis.Census) bool { return c.Workloads != nil })
	needsConditions  = needsCensus("the Node's conditions", func(c *analysis.Census) bool { return c.Cluster != nil })
	needsWindow      = needsCensus("a census of 5 s or more", func(c *analysis.Census) bool { return longEnough(c.Seconds()) })
)

var (
	needsKubeletDumps = Need{What: "the kubelet's goroutine dumps", Doubts: partialDumpsOf(artifact.Kubelet), InNode: func(e *analysis.Examination) bool { return e.Dumps[artifact.Kubelet].Count > 0 }}
	needsDumps        = Need{What: "goroutine dumps", Doubts: partialDumpsOf(analysis.Daemons...), InNode: func(e *analysis.Examination) bool { return len(e.Dumps) > 0 }}
	needsOperations   = Need{What: "the kubelet's metrics, read twice", InNode: func(e *analysis.Examination) bool { return e.Operations != nil }}
)

func needsCensus(what string, has func(*analysis.Census) bool) Need {
	return Need{What: what, InNode: func(e *analysis.Examination) bool { return has(e.Census) }}
}

// longEnough allows for the time that the readings at a window's ends take.
func longEnough(seconds float64) bool { return seconds >= 0.9*minCensusWindow.Seconds() }
