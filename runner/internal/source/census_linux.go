package source

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

// takeCensus watches the node until the window ends or ctx does, and returns what it saw.
type takeCensus func(ctx context.Context, w *collect.Work, s *survey.Survey) (census.File, error)

// nodeCensus returns the sources of a census that read the node. They share one survey, so they serve one collection.
func nodeCensus() []collect.Source {
	var opening sync.Once
	var shared *survey.Survey
	source := func(kind *artifact.Kind, take takeCensus) collect.Source {
		return collect.Source{
			Name:     kind.Name,
			Scope:    collect.Node,
			Phase:    collect.During,
			AskedFor: askedForBy(v1alpha2.ProfileCensus),
			Implied:  censusImplied,
			Take: func(ctx context.Context, w *collect.Work) (err error) {
				// A census parses much that a sick node can make strange, and a bug there must not cost the profiles.
				defer func() {
					if problem := recover(); problem != nil {
						w.Log.Error("Panicked", "item", kind.Name, "stack", string(debug.Stack()))
						err = protocol.Faultf(v1alpha2.ReasonEvidenceIncomplete, "a bug in the runner: %v", problem)
					}
				}()
				if err := ctx.Err(); err != nil {
					return err
				}
				opening.Do(func() { shared = survey.Open(w.Host, w.Duration.Duration) })
				file, err := take(ctx, w, shared)
				if file == nil {
					return err
				}
				return cmp.Or(saveCensus(w, kind, file), err)
			},
		}
	}
	return []collect.Source{
		source(artifact.CensusPods, takePods),
		source(artifact.CensusProcesses, takeProcesses),
		source(artifact.CensusTables, takeTables),
		source(artifact.CensusFileSystems, takeFileSystems),
		source(artifact.CensusLogs, takeLogs),
	}
}

// every returns how often to sample. An implied census is part of every default Run, and so must cost least.
func every(w *collect.Work, interval time.Duration) time.Duration {
	if w.Implied() {
		return 3 * interval
	}
	return interval
}

// followDaemons finds the daemons in the survey's first reading. It leaves out a runtime that was not recognised.
func followDaemons(w *collect.Work, s *survey.Survey) (names []artifact.Daemon, lives []*proctree.Lives) {
	for _, d := range w.Daemons() {
		if d.Name != "" {
			names, lives = append(names, d.Name), append(lives, proctree.Follow(s.Opening.Snapshot, d.PID, d.Commands(), d.IsNamesake))
		}
	}
	return names, lives
}
