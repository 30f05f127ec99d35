package schedule

import (
	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
	"github.com/nodeobs/node-observability-operator/controllers/internal/plan"
	"github.com/nodeobs/node-observability-operator/internal/cron"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// maxDetail has room for the path of a field and the rule that it breaks.
const maxDetail = 600

// check returns the slots to create Runs at, or nil, and why a Run could not start now.
// It returns both where only nodes are lacking, as those come and go.
func check(seen *observation) (*cron.Schedule, *v1alpha2.Problem) {
	schedule := seen.schedule
	zone, err := cron.Zone(schedule.Spec.TimeZone)
	if err != nil {
		return nil, new(v1alpha2.ReasonUnknownTimeZone.Problemf("Correct spec.timeZone: %s.", err))
	}
	slots, err := cron.Parse(schedule.Spec.Schedule, zone, schedule.CreationTimestamp.Time)
	if err != nil {
		return nil, new(v1alpha2.ReasonInvalidSchedule.Problemf("Correct spec.schedule: %s.", err))
	}
	sample := runFor(schedule, seen.now, nil)
	if err := childruns.CheckMetadata(sample); err != nil {
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf("Correct %s.", excerpt.Of(err.Error(), maxDetail)))
	}
	problem := plan.Preflight(sample, seen.config, seen.namespace, seen.nodes)
	if problem == nil {
		return slots, nil
	}
	switch problem.Reason {
	case v1alpha2.ReasonNoMatchingNodes, v1alpha2.ReasonNodeNotFound, v1alpha2.ReasonUnsupportedNode:
		return slots, new(problem.Reason.Problemf("Runs are still created, but one from spec.runTemplate would now fail with: %s", problem.Message))
	default:
		return nil, new(problem.Reason.Problemf("No Run is created, as one from spec.runTemplate would fail with: %s", problem.Message))
	}
}

func refused(err error) *v1alpha2.Problem {
	return new(v1alpha2.ReasonAdmissionDenied.Problemf(
		"The API server refused a Run: %s. Change that quota or policy, or spec.runTemplate. The slot is tried again until it is missed.", excerpt.Of(err.Error(), maxDetail)))
}
