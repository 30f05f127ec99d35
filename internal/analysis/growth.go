package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	minPoints = 4
	// minSteadiness is the least Kendall's τ of steady growth. A single step up scores about 0.5.
	minSteadiness = 0.7
	// minGrowth is the least ratio of the end to the start.
	minGrowth = 1.25
	// maxGrowing is how many stacks are named for one profile of one node.
	maxGrowing = 3
)

// growthFloors hold the least growth that matters, and that sampling does not explain.
var growthFloors = map[Kind]float64{CPU: 0.05, Heap: 8 << 20, Goroutine: 20}

// history is one node's profiles of one Source, divided at the daemon's restarts,
// each of which empties a leak.
type history struct{ lives []*life }

// life is the profiles of one process.
type life struct {
	started float64
	times   []time.Time
	// parts holds each profile's values by partOf.
	parts []map[string]float64
	// heaviest is each part's largest stack in the last profile, which is file.
	heaviest map[string]stack
	file     string
}

func (h *history) add(o observed, m *measured) {
	started := o.started[m.Daemon]
	if len(h.lives) == 0 || started != 0 && h.last().started != 0 && !sameStart(started, h.last().started) {
		h.lives = append(h.lives, &life{})
	}
	l, parts := h.last(), map[string]float64{}
	l.started, l.heaviest, l.file = cmp.Or(started, l.started), map[string]stack{}, o.run.locate(o.folder.path(m.file()))
	for _, s := range m.stacks {
		part := partOf(m.Kind, s)
		if parts[part] += s.value; s.value > l.heaviest[part].value {
			l.heaviest[part] = s
		}
	}
	l.times, l.parts = append(l.times, o.run.Created), append(l.parts, parts)
}

func (h *history) last() *life { return h.lives[len(h.lives)-1] }

// longEnough returns the latest life that has enough profiles to judge, if any.
func (h *history) longEnough() *life {
	if h == nil {
		return nil
	}
	for _, l := range slices.Backward(h.lives) {
		if len(l.parts) >= minPoints {
			return l
		}
	}
	return nil
}

// partOf groups stacks as finely as each kind's sampling allows.
func partOf(kind Kind, s stack) string {
	switch kind {
	case CPU:
		return string(s.subsystem)
	case Heap:
		return siteOf(s.functions)
	}
	return strings.Join(s.functions, "\n")
}

func (l *life) growth(node string, source Source) (findings []Finding) {
	unit := source.Kind.Unit()
	for _, part := range slices.Sorted(maps.Keys(l.heaviest)) {
		values := make([]float64, len(l.parts))
		for i, parts := range l.parts {
			values[i] = parts[part]
		}
		if !keepsGrowing(values, growthFloors[source.Kind]) {
			continue
		}
		s := l.heaviest[part]
		f := Finding{
			Kind: Growing, Node: node, Daemon: source.Daemon, File: l.file, Unit: unit,
			Value: values[len(values)-1], Baseline: values[0], Subsystem: s.subsystem, Stack: s.functions,
		}
		where := string(s.subsystem)
		if source.Kind != CPU {
			f.Function = siteOf(s.functions)
			where = fmt.Sprintf("%s (%s)", ShortName(f.Function), s.subsystem)
		}
		f.Message = fmt.Sprintf("The %s profile on %s keeps growing in %s: from %s to %s over %d runs in %s.",
			source, node, where, unit.Format(f.Baseline), unit.Format(f.Value), len(values), span(l.times[len(l.times)-1].Sub(l.times[0])))
		findings = append(findings, f)
	}
	sortFindings(findings)
	return findings[:min(len(findings), maxGrowing)]
}

// keepsGrowing wants a rise that is both large and steady. It compares the first and
// last thirds, so that one spike at the end is not growth.
func keepsGrowing(values []float64, floor float64) bool {
	third := (len(values) + 2) / 3
	start, end := median(values[:third]), slices.Min(values[len(values)-third:])
	if end-start < floor || end < minGrowth*start {
		return false
	}
	var rises, pairs int
	for i, earlier := range values {
		for _, later := range values[i+1:] {
			rises, pairs = rises+cmp.Compare(later, earlier), pairs+1
		}
	}
	return float64(rises) >= minSteadiness*float64(pairs)
}

func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return rounded(d.Hours()/24) + " days"
	case d >= 2*time.Hour:
		return rounded(d.Hours()) + " hours"
	}
	return Count(int(d.Round(time.Minute).Minutes()), "minute")
}
