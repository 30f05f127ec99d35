package source

import (
	"context"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/podusage"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
	"github.com/nodeobs/node-observability-operator/runner/internal/wait"
)

// takePods reads what each pod, and each other cgroup, uses.
func takePods(ctx context.Context, w *collect.Work, s *survey.Survey) (census.File, error) {
	if s.Cgroups == nil {
		return nil, protocol.Faultf(v1alpha2.ReasonEvidenceIncomplete, "%w", s.NoCgroups)
	}
	names, lives := followDaemons(w, s)
	running := func() map[artifact.Daemon]int {
		pids := map[artifact.Daemon]int{}
		for i, name := range names {
			if pid := lives[i].PID(); pid != 0 {
				pids[name] = pid
			}
		}
		return pids
	}
	watch := podusage.Open(w.Host, s.Cgroups, s.Opening.Members, running())
	// On a starved node the first reading can take the whole window, and the groups that came last need some time too.
	watchedEnough := time.Now().Add(w.Duration.Duration / 2)
	stopped := s.Sample(ctx, every(w, time.Second), watch.Sample)
	if stopped == nil {
		stopped = wait.Sleep(ctx, time.Until(watchedEnough))
	}
	closing := s.Closing().Snapshot
	for _, l := range lives {
		l.End(closing)
	}
	return watch.End(closing, s.Changes(), running()), stopped
}
