package analysis

import (
	"cmp"
	"slices"
	"sort"

	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// Rise is a figure that was steady, went up clearly, and stayed up for at least two readings. Its times
// are in seconds from the collection's beginning.
type Rise struct {
	// It began between Earliest and Latest.
	Earliest, Latest float64
	// From is the usual value before. To is the usual one since for a rate, and the highest for a level.
	From, To float64
	// Ended is the end of its last high step, if it fell back before the collection. Else it is nil.
	Ended *float64
	// onTopOf is the first of the earlier rises that had not ended, if there is one.
	onTopOf *Rise
}

// First returns the rise with which the figure left its usual value: this one, unless it went up in steps.
func (r *Rise) First() *Rise { return cmp.Or(r.onTopOf, r) }

// Before reports whether r surely began before another rise.
func (r *Rise) Before(other *Rise) bool { return r.Latest <= other.Earliest }

const (
	// A rise is held against the lookBack seconds before it, of which the last steadySeconds must be known.
	lookBack      = 120
	steadySeconds = 30
	// A rate must double, and a level grow by a quarter, over all but the highest value of that time.
	rateRatio, levelRatio = 2, 1.25
	// clearance is how many times the swing of that time a rise must be.
	clearance = 3
)

// lastRise returns the last rise of at least so much that began before the collection, or nil. A slow climb
// has none, as it has no moment at which it began. Nor has a figure that swings as much all the time.
//
// The collection makes work for the daemons itself, so what rises within it does not count.
func lastRise(times []float64, values history.Series, least float64, isLevel bool) (last *Rise) {
	if values.Peak() < least {
		return nil
	}
	for step := 1; step+1 < len(values) && times[step+1] <= 0; step++ {
		if last != nil && times[step]-last.Latest < steadySeconds {
			continue // It may only be the same one, going on.
		}
		if rise := riseAt(times, values, step, least, isLevel); rise != nil {
			if last != nil && last.Ended == nil {
				rise.onTopOf = last.First()
			}
			last = rise
		}
	}
	return last
}

// riseAt returns the rise whose first two high steps are step and the next, or nil.
func riseAt(times []float64, values history.Series, step int, least float64, isLevel bool) *Rise {
	high := min(values[step], values[step+1]) // It is unknown if either is.
	before := steadyTimeBefore(times, values, step)
	if !history.Known(high) || len(before) < 2 || high-slices.Min(before) < least {
		return nil
	}
	before = slices.Sorted(slices.Values(before))
	// The highest is left out, as it is often the part of a step in which the rise began.
	usual, ceiling, ratio := before[(len(before)-1)/2], before[len(before)-2], float64(rateRatio)
	if isLevel {
		ratio = levelRatio
	}
	if high-usual < least || high < ratio*ceiling || high-usual < clearance*(ceiling-usual) {
		return nil
	}

	// Steps that were already a little up may be its beginning, which is then known less well.
	first := step
	for first > 0 && values[first-1] > usual+(high-usual)/10 {
		first--
	}
	rise := &Rise{Earliest: times[first], Latest: times[step+1], From: usual}
	halfway := usual + (high-usual)/2
	// It has ended only if it stayed low from then until the collection. One that came back is still the same trouble.
	beforeCollection := sort.Search(len(values), func(i int) bool { return times[i+1] > 0 })
	end := beforeCollection
	for end > step+2 && values[end-1] < halfway {
		end--
	}
	if beforeCollection-end >= 2 {
		rise.Ended = &times[end]
	} else {
		end = len(values)
	}
	since := slices.DeleteFunc(slices.Clone(values[step:end]), func(v float64) bool { return !history.Known(v) || v < halfway })
	if rise.To = Median(since); isLevel {
		rise.To = since.Peak()
	}
	return rise
}

// steadyTimeBefore returns the known values right before a step, or nothing if they span too little.
func steadyTimeBefore(times []float64, values history.Series, step int) history.Series {
	first := step
	for first > 0 && history.Known(values[first-1]) && times[step]-times[first] < lookBack {
		first--
	}
	if times[step]-times[first] < steadySeconds {
		return nil
	}
	return values[first:step]
}
