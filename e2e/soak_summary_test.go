package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// soakRunKind is a row of the summary.
type soakRunKind string

const (
	profileRun   soakRunKind = "profiles only"
	censusRun    soakRunKind = "with Census"
	nodeCPURun   soakRunKind = "with NodeCPU"
	diagnosisRun soakRunKind = "diagnosis"
	triggeredRun soakRunKind = "by a Trigger"
	scheduledRun soakRunKind = "by the Schedule"
)

var soakRunKinds = []soakRunKind{profileRun, censusRun, nodeCPURun, diagnosisRun, triggeredRun, scheduledRun}

func soakKindOf(run *testRun) soakRunKind {
	switch profiles := run.Spec.Profiles; {
	case run.Labels[v1alpha2.LabelTrigger] != "":
		return triggeredRun
	case run.Labels[v1alpha2.LabelSchedule] != "":
		return scheduledRun
	case slices.Contains(profiles, v1alpha2.ProfileStacks):
		return diagnosisRun
	case slices.Contains(profiles, v1alpha2.ProfileNodeCPU):
		return nodeCPURun
	case slices.Contains(profiles, v1alpha2.ProfileCensus):
		return censusRun
	default:
		return profileRun
	}
}

// soakCounts are of one kind of Run. The files are counted only for the Tasks that succeeded.
type soakCounts struct{ runs, tasks, succeeded, censuses, nodeProfiles int }

// soakSummary adds up all audits. Like a tally, it leaves out the baits.
type soakSummary struct {
	kinds    map[soakRunKind]*soakCounts
	failures map[v1alpha2.Reason]int
	causes   map[string]int
	firings  int
}

func newSoakSummary() *soakSummary {
	sum := &soakSummary{kinds: map[soakRunKind]*soakCounts{}, failures: map[v1alpha2.Reason]int{}, causes: map[string]int{}}
	for _, kind := range soakRunKinds {
		sum.kinds[kind] = &soakCounts{}
	}
	return sum
}

func (sum *soakSummary) add(run *testRun, tasks []v1alpha2.NodeObservabilityTask) {
	counts := sum.kinds[soakKindOf(run)]
	counts.runs++
	for i := range tasks {
		task := &tasks[i]
		counts.tasks++
		for _, failure := range task.Status.Failures {
			sum.failures[failure.Reason]++
		}
		for _, cause := range task.Status.Causes {
			sum.causes[cause.Kind]++
		}
		if task.Outcome() != v1alpha2.OutcomeSucceeded {
			continue
		}
		counts.succeeded++
		folder := folderOn(task.StoredOn(), task)
		if folder.lists(artifact.CensusWorkloads.Pattern) {
			counts.censuses++
		}
		if folder.lists(artifact.NodeCPUProfile.Pattern) {
			counts.nodeProfiles++
		}
	}
}

// expectEachKindToWork keeps a kind of Run that always fails from hiding among the others.
// Faults can account for all the Tasks of a kind that has only a few.
func (sum *soakSummary) expectEachKindToWork() {
	GinkgoHelper()
	const few = 10
	for kind, counts := range sum.kinds {
		if counts.tasks > few {
			Expect(counts.succeeded).To(BeNumerically(">", counts.tasks/3), "Too few of %d Tasks of the kind %q succeeded.", counts.tasks, kind)
		}
	}
}

func (sum *soakSummary) describe(seed uint64, faults map[faultKind]int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "SEED=%d\n", seed)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Kind\tRuns\tTasks\tSucceeded\tWith a census\tWith node-cpu.pprof")
	for _, kind := range soakRunKinds {
		c := sum.kinds[kind]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", kind, c.runs, c.tasks, c.succeeded, c.censuses, c.nodeProfiles)
	}
	_ = table.Flush() // A strings.Builder takes every write.
	fmt.Fprintf(&text, "Firings: %d\nFaults: %s\nFailures: %s\nCauses: %s", sum.firings, listCounts(faults), listCounts(sum.failures), listCounts(sum.causes))
	return text.String()
}

// listCounts gives the total, and then each count, as in "3 (DiskFull 1, RunnerDied 2)".
func listCounts[K ~string](counts map[K]int) string {
	total, parts := 0, []string{}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		total, parts = total+counts[key], append(parts, fmt.Sprintf("%s %d", key, counts[key]))
	}
	if total == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%s)", total, strings.Join(parts, ", "))
}
