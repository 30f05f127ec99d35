package run

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// A node takes two steps: it begins, and it ends. A Run may write its progress freeWrites times, and
// once more for each stepsPerWrite. So the number of writes does not depend on how long the Run takes.
const (
	freeWrites    = 6
	stepsPerWrite = 4
)

// maxBudgets is how many Runs' budgets are remembered. A Run that is forgotten, as
// all are by a new leader, gets its freeWrites again.
const maxBudgets = 1024

// progressBudgets limit how often each Run writes its progress.
type progressBudgets struct {
	setUp sync.Once
	// nextWriteAt has, by a Run's UID, the number of steps from which it may write again.
	nextWriteAt *lru.Cache
}

// allow reports whether a Run may write a status. If it may not, its counts lag by fewer than stepsPerWrite steps.
// Call charge only once the write has succeeded, or failed writes would use up the budget that their retry needs.
func (b *progressBudgets) allow(run *v1alpha2.NodeObservabilityRun, status *v1alpha2.RunStatus) (charge func(), allowed bool) {
	free := func() {}
	if underWay := run.Started() && status.FinishedTimestamp == nil; !underWay {
		return free, true
	}
	b.setUp.Do(func() { b.nextWriteAt = lru.New(maxBudgets) })
	next := stepsOf(run.Status.Counts) + (1-freeWrites)*stepsPerWrite
	if known, ok := b.nextWriteAt.Get(run.UID); ok {
		next = known.(int32)
	}
	if stepsOf(status.Counts) < next {
		return free, cannotWait(run, status)
	}
	return func() { b.nextWriteAt.Add(run.UID, next+stepsPerWrite) }, true
}

func stepsOf(c *v1alpha2.NodeCounts) int32 {
	if c == nil {
		return 0
	}
	return 2*(c.Total-c.Pending) - c.Running
}

// cannotWait reports whether a status has news that someone may be waiting for. None of
// these can happen more than a few times in a Run.
func cannotWait(run *v1alpha2.NodeObservabilityRun, status *v1alpha2.RunStatus) bool {
	old := &run.Status
	allBegun := old.Counts != nil && old.Counts.Pending > 0 && status.Counts.Pending == 0
	firstFailure := len(old.Failures) == 0 && len(status.Failures) > 0
	specChanged := slices.ContainsFunc(old.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != run.Generation })
	return allBegun || firstFailure || specChanged || len(status.Causes) > len(old.Causes) || status.Recorded != old.Recorded
}
