// Package analysis turns a run's evidence into numbers: each node's rates and latencies, where
// its daemons' time and memory go, which nodes stand out, and what changes between runs. It
// draws no conclusion from them, which is left to package diagnosis.
//
// [Examine] gives one node's numbers, and a [Fleet] adds nodes up. [DiffRuns] and [Follow] compare runs.
//
// Every string in a result may come from a file, so escape it before showing it.
package analysis

import (
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// Examination is all that one node's files say. It can be large, so a [Fleet] keeps only its Node.
type Examination struct {
	*Node
	// Dumps has an entry for each daemon that left a goroutine dump.
	Dumps map[artifact.Daemon]Dumps
	// ReadTwice says that /proc or the kubelet's metrics were read both before and after the window.
	ReadTwice bool
	// Census is never nil, though each of its files can be.
	Census *Census
	// Timeline is nil unless an agent saved the minutes before.
	Timeline *Timeline
	// Samples is nil for a node without [NodeCPU], and always in a runner. So that a Run's status
	// agrees with its report, a cause may cite it but must not depend on it.
	Samples *Samples
	// Blocked are the tasks that were in uninterruptible sleep throughout, if BlockedKnown.
	Blocked      []evidence.BlockedTask
	BlockedKnown bool
	Scripts      []evidence.Output
	// Gaps are the files that could not be used, or were cut short.
	Gaps         []bundle.Gap
	DesktopFiles []string

	profiles []*measured
	// groups come from a daemon's dumps or, if it left none, from its goroutine profile.
	groups map[artifact.Daemon]GroupSet
}

// Examine reads a node's files. One that it cannot use becomes a gap.
func Examine(folder *bundle.Node) *Examination {
	e := &Examination{
		Node:   &Node{Name: folder.Name, Outcome: "Unfinished", Daemons: map[artifact.Daemon]*Daemon{}, Folder: folder},
		Dumps:  map[artifact.Daemon]Dumps{},
		groups: map[artifact.Daemon]GroupSet{},
	}
	if folder.Manifest != nil {
		e.Outcome, e.Versions = folder.Result.Outcome, folder.Manifest.Versions
	} else if folder.IsLoose() {
		e.Outcome = "Unknown"
	}

	r := folder.NewReader()
	e.profiles = measureAll(r, Kinds...)
	e.Scripts = evidence.ReadOutputs(r)
	metricsBefore, metricsAfter := evidence.ReadMetrics(r, artifact.Before), evidence.ReadMetrics(r, artifact.After)
	factsBefore, factsAfter := evidence.ReadFacts(r, artifact.Before), evidence.ReadFacts(r, artifact.After)
	e.ReadTwice = metricsBefore != nil && metricsAfter != nil || !factsBefore.Time.IsZero() && !factsAfter.Time.IsZero()

	// Where two kinds of file give the same number, the later call here decides.
	e.addMetrics(metricsBefore, metricsAfter)
	e.addFacts(factsBefore, factsAfter)
	e.noteUnseen(e.profiles)
	e.addProfiles()
	for _, daemon := range Daemons {
		e.addDumps(daemon, evidence.ReadDumps(r, daemon))
	}
	e.MetricsWindow = e.metricsWindow()
	e.Census = joinCensus(evidence.ReadCensus(r))
	e.addCensus(e.Census)
	e.Timeline = newTimeline(e.Node, evidence.ReadHistory(r), e.Census)
	e.addSamples(measure(r, NodeCPU))
	if lists := evidence.ReadBlockedTasks(r); len(lists) == artifact.DumpsPerDaemon {
		e.Blocked, e.BlockedKnown = blockedThroughout(lists), true
	}

	r.CheckFolder()
	e.Gaps, e.DesktopFiles = r.Gaps, r.DesktopFiles
	return e
}

// Goroutines returns a daemon's groups, from its dumps or else from its goroutine profile.
func (e *Examination) Goroutines(daemon artifact.Daemon) GroupSet { return e.groups[daemon] }

// Below adds up a profile's stacks that pass through a function whose name has one of the marks.
func (e *Examination) Below(source Source, marks []string) (value float64) {
	for _, m := range e.profiles {
		if m.Source != source {
			continue
		}
		for _, s := range m.stacks {
			if slices.ContainsFunc(s.functions, func(function string) bool {
				return slices.ContainsFunc(marks, func(mark string) bool { return matches(function, mark) })
			}) {
				value += s.value
			}
		}
	}
	return value
}

func (e *Examination) addProfiles() {
	for _, m := range e.profiles {
		e.daemon(m.Daemon).Profiles[m.Kind] = m.Measure
		if m.Kind == Goroutine {
			e.daemon(m.Daemon).Goroutines, e.groups[m.Daemon] = new(m.Value), groupProfile(m)
		}
	}
}

// addDumps counts the daemon's goroutines only if no other file did.
func (e *Examination) addDumps(daemon artifact.Daemon, dumps evidence.Dumps) {
	if len(dumps.All) == 0 {
		return
	}
	e.groups[daemon] = groupDumps(daemon, dumps.All)
	e.Dumps[daemon] = Dumps{Count: len(dumps.All), File: e.Folder.Path(dumps.LastFile), Groups: e.groups[daemon], Window: dumps.Window}
	if e.daemon(daemon).Goroutines == nil {
		e.daemon(daemon).Goroutines = new(float64(len(dumps.All[len(dumps.All)-1])))
	}
}

// metricsWindow returns the least time between the two readings of the kubelet's metrics.
func (e *Examination) metricsWindow() time.Duration {
	window, recorded := evidence.Between(e.Folder, artifact.MetricsFile(artifact.Before), artifact.MetricsFile(artifact.After))
	if recorded {
		return window
	}
	// The runner asks a kubelet for its metrics as it begins on that kubelet's dumps and
	// timed profiles, and again when all have ended.
	window = e.Dumps[artifact.Kubelet].Window
	for _, m := range e.profiles {
		if m.Daemon == artifact.Kubelet {
			window = max(window, time.Duration(m.Seconds*float64(time.Second)))
		}
	}
	return window
}
