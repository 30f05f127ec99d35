package analysis

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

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

	folder *nodeFolder
	// window lies between the two readings of /proc, and watched at least between those of the metrics.
	window, watched time.Duration
	eventedPLEG     bool
}

// Daemon is one daemon's numbers on one node.
type Daemon struct {
	Profiles map[Kind]Measure `json:"profiles,omitempty"`
	// UserCores and SystemCores are from /proc.
	UserCores   *float64 `json:"userCores,omitempty"`
	SystemCores *float64 `json:"systemCores,omitempty"`
	RSSBytes    *float64 `json:"rssBytes,omitempty"`
	Goroutines  *float64 `json:"goroutines,omitempty"`
	// restartFile is the file that shows a restart within the window, if there was one.
	restartFile string
}

func (n *Node) daemon(name artifact.Daemon) *Daemon {
	if n.Daemons[name] == nil {
		n.Daemons[name] = &Daemon{Profiles: map[Kind]Measure{}}
	}
	return n.Daemons[name]
}

func (n *Node) measure(source Source) (m Measure, ok bool) {
	if daemon := n.Daemons[source.Daemon]; daemon != nil {
		m, ok = daemon.Profiles[source.Kind]
	}
	return m, ok
}

// examined is all that a node's files say. Only its Node is kept for long.
type examined struct {
	*Node
	profiles []*measured
	groups   map[artifact.Daemon]groupSet
	// hangs are the findings that the groups' Stuck refers to.
	hangs        []Finding
	scripts      []Output
	gaps         []Gap
	notChecked   []Unchecked
	desktopFiles []string
}

func examine(folder *nodeFolder) examined {
	r := &reader{nodeFolder: folder}
	e := examined{
		Node:     &Node{Name: folder.name, Outcome: "Unfinished", Daemons: map[artifact.Daemon]*Daemon{}, folder: folder},
		profiles: r.measureAll(Kinds...),
		groups:   map[artifact.Daemon]groupSet{},
		scripts:  r.readOutputs(),
	}
	if folder.manifest != nil {
		e.Outcome, e.Versions = folder.result.Outcome, folder.manifest.Versions
	}
	e.addMetrics(r.readMetrics(artifact.Before), r.readMetrics(artifact.After))
	e.addFacts(r.readFacts(artifact.Before), r.readFacts(artifact.After))
	for _, m := range e.profiles {
		e.daemon(m.Daemon).Profiles[m.Kind] = m.Measure
		if m.Kind == Goroutine {
			e.daemon(m.Daemon).Goroutines, e.groups[m.Daemon] = new(m.Value), groupProfile(m)
		}
	}
	for _, daemon := range Daemons {
		d := r.readDumps(daemon)
		if e.addDumps(daemon, d); daemon == artifact.Kubelet {
			e.watched = e.metricsWindow(d)
		}
	}
	if e.noRelist() && e.watched < stalledRelist {
		e.notChecked = append(e.notChecked, Unchecked{PLEGStalled, e.Name, fmt.Sprintf(
			"nothing shows that the two readings of the kubelet's metrics were %s apart", Seconds.Format(stalledRelist.Seconds()))})
	}
	r.takeStock()
	e.gaps, e.desktopFiles = r.gaps, r.desktopFiles
	return e
}

func (e *examined) addDumps(daemon artifact.Daemon, d dumps) {
	if d.count == 0 {
		return
	}
	e.groups[daemon] = d.groups
	e.hangs = append(e.hangs, stuckOnLocks(e.Name, daemon, d)...)
	if daemon == artifact.Kubelet {
		e.hangs = append(e.hangs, stuckOnRuntime(e.Name, d)...)
	}
	if !d.apart() {
		why := fmt.Sprintf("nothing shows that two dumps of %s were %s apart, so only waits of a minute or more count", daemon, Seconds.Format(minWindow.Seconds()))
		if e.notChecked = append(e.notChecked, Unchecked{StuckOnLock, e.Name, why}); daemon == artifact.Kubelet {
			e.notChecked = append(e.notChecked, Unchecked{WaitingOnRuntime, e.Name, why})
		}
	}
	if e.daemon(daemon).Goroutines == nil {
		e.daemon(daemon).Goroutines = new(float64(d.groups.largest(e.Name, daemon).Total))
	}
}

func (n *Node) addMetrics(before, after metrics) {
	latest := after
	if latest == nil {
		latest = before
	}
	if latest == nil {
		return
	}
	kubelet := n.daemon(artifact.Kubelet)
	kubelet.RSSBytes, kubelet.Goroutines = latest.get(metricRSS), latest.get(metricGoroutines)
	n.Pods, n.eventedPLEG = latest.get(metricPods), latest[metricEventedPLEG] > 0
	if was, is := before.get(metricStart), after.get(metricStart); was != nil && is != nil && !sameStart(*was, *is) {
		kubelet.restartFile = artifact.MetricsFile(artifact.After)
		return
	}
	n.PLEG, n.Runtime = latencyBetween(before, after, metricRelist), latencyBetween(before, after, metricRuntime)
}

// sameStart compares two start times in seconds. Each is derived from the boot time,
// which moves a little when the clock is set.
func sameStart(a, b float64) bool { return math.Abs(a-b) <= 2 }

func (r *reader) readFacts(moment artifact.Moment) (facts artifact.HostFacts) {
	r.load(artifact.FactsFile(moment), artifact.MaxFactsSize, func(data []byte) (err error) {
		facts, err = artifact.ReadFacts(bytes.NewReader(data))
		return err
	})
	return facts
}

func (n *Node) addFacts(before, after artifact.HostFacts) {
	if !before.Time.IsZero() && !after.Time.IsZero() {
		n.window = after.Time.Sub(before.Time)
	}
	for _, name := range Daemons {
		was, ran := before.Daemons[name]
		is, runs := after.Daemons[name]
		switch {
		case runs:
			n.daemon(name).RSSBytes = new(float64(is.RSSBytes))
		case ran:
			n.daemon(name).RSSBytes = new(float64(was.RSSBytes))
		}
		if !ran || after.Time.IsZero() {
			continue
		}
		daemon := n.daemon(name)
		if !was.Same(is) {
			daemon.restartFile = artifact.FactsFile(artifact.After)
			continue
		}
		daemon.restartFile = "" // Unlike the metrics, /proc is not misled by a step of the clock.
		if n.window >= minWindow && counted(was.UserSeconds, is.UserSeconds) && counted(was.SystemSeconds, is.SystemSeconds) {
			daemon.UserCores = new((is.UserSeconds - was.UserSeconds) / n.window.Seconds())
			daemon.SystemCores = new((is.SystemSeconds - was.SystemSeconds) / n.window.Seconds())
		}
	}
	if n.window < minWindow {
		return
	}
	n.Pressure = map[string]float64{}
	for _, resource := range Resources {
		was, is := before.Pressure[resource].Some, after.Pressure[resource].Some
		if was != nil && is != nil && is.TotalMicroseconds >= was.TotalMicroseconds {
			n.Pressure[resource] = min(float64(is.TotalMicroseconds-was.TotalMicroseconds)/float64(n.window.Microseconds()), 1)
		}
	}
}

// counted reports whether two readings can be those of one counter of the kernel's.
func counted(was, is float64) bool { return 0 <= was && was <= is && is < math.MaxInt64 }

// Resources are the keys of a Node's Pressure.
var Resources = []string{"cpu", "memory", "io"}
