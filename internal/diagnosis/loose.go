package diagnosis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// IsLoose reports whether the report is of loose files, and not of a run.
func (r *Report) IsLoose() bool { return len(r.Files) > 0 }

// notesOnLoose says once what a run's report would say for each rule: loose dumps do not prove how long anything took.
func notesOnLoose(loose *bundle.Loose) (notes []string) {
	if slices.ContainsFunc(loose.Files, func(f bundle.LooseFile) bool { return f.Kind == artifact.Stacks.Name }) {
		notes = append(notes, "A dump does not say when it was taken, so the rules see a hang only once Go marks the wait as a minute or more. Idle goroutines have long waits too.")
	}
	return append(notes, loose.Notes...)
}

// partialDumpsOf makes the Doubts of a need for some daemons' dumps.
func partialDumpsOf(daemons ...artifact.Daemon) func(*analysis.Examination) []Unchecked {
	return func(e *analysis.Examination) (doubts []Unchecked) {
		for _, daemon := range daemons {
			for n := 1; e.Folder.IsLoose() && n <= e.Dumps[daemon].Count; n++ {
				if file := artifact.StacksFile(daemon, n); e.Folder.IsPartial(file) {
					doubts = append(doubts, Unchecked{Daemon: daemon, Why: fmt.Sprintf("%s is only a part of a dump of %s", e.Folder.Path(file), daemon)})
				}
			}
		}
		return doubts
	}
}

// withDoubts adds to a rule's result on a node what its needs say is missing from the evidence.
func withDoubts(rule Rule, e *analysis.Examination, result Result) Result {
	for _, need := range rule.Needs {
		if need.Doubts != nil {
			result.Inconclusive = append(result.Inconclusive, need.Doubts(e)...)
		}
	}
	return result
}
