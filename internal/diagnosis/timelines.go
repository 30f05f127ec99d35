package diagnosis

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// maxTimelines is how many nodes' timelines a report has. Each takes about 40 KiB of a page.
const maxTimelines = 6

// timelines keeps those of a run's timelines that matter most, as its nodes go by.
type timelines struct {
	trigger artifact.Trigger
	kept    []rankedTimeline
	count   int
}

type rankedTimeline struct {
	*analysis.Timeline
	fired, caused, found bool
}

// add takes a node's timeline, or nil, and what the rules said of the node.
func (ts *timelines) add(t *analysis.Timeline, outcomes []outcome) {
	if t == nil {
		return
	}
	ts.count++
	ts.kept = append(ts.kept, rankedTimeline{
		Timeline: t, fired: t.Node == ts.trigger.Node,
		caused: slices.ContainsFunc(outcomes, func(o outcome) bool { return slices.ContainsFunc(o.Causes, func(c Cause) bool { return !c.ours }) }),
		found:  slices.ContainsFunc(outcomes, func(o outcome) bool { return len(o.Findings) > 0 }),
	})
	slices.SortStableFunc(ts.kept, func(a, b rankedTimeline) int {
		return cmp.Or(trueFirst(a.fired, b.fired), trueFirst(a.caused, b.caused), trueFirst(a.found, b.found), cmp.Compare(len(b.Moments), len(a.Moments)))
	})
	ts.kept = slices.Delete(ts.kept, min(len(ts.kept), maxTimelines), len(ts.kept))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (ts *timelines) addTo(r *Report) {
	for _, t := range ts.kept {
		t.AddTrigger(ts.trigger)
		r.Timelines = append(r.Timelines, t.Timeline)
	}
	r.MoreTimelines = ts.count - len(ts.kept)
}
