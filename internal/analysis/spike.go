package analysis

import "slices"

// MinRunsForSpike is the fewest runs in which one can be told from the usual.
const MinRunsForSpike = 3

// Spike is the run in which a node's profile was farthest above the node's other runs.
type Spike struct {
	Source
	// Reading has no Node. Its Median is that of the other runs.
	Reading
	Run string
	// File is the profile, with its run's folder in front.
	File string
	// Runs counts those that stand out, this one included.
	Runs int
	// Own is the profile's size. Usual is each subsystem's mean over the runs that do not stand out.
	Own   Measure
	Usual map[Subsystem]float64
}

// measuredRun is the size of a node's profile in one run.
type measuredRun struct {
	run, file string
	Measure
}

// spikeIn holds a node's runs against each other as [StandOut] does a run's nodes.
func spikeIn(source Source, runs []measuredRun) (Spike, bool) {
	if len(runs) < MinRunsForSpike {
		return Spike{}, false
	}
	var readings []Reading
	for _, r := range runs {
		readings = append(readings, r.reading(nil))
	}
	high, _ := StandOut(readings, outlierFloors[source.Kind])
	if len(high) == 0 {
		return Spike{}, false
	}
	top := runs[slices.IndexFunc(runs, func(r measuredRun) bool { return r.Value == high[0].Value })]
	spike := Spike{Source: source, Reading: high[0], Run: top.run, File: top.file, Runs: len(high), Own: top.Measure, Usual: map[Subsystem]float64{}}
	usual := slices.DeleteFunc(slices.Clone(runs), func(r measuredRun) bool { return r.Value >= high[len(high)-1].Value })
	for _, r := range usual {
		for name, value := range r.Subsystems {
			spike.Usual[name] += value / float64(len(usual))
		}
	}
	return spike, true
}
