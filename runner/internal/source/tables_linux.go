package source

import (
	"context"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
	"github.com/nodeobs/node-observability-operator/runner/internal/tables"
)

// takeTables reads the kernel's tables that can fill up.
func takeTables(ctx context.Context, w *collect.Work, s *survey.Survey) (census.File, error) {
	watch := tables.Open(w.Host.Proc, s.Opening, !w.Implied())
	stopped := s.Wait(ctx)
	return watch.End(s.Closing()), stopped
}
