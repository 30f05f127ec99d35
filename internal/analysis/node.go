package analysis

import (
	"math"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

// MinWindow is the shortest time between two readings that gives a rate, or shows a goroutine
// to be stuck. A Run of snapshots alone takes less, and would measure mostly itself.
const MinWindow = time.Second

// Node is one node's numbers. A nil field is unknown: a relay cannot read /proc, for one.
type Node struct {
	Name     string                      `json:"name"`
	Outcome  string                      `json:"outcome"`
	Versions artifact.Versions           `json:"versions,omitzero"`
	Daemons  map[artifact.Daemon]*Daemon `json:"daemons,omitempty"`
	Pods     *float64                    `json:"pods,omitempty"`
	// Pressure is the fraction of the window in which some task waited for cpu, memory or io.
	Pressure map[string]float64 `json:"pressure,omitempty"`
	PLEG     *Latency           `json:"pleg,omitempty"`
	// Runtime is of the kubelet's list and status calls.
	Runtime *Latency `json:"runtime,omitempty"`
	// PodStarts is the time from a pod's creation until its containers run, less pulls and init containers.
	PodStarts *Latency `json:"podStarts,omitempty"`
	// Operations are all the kubelet's calls to its runtime, by its name for them. Requests counts
	// those that it served, by the start of their path. Both are nil unless its metrics were read twice.
	Operations map[string]Operation `json:"operations,omitempty"`
	Requests   map[string]int       `json:"requests,omitempty"`

	// TopPods and TopProcesses are the few that use most of each resource, by the census.
	TopPods      []PodUsage     `json:"topPods,omitempty"`
	TopProcesses []ProcessUsage `json:"topProcesses,omitempty"`
	// CPU is where the whole node's CPU went, by the kernel's samples.
	CPU *WholeNode `json:"cpu,omitempty"`
	// Roles are from the Node's labels, where the census has them.
	Roles []string `json:"roles,omitempty"`
	// rolesKnown tells a Node with no such label from one whose labels were not read.
	rolesKnown bool

	// Folder is nil for a node that left no files.
	Folder *bundle.Node `json:"-"`
	// FactsWindow is the time between the two readings of /proc.
	FactsWindow time.Duration `json:"-"`
	// MetricsWindow is the least time between the two readings of the kubelet's metrics.
	MetricsWindow time.Duration `json:"-"`
	// UsualSandboxStart is the mean time to make a pod's sandbox since the kubelet started, which shows how fast the node is.
	// It is 0 if there has been no such call, or if one has failed, as that may have run into a timeout.
	UsualSandboxStart time.Duration `json:"-"`
	// EventedPLEG says that the kubelet gets events from the runtime, and so seldom relists.
	EventedPLEG bool `json:"-"`
}

// Daemon is one daemon's numbers on one node.
type Daemon struct {
	Profiles map[Kind]Measure `json:"profiles,omitempty"`
	// UserCores and SystemCores are from /proc.
	UserCores   *float64 `json:"userCores,omitempty"`
	SystemCores *float64 `json:"systemCores,omitempty"`
	RSSBytes    *float64 `json:"rssBytes,omitempty"`
	Goroutines  *float64 `json:"goroutines,omitempty"`
	// Command is the name of its process, if /proc was read.
	Command string `json:"-"`
	// Started is by the daemon's metrics, and so is known only of the kubelet.
	Started time.Time `json:"-"`
	// RestartFile is the file that shows a restart within the window, if there was one.
	RestartFile string `json:"-"`
}

func (n *Node) daemon(name artifact.Daemon) *Daemon {
	if n.Daemons[name] == nil {
		n.Daemons[name] = &Daemon{Profiles: map[Kind]Measure{}}
	}
	return n.Daemons[name]
}

// Measure returns the size of one of the node's profiles, if it has it.
func (n *Node) Measure(source Source) (m Measure, ok bool) {
	if daemon := n.Daemons[source.Daemon]; daemon != nil {
		m, ok = daemon.Profiles[source.Kind]
	}
	return m, ok
}

func (n *Node) addMetrics(before, after *evidence.Metrics) {
	latest := after
	if latest == nil {
		latest = before
	}
	if latest == nil {
		return
	}
	kubelet := n.daemon(artifact.Kubelet)
	kubelet.RSSBytes, kubelet.Goroutines = latest.Get(evidence.MetricRSS), latest.Get(evidence.MetricGoroutines)
	if started := latest.Get(evidence.MetricStart); started != nil {
		kubelet.Started = time.Unix(int64(*started), 0)
	}
	if starts := latest.Operations["run_podsandbox"]; starts.Count >= 1 && starts.Errors == 0 {
		n.UsualSandboxStart = time.Duration(starts.Seconds / starts.Count * float64(time.Second))
	}
	n.Pods, n.EventedPLEG = latest.Get(evidence.MetricPods), latest.Totals[evidence.MetricEventedPLEG] > 0
	if was, is := before.Get(evidence.MetricStart), after.Get(evidence.MetricStart); was != nil && is != nil && !sameStart(*was, *is) {
		kubelet.RestartFile = artifact.MetricsFile(artifact.After)
		return
	}
	if before == nil || after == nil {
		return
	}
	n.PLEG, n.Runtime = latencyBetween(before, after, evidence.MetricRelist), latencyBetween(before, after, evidence.MetricRuntime)
	n.PodStarts = latencyBetween(before, after, evidence.MetricPodStart)
	n.Operations, n.Requests = operationsBetween(before, after), requestsBetween(before, after)
}

// sameStart compares two start times in seconds. Each is derived from the boot time,
// which moves a little when the clock is set.
func sameStart(a, b float64) bool { return math.Abs(a-b) <= 2 }

// Latency is how long the operations took that ended within the window.
type Latency struct {
	Count       int     `json:"count"`
	MeanSeconds float64 `json:"meanSeconds"`
}

func latencyBetween(before, after *evidence.Metrics, histogram string) *Latency {
	count, seconds := after.Totals[histogram+"_count"]-before.Totals[histogram+"_count"], after.Totals[histogram+"_sum"]-before.Totals[histogram+"_sum"]
	switch {
	case after.Get(histogram+"_count") == nil || count < 0 || seconds < 0:
		return nil
	case count < 1:
		return &Latency{}
	}
	return &Latency{Count: int(count), MeanSeconds: seconds / count}
}

func (n *Node) addFacts(before, after artifact.HostFacts) {
	if !before.Time.IsZero() && !after.Time.IsZero() {
		n.FactsWindow = after.Time.Sub(before.Time)
	}
	for _, name := range Daemons {
		was, ran := before.Daemons[name]
		is, runs := after.Daemons[name]
		switch {
		case runs:
			n.daemon(name).RSSBytes, n.daemon(name).Command = new(float64(is.RSSBytes)), is.Command
		case ran:
			n.daemon(name).RSSBytes, n.daemon(name).Command = new(float64(was.RSSBytes)), was.Command
		}
		if !ran || after.Time.IsZero() {
			continue
		}
		daemon := n.daemon(name)
		if !was.Same(is) {
			daemon.RestartFile = artifact.FactsFile(artifact.After)
			continue
		}
		daemon.RestartFile = "" // Unlike the metrics, /proc is not misled by a step of the clock.
		if n.FactsWindow >= MinWindow && isCounter(was.UserSeconds, is.UserSeconds) && isCounter(was.SystemSeconds, is.SystemSeconds) {
			daemon.UserCores = new((is.UserSeconds - was.UserSeconds) / n.FactsWindow.Seconds())
			daemon.SystemCores = new((is.SystemSeconds - was.SystemSeconds) / n.FactsWindow.Seconds())
		}
	}
	if n.FactsWindow < MinWindow {
		return
	}
	n.Pressure = map[string]float64{}
	for _, resource := range Resources {
		was, is := before.Pressure[resource].Some, after.Pressure[resource].Some
		if was != nil && is != nil && is.TotalMicroseconds >= was.TotalMicroseconds {
			n.Pressure[resource] = min(float64(is.TotalMicroseconds-was.TotalMicroseconds)/float64(n.FactsWindow.Microseconds()), 1)
		}
	}
}

// isCounter reports whether two readings are plausible for a counter: in range, and not going down.
func isCounter(was, is float64) bool { return 0 <= was && was <= is && is < math.MaxInt64 }

// Resources are the keys of a Node's Pressure.
var Resources = []string{"cpu", "memory", "io"}
