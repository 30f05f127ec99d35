package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// These keep a Run small, however many nodes it has.
const (
	maxProblems = 50
	maxAgents   = 500
)

// knownTasks are what is known of a Run's Tasks. They are the cache's, and must not be changed.
type knownTasks struct {
	tasks []task
	// complete means that a Task that is not here does not exist.
	complete bool
}

// missing is how many of the Run's Tasks are not here.
func (k knownTasks) missing(run *v1alpha2.NodeObservabilityRun) int32 {
	if run.Status.Counts == nil {
		return 0
	}
	return max(run.Status.Counts.Total-int32(len(k.tasks)), 0)
}

func (k knownTasks) waitsOnlyForMissing(run *v1alpha2.NodeObservabilityRun) bool {
	return k.missing(run) > 0 && !slices.ContainsFunc(k.tasks, func(t task) bool { return !t.Finished() })
}

// summarize returns the status of a Run that has started.
func summarize(run *v1alpha2.NodeObservabilityRun, seen knownTasks, now time.Time) *v1alpha2.RunStatus {
	status := run.Status.DeepCopy()
	status.Counts = &v1alpha2.NodeCounts{}
	status.Failures, status.Warnings, status.Agents, status.FailedAgents = nil, nil, nil, nil

	missing := seen.missing(run)
	status.Counts.Total = missing
	if !seen.complete {
		status.Counts.Pending = missing
	} else if missing > 0 {
		status.Counts.Failed = missing
		status.Failures = append(status.Failures, v1alpha2.ReasonJobDeleted.Problemf(
			"Someone deleted the Tasks, and with them the Jobs, of %s. What they had saved is still on the nodes. Create a new Run to collect again.",
			countNodes(missing)))
	}
	if run.Status.Counts == nil && len(seen.tasks) == 0 {
		status.Failures = append(status.Failures, v1alpha2.ReasonAgentUnavailable.Problemf(
			"Another operator started this Run, so its outcome is not known. Create a new Run."))
	}
	ordered := inOrderOfFinish(seen.tasks)
	for _, t := range ordered {
		add(status, t)
	}
	status.Causes = firstCauses(subjectFirst(ordered, run.Firing().Node))

	outcome, message := protocol.RunOutcome(status.Counts), describe(status.Counts)
	if outcome.Final() {
		status.FinishedTimestamp = new(metav1.NewTime(now))
		if len(status.Failures) > 0 {
			message += " " + status.Failures[0].Message
		}
	}
	conditions.For(&status.Conditions, run.Generation, now).SetOutcome(outcome, message)
	return status
}

// inOrderOfFinish keeps the capped lists stable: a later result adds to their end.
func inOrderOfFinish(tasks []task) []*task {
	ordered := make([]*task, len(tasks))
	for i := range tasks {
		ordered[i] = &tasks[i]
	}
	finish := func(t *task) time.Time {
		if !t.Finished() {
			return time.Unix(1<<40, 0)
		}
		return t.Status.FinishedTimestamp.Time
	}
	slices.SortFunc(ordered, func(a, b *task) int {
		return cmp.Or(finish(a).Compare(finish(b)), strings.Compare(a.Spec.NodeName, b.Spec.NodeName))
	})
	return ordered
}

func add(status *v1alpha2.RunStatus, t *task) {
	protocol.CountNode(status.Counts, t.Outcome())
	agents := &status.Agents
	if t.Outcome() == v1alpha2.OutcomeFailed {
		agents = &status.FailedAgents
	}
	status.Failures = appendUpTo(maxProblems, status.Failures, withoutDetail(t.Status.Failures)...)
	status.Warnings = appendUpTo(maxProblems, status.Warnings, withoutDetail(t.Status.Warnings)...)
	if t.Status.Pod != nil {
		*agents = appendUpTo(maxAgents, *agents, *t.Status.Pod)
	}
}

func appendUpTo[T any](limit int, list []T, more ...T) []T {
	return append(list, more[:min(len(more), limit-len(list))]...)
}

// describe gives counts as "3 nodes: 2 succeeded, 1 failed."
func describe(c *v1alpha2.NodeCounts) string {
	if c.Total == 0 {
		return "No nodes."
	}
	return fmt.Sprintf("%s: %s.", countNodes(c.Total), c)
}

func countNodes(n int32) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}

// withoutDetail keeps a Run small. Each message quotes its detail, and the Tasks still have it.
func withoutDetail(problems []v1alpha2.Problem) []v1alpha2.Problem {
	problems = slices.Clone(problems)
	for i := range problems {
		problems[i].Detail = ""
	}
	return problems
}
