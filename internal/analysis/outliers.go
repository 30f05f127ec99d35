package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

const (
	// outlierRatio is how many times the other nodes' median an outlier has at least.
	outlierRatio = 3
	// outlierSigmas is how far it is above them, in sampling errors and in the fleet's own
	// spread. Among 5,000 healthy nodes, chance goes that far in under one report of 100.
	outlierSigmas = 5
	// minFleetForSpread is the fewest nodes whose spread can be estimated.
	minFleetForSpread = 5
	// madToSigma scales a median absolute deviation to a normal distribution's σ.
	madToSigma = 1.4826
)

// Reading is one node's value of something.
type Reading struct {
	Node  *Node
	Value float64
	// Variance is that of Value from sampling alone, or 0 for a value that is not sampled.
	Variance float64
	// Median is that of the other readings, and Others their number. [StandOut] sets both in its results.
	Median float64
	Others int

	// sampled and unseen are those of a CPU profile's Measure.
	sampled bool
	unseen  float64
}

// Excess returns how far the value is above the other nodes' median.
func (r Reading) Excess() float64 { return r.Value - r.Median }

// StandOut returns the readings that are far above the others, and at least floor above them,
// the farthest first. Those that sampling error could explain are unsure. It reorders readings.
func StandOut(readings []Reading, floor float64) (sure, unsure []Reading) {
	if len(readings) < 2 {
		return nil, nil
	}
	slices.SortStableFunc(readings, func(a, b Reading) int { return cmp.Compare(b.Value, a.Value) })
	spread := spreadOf(readings)
	for i, r := range readings {
		// The middle two of the others, which are one and the same if their number is odd.
		upper, lower := otherThan(readings, i, (len(readings)-2)/2), otherThan(readings, i, (len(readings)-1)/2)
		r.Median, r.Others = (upper.Value+lower.Value)/2, len(readings)-1
		usual := r.Median
		if r.sampled { // It has the time that the others' own profiles may have missed.
			usual += (upper.unseen + lower.unseen) / 2
		}
		switch {
		case r.Value < outlierRatio*usual || r.Value-usual < max(floor, outlierSigmas*spread):
		case r.Value-usual < outlierSigmas*math.Sqrt(r.Variance+upper.Variance):
			unsure = append(unsure, r)
		default:
			sure = append(sure, r)
		}
	}
	return sure, unsure
}

// otherThan returns what readings[index] would be without readings[skipped].
func otherThan(readings []Reading, skipped, index int) Reading {
	if index >= skipped {
		index++
	}
	return readings[index]
}

func spreadOf(readings []Reading) float64 {
	if len(readings) < minFleetForSpread {
		return 0
	}
	values := valuesOf(readings)
	middle := Median(values)
	for i, value := range values {
		values[i] = math.Abs(value - middle)
	}
	return madToSigma * Median(values)
}

func valuesOf(readings []Reading) []float64 {
	values := make([]float64, len(readings))
	for i, r := range readings {
		values[i] = r.Value
	}
	return values
}

// Median returns the middle value, or the mean of the middle two. There must be at least one.
func Median[T ~int64 | ~float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// LargestExcess returns the subsystem that is furthest above its usual value, and its fraction of all excess.
// With no usual values, that is the largest subsystem and its share.
func LargestExcess(own, usual map[Subsystem]float64) (largest Subsystem, share float64) {
	var most, total float64
	for _, name := range slices.Sorted(maps.Keys(own)) {
		excess := max(own[name]-usual[name], 0)
		if total += excess; excess > most {
			largest, most = name, excess
		}
	}
	if total == 0 {
		return Other, 1
	}
	return largest, most / total
}
