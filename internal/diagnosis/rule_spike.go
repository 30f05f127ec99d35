package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// Spike is a run in which a daemon used far more than in its node's other runs.
const Spike FindingKind = "Spike"

var spike = Rule{
	Name: Spike,
	Doc:  "In one run, a node has 3 times the median of its own other runs, and 0.1 cores, 128 MiB or 1,000 goroutines more.",
	Needs: []Need{{
		What:      "CPU, heap or goroutine profiles from 3 of a Schedule's runs",
		InHistory: func(h *analysis.History) bool { return h.MostRuns >= analysis.MinRunsForSpike },
	}},
	Check: OverTime(findSpikes),
}

func findSpikes(h *analysis.History) (result Result) {
	for _, s := range h.Spikes {
		unit := s.Kind.Unit()
		f := Finding{
			Daemon: s.Daemon, File: s.File, Value: s.Value, Baseline: s.Median, Unit: unit,
			Message: fmt.Sprintf("The %s profile on %s shows %s in the run %s, %s.", s.Source, h.Node, unit.Format(s.Value), s.Run, againstOthers(s.Reading, "run", unit)),
		}
		if !s.Kind.TooFew(s.Own.Samples) {
			f.Subsystem, f.Share = analysis.LargestExcess(s.Own.Subsystems, s.Usual)
			f.Message += fmt.Sprintf(" %s of the excess is in %s.", analysis.Fraction.Format(f.Share), f.Subsystem)
		}
		if s.Runs > 1 {
			f.Message += fmt.Sprintf(" It is the highest of %d such runs.", s.Runs)
		}
		f.Message += sampledSentence(s.Own.Sampled)
		result.Findings = append(result.Findings, f)
	}
	return result
}
