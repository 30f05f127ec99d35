package source

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/filesystems"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

// takeFileSystems reads how full and how quick the file systems are, and who fills them.
func takeFileSystems(ctx context.Context, w *collect.Work, s *survey.Survey) (census.File, error) {
	pids := map[artifact.Daemon]int{}
	for _, d := range w.Daemons() {
		pids[d.Name] = d.PID
	}
	depth := filesystems.Depth{Thorough: !w.Implied(), UnderPressure: w.Cluster.HasCondition(corev1.NodeDiskPressure)}
	watch, err := filesystems.Open(ctx, w.Host, s.Opening, filesystems.FoldersOf(w.Host, pids), depth)
	if err != nil {
		return nil, protocol.Faultf(v1alpha2.ReasonEvidenceIncomplete, "%w", err)
	}
	stopped := s.Wait(ctx)
	return watch.End(ctx, s.Closing()), stopped
}
