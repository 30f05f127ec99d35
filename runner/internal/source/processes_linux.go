package source

import (
	"context"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
	"github.com/nodeobs/node-observability-operator/runner/internal/peers"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/survey"
)

// takeProcesses reads the process tree, and follows the daemons and their connections.
func takeProcesses(ctx context.Context, w *collect.Work, s *survey.Survey) (census.File, error) {
	names, lives := followDaemons(w, s)
	daemonPIDs := func() (pids []int) {
		for _, l := range lives {
			pids = append(pids, l.PID())
		}
		return pids
	}
	contenders := append(daemonPIDs(), s.Opening.Running()...)
	waitsBefore := proctree.ReadCPUWaits(w.Host.Proc, contenders)
	locksBefore := proctree.ReadLockWaits(w.Host.Proc)
	connections := peers.NewWatch(w.Host.Proc, s.Opening.Snapshot, lives)

	stopped := s.Sample(ctx, every(w, peers.Interval), connections.Sample)

	closing := s.Closing()
	waits := proctree.ReadCPUWaits(w.Host.Proc, contenders)
	for _, l := range lives {
		l.End(closing.Snapshot)
	}
	file := &census.Processes{Header: census.Between(s.Opening.At, closing.At), Processes: slices.Clone(s.Changes())}
	for i, others := range connections.End(closing.Snapshot) {
		file.Daemons = append(file.Daemons, census.Daemon{
			Name: names[i], PID: lives[i].PID(), Lives: lives[i].Count, Clients: others.Clients, Servers: others.Servers, Plugins: others.Plugins,
		})
	}
	closing.Describe(file.Processes, daemonPIDs())
	closing.DescribeObstacles(file.Processes, s.Opening.Snapshot, locksBefore)
	for i := range file.Processes {
		file.Processes[i].CPUWaitSeconds = waits.SecondsSince(waitsBefore, file.Processes[i].PID)
	}
	file.Incomplete = slices.Clone(closing.Incomplete)
	if connections.Err != nil {
		file.Incomplete = append(file.Incomplete, "the kernel did not list the daemons' connections: "+connections.Err.Error())
	}
	return file, stopped
}
