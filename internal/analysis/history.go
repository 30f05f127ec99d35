package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// MinRuns is the fewest runs of one process that can tell growth from chance.
const MinRuns = 4

// History is one node's profiles over several runs.
type History struct {
	Node string
	// Lifetimes has, for each Source, the latest process that has MinRuns profiles or more.
	Lifetimes []*Lifetime
	// TooShort are the Sources that the node has, but with no such process.
	TooShort []Source
	// Spikes has an entry for each Source that is far higher in some run than in the node's others.
	Spikes []Spike
	// MostRuns is the largest number of runs that have one of the node's Sources.
	MostRuns int
}

// Lifetime is one Source's profiles between two restarts of the daemon. Profiles from
// both sides of a restart do not compare, as it frees whatever had leaked.
type Lifetime struct {
	Source
	// Sampled says that its profiles are from the kernel's samples. Those and the daemon's own
	// have a Lifetime each, as a change from one to the other can look like growth.
	Sampled bool
	// Times are those of the runs, oldest first.
	Times []time.Time
	// File is the last profile, with its run's folder in front.
	File string

	// values holds each profile's values by partOf.
	values []map[string]float64
	// heaviest is each part's largest stack in the last profile.
	heaviest map[string]stack
}

// Part is a group of stacks over time.
type Part struct {
	// Values has one for each of the Lifetime's Times.
	Values []float64
	// Stack is the part's largest in the last profile, innermost first, and Subsystem is that stack's.
	Stack     []string
	Subsystem Subsystem
}

// Parts returns those that the last profile has.
func (l *Lifetime) Parts() (parts []Part) {
	for _, name := range slices.Sorted(maps.Keys(l.heaviest)) {
		part := Part{Stack: l.heaviest[name].functions, Subsystem: l.heaviest[name].subsystem}
		for _, values := range l.values {
			part.Values = append(part.Values, values[name])
		}
		parts = append(parts, part)
	}
	return parts
}

// partOf groups stacks as finely as each kind's sampling allows.
func partOf(kind Kind, s stack) string {
	switch kind {
	case CPU:
		return string(s.subsystem)
	case Heap:
		return SiteOf(s.functions)
	}
	return strings.Join(s.functions, "\n")
}

// lifetimeList is all of one Source's lifetimes on one node, in the order of their last profiles.
type lifetimeList struct {
	all []*Lifetime
	// started is when the latest process started, in seconds, or 0 if that is unknown. ended counts the lifetimes before it.
	started float64
	ended   int
	// runs has an entry for each profile, whatever its lifetime.
	runs []measuredRun
}

func (list *lifetimeList) add(o observed, m *measured) {
	l, values := list.lifetimeOf(m, o.started[m.Daemon]), map[string]float64{}
	l.heaviest, l.File = map[string]stack{}, o.run.Locate(o.folder.Path(m.File()))
	for _, s := range m.stacks {
		part := partOf(m.Kind, s)
		if values[part] += s.value; s.value > l.heaviest[part].value {
			l.heaviest[part] = s
		}
	}
	list.runs = append(list.runs, measuredRun{o.run.Name, l.File, m.Measure})
	l.Times, l.values = append(l.Times, o.run.Created), append(l.values, values)
}

// lifetimeOf finds or begins the lifetime that a profile belongs to, and makes it the last.
func (list *lifetimeList) lifetimeOf(m *measured, started float64) *Lifetime {
	if started != 0 && list.started != 0 && !sameStart(started, list.started) {
		list.ended = len(list.all)
	}
	list.started = cmp.Or(started, list.started)
	l := &Lifetime{Source: m.Source, Sampled: m.Sampled}
	if i := list.ended + slices.IndexFunc(list.all[list.ended:], func(l *Lifetime) bool { return l.Sampled == m.Sampled }); i >= list.ended {
		l = list.all[i]
		list.all = slices.Delete(list.all, i, i+1)
	}
	list.all = append(list.all, l)
	return l
}

// latestLongEnough returns nil if no lifetime has MinRuns profiles.
func (list *lifetimeList) latestLongEnough() *Lifetime {
	for _, l := range slices.Backward(list.all) {
		if len(l.Times) >= MinRuns {
			return l
		}
	}
	return nil
}

func historyOf(node string, lifetimes map[Source]*lifetimeList) *History {
	h := &History{Node: node}
	for _, source := range sourcesOf(trendKinds...) {
		if lifetimes[source] == nil {
			continue
		}
		h.MostRuns = max(h.MostRuns, len(lifetimes[source].runs))
		if spike, found := spikeIn(source, lifetimes[source].runs); found {
			h.Spikes = append(h.Spikes, spike)
		}
		if l := lifetimes[source].latestLongEnough(); l != nil {
			h.Lifetimes = append(h.Lifetimes, l)
		} else {
			h.TooShort = append(h.TooShort, source)
		}
	}
	return h
}
