package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// FindingKind says what was found.
type FindingKind string

// The kinds of finding.
const (
	Unresponsive     FindingKind = "Unresponsive"
	Restarted        FindingKind = "Restarted"
	WaitingOnRuntime FindingKind = "WaitingOnRuntime"
	StuckOnLock      FindingKind = "StuckOnLock"
	PLEGStalled      FindingKind = "PLEGStalled"
	CPUOutlier       FindingKind = "CPUOutlier"
	HighCPU          FindingKind = "HighCPU"
	UnexplainedCPU   FindingKind = "UnexplainedCPU"
	HeapOutlier      FindingKind = "HeapOutlier"
	GoroutineOutlier FindingKind = "GoroutineOutlier"
	SlowRuntime      FindingKind = "SlowRuntime"
	SlowPLEG         FindingKind = "SlowPLEG"
	PressureOutlier  FindingKind = "PressureOutlier"
	Growing          FindingKind = "Growing"
)

// urgency puts what has stopped before what is slow, and causes before their symptoms.
var urgency = []FindingKind{
	Unresponsive, Restarted, WaitingOnRuntime, StuckOnLock, PLEGStalled, CPUOutlier, HighCPU,
	UnexplainedCPU, HeapOutlier, GoroutineOutlier, SlowRuntime, SlowPLEG, PressureOutlier, Growing,
}

const (
	highCores = 1
	// /proc must show unexplainedRatio times the profile's CPU, and unexplainedCores more.
	unexplainedRatio = 2
	unexplainedCores = 0.25
	// The PLEG relists every second, and each relist makes several calls.
	slowRelistSeconds = 1
	slowCallSeconds   = 0.5
	stalledRelist     = 10 * time.Second
)

// Finding is something that stands out on a node.
type Finding struct {
	Kind   FindingKind     `json:"kind"`
	Node   string          `json:"node"`
	Daemon artifact.Daemon `json:"daemon,omitempty"`
	// Message says it all in words.
	Message string `json:"message"`
	// File is the evidence, relative to the run's folder.
	File string `json:"file"`
	// Value is what was measured, and Baseline what it was held against.
	Value    float64 `json:"value,omitempty"`
	Baseline float64 `json:"baseline,omitempty"`
	Unit     Unit    `json:"unit,omitempty"`
	// Subsystem has the fraction Share of the excess.
	Subsystem Subsystem `json:"subsystem,omitempty"`
	Share     float64   `json:"share,omitempty"`
	Function  string    `json:"function,omitempty"`
	// Calls are the unanswered CRI methods, each with the subsystem that called it.
	Calls []string `json:"calls,omitempty"`
	// Stack is innermost first.
	Stack []string `json:"stack,omitempty"`
}

func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(urgency, a.Kind), slices.Index(urgency, b.Kind)),
			cmp.Compare(a.Unit, b.Unit),
			cmp.Compare(b.Value-b.Baseline, a.Value-a.Baseline))
	})
}

// findings returns what needs no other node to stand out.
func (n *Node) findings() (findings []Finding) {
	for _, name := range Daemons {
		findings = slices.Concat(findings, n.unresponsive(name), n.restarted(name), n.unexplained(name))
	}
	return append(findings, n.latencies()...)
}

func (n *Node) failedWith(daemon artifact.Daemon, reason string) bool {
	m := n.folder.manifest
	return m != nil && slices.ContainsFunc(m.Errors, func(p artifact.Problem) bool { return p.Daemon == daemon && p.Reason == reason })
}

func (n *Node) unresponsive(daemon artifact.Daemon) []Finding {
	if !n.failedWith(daemon, "TargetTimeout") {
		return nil
	}
	return []Finding{{
		Kind: Unresponsive, Node: n.Name, Daemon: daemon, File: n.folder.path(artifact.ManifestFile),
		Message: fmt.Sprintf("%s on %s did not answer in time: it may be frozen, or starved of CPU or memory.", daemon, n.Name),
	}}
}

func (n *Node) restarted(daemon artifact.Daemon) []Finding {
	var file string
	if d := n.Daemons[daemon]; d != nil && d.restartFile != "" {
		file = d.restartFile
	} else if n.failedWith(daemon, "TargetRestarted") {
		file = artifact.ManifestFile
	} else {
		return nil
	}
	return []Finding{{
		Kind: Restarted, Node: n.Name, Daemon: daemon, File: n.folder.path(file),
		Message: fmt.Sprintf("%s on %s restarted or stopped during the window. Its log says why.", daemon, n.Name),
	}}
}

func (n *Node) unexplained(daemon artifact.Daemon) []Finding {
	profiled, ok := n.measure(Source{daemon, CPU})
	// A profile that covers little of the window cannot be expected to explain it.
	if !ok || n.Daemons[daemon].UserCores == nil || profiled.Seconds < 0.75*n.window.Seconds() {
		return nil
	}
	system := *n.Daemons[daemon].SystemCores
	used := *n.Daemons[daemon].UserCores + system
	if used < unexplainedRatio*profiled.Value || used-profiled.Value < unexplainedCores {
		return nil
	}
	return []Finding{{
		Kind: UnexplainedCPU, Node: n.Name, Daemon: daemon, File: n.folder.path(artifact.FactsFile(artifact.After)),
		Value: used, Baseline: profiled.Value, Unit: Cores,
		Message: fmt.Sprintf("/proc shows %s on %s using %s, %s of it in the kernel, but its profile explains only %s. Use perf on the node to see the rest.",
			daemon, n.Name, Cores.Format(used), Fraction.Format(system/used), Cores.Format(profiled.Value)),
	}}
}

// noRelist reports whether no relist ended between the readings, on a kubelet that relists every second.
func (n *Node) noRelist() bool { return n.PLEG != nil && n.PLEG.Count == 0 && !n.eventedPLEG }

func (n *Node) latencies() (findings []Finding) {
	add := func(kind FindingKind, seconds float64, message string) {
		findings = append(findings, Finding{
			Kind: kind, Node: n.Name, Daemon: artifact.Kubelet, File: n.folder.path(artifact.MetricsFile(artifact.After)),
			Value: seconds, Unit: Seconds, Message: message,
		})
	}
	switch {
	case n.PLEG == nil:
	case n.noRelist() && n.watched >= stalledRelist:
		add(PLEGStalled, n.watched.Seconds(), fmt.Sprintf("kubelet on %s finished no PLEG relist in %s, where one a second is normal. It is not learning of its containers' changes.",
			n.Name, Seconds.Format(n.watched.Seconds())))
	case n.PLEG.MeanSeconds >= slowRelistSeconds:
		add(SlowPLEG, n.PLEG.MeanSeconds, fmt.Sprintf("kubelet on %s took %s for a PLEG relist, on average over %s.",
			n.Name, Seconds.Format(n.PLEG.MeanSeconds), Count(n.PLEG.Count, "relist")))
	}
	if n.Runtime != nil && n.Runtime.MeanSeconds >= slowCallSeconds {
		add(SlowRuntime, n.Runtime.MeanSeconds, fmt.Sprintf("The runtime on %s took %s to answer the kubelet's list and status calls, on average over %s.",
			n.Name, Seconds.Format(n.Runtime.MeanSeconds), Count(n.Runtime.Count, "call")))
	}
	return findings
}

// highCPU covers a node with no peers, and a fleet that is busy all over.
func (n *Node) highCPU(daemon artifact.Daemon) []Finding {
	source := Source{daemon, CPU}
	m, _ := n.measure(source)
	if m.Value < highCores {
		return nil
	}
	subsystem, share := largestExcess(m.Subsystems, nil)
	return []Finding{{
		Kind: HighCPU, Node: n.Name, Daemon: daemon, File: n.folder.path(source.file()),
		Value: m.Value, Unit: Cores, Subsystem: subsystem, Share: share,
		Message: fmt.Sprintf("%s on %s uses %s, and %s of that is in %s.", daemon, n.Name, Cores.Format(m.Value), Fraction.Format(share), subsystem),
	}}
}
