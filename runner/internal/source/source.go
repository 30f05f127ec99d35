// Package source holds what a runner can collect, a file for each source. To add one, write
// its file and add it to All.
package source

import (
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/runner/internal/collect"
)

// All returns every source, for one collection. findScript finds the administrator's scripts, and may be nil.
func All(findScript FindScript) []collect.Source {
	samples := new(sampling)
	return append([]collect.Source{
		hostFacts,
		minutesBefore(),
		kubeletMetrics,
		snapshot(v1alpha2.ProfileHeap),
		snapshot(v1alpha2.ProfileGoroutine),
		cpuProfile(samples),
		sampledCPUProfile(samples),
		timedProfile(v1alpha2.ProfileAllocs),
		timedProfile(v1alpha2.ProfileBlock),
		timedProfile(v1alpha2.ProfileMutex),
		executionTrace,
		nodeCPU(samples),
		stacks,
		blockedTasks,
		daemonThreads,
		kernelLog,
		journals,
		scripts(findScript),
		workloads,
		clusterFacts,
	}, nodeCensus()...)
}

// responseTime is how long a daemon may take to answer.
const responseTime = 20 * time.Second

var (
	// textBudget is for a daemon's long texts. Go itself cuts a goroutine dump at this size.
	textBudget = collect.Budget{Time: responseTime, Bytes: 64 << 20}
	// evidenceBudget is for what is read on the node, and gathered in memory.
	evidenceBudget = collect.Budget{Time: 10 * time.Second, Bytes: 4 << 20}
)

// askedForBy is the AskedFor of a source that comes with a kind of profile.
func askedForBy(kind v1alpha2.Profile) func(*v1alpha2.Collection) bool {
	return func(c *v1alpha2.Collection) bool { return slices.Contains(c.Profiles, kind) }
}
