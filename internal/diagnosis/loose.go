package diagnosis

import (
	"slices"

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
