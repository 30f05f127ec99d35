package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// The functions here say when a cause began, and what began first, where an agent has saved the minutes
// before. That only ever adds evidence to a cause that a rule has found: coming first proves no guilt.

const (
	// relatedSeconds is how far apart two things can begin and still be told of together.
	relatedSeconds = 120
	// maxFollowers is how many of the node's troubles are named beside a culprit's beginning.
	maxFollowers = 3
)

// beginning is when a culprit began what it is blamed for.
type beginning struct {
	*analysis.Rise
	says string
	// arrival says that it is only a pod's arrival, which means nothing unless trouble followed.
	arrival bool
}

// withOnsets adds to each of a rule's causes what the node's timeline says of its beginning.
func withOnsets(rule Rule, e *analysis.Examination, result Result) Result {
	if e.Timeline == nil {
		return result
	}
	for i := range result.Causes {
		cause := &result.Causes[i]
		if began, known := beginningOf(rule, e, cause); known {
			for _, says := range describeOnset(began, troublesOf(e.Timeline, cause)) {
				cause.Evidence = append(cause.Evidence, Evidence{Says: says, File: e.Timeline.File})
			}
		}
	}
	return result
}

// beginningOf returns the first rise, among those of the culprit that the rule names, that lasted until the collection.
// A workload that makes work for the daemons may show none, and then began when its first pod arrived.
func beginningOf(rule Rule, e *analysis.Examination, cause *Cause) (first beginning, known bool) {
	for _, track := range e.Timeline.Tracks {
		if lasts(track) && slices.Contains(rule.Rises, track.Quantity) && isCulprits(e, track, cause) && (!known || track.Rise.Latest < first.Latest) {
			first, known = beginning{Rise: track.Rise, says: track.DescribeRise()}, true
		}
	}
	if known || rule.Family != Work || len(rule.Rises) > 0 {
		return first, known
	}
	return arrivalOf(e, cause)
}

func lasts(track *analysis.Track) bool { return track.Rise != nil && track.Rise.Ended == nil }

// isCulprits takes only the pod that the cause names. The history has just some of a workload's other pods.
func isCulprits(e *analysis.Examination, track *analysis.Track, cause *Cause) bool {
	if track.Pod != nil {
		return isCulpritPod(e, track.Pod, cause)
	}
	return cause.Culprit.Kind == v1alpha2.CulpritDaemon && cause.Culprit.Name == string(track.Daemon)
}

func isCulpritPod(e *analysis.Examination, p *history.Pod, cause *Cause) bool {
	culprit := cause.Culprit
	if culprit.Kind != v1alpha2.CulpritPod {
		return false
	}
	// A StatefulSet's pod has the name of the one that it replaced.
	replaced := e.Census.Pod(p.UID) == nil && slices.ContainsFunc(e.Census.AllPods, func(pod *analysis.Pod) bool { return pod.Namespace == p.Namespace && pod.Name == p.Name })
	return !replaced && (culprit.Name == p.UID || culprit.Namespace == p.Namespace && culprit.Name == p.Name)
}

// arrivalOf knows when a workload came only if the culprit is its one pod on the node.
func arrivalOf(e *analysis.Examination, cause *Cause) (beginning, bool) {
	file := e.Timeline.History
	i := slices.IndexFunc(file.Pods, func(p history.Pod) bool { return isCulpritPod(e, &p, cause) })
	if i < 0 || file.Pods[i].Appeared == nil || *file.Pods[i].Appeared > 0 {
		return beginning{}, false
	}
	own := file.Pods[i]
	isCopy := func(pod *analysis.Pod) bool { return pod.UID != own.UID && blamePod(pod, "").group == cause.group }
	if slices.ContainsFunc(e.Census.AllPods, isCopy) || slices.ContainsFunc(file.Pods, func(p history.Pod) bool {
		return isCopy(&analysis.Pod{UID: p.UID, Namespace: p.Namespace, Name: p.Name})
	}) {
		return beginning{}, false
	}
	step, _ := slices.BinarySearch(file.Times, *own.Appeared)
	rise := &analysis.Rise{Earliest: file.Times[max(step-1, 0)], Latest: *own.Appeared}
	return beginning{Rise: rise, says: fmt.Sprintf("the pod %s appeared", cause.Culprit), arrival: true}, true
}

// troublesOf returns, in order, the lasting rises of the daemons and of the node's pressure.
// The node's other totals include the culprit's own use, and so would prove nothing.
func troublesOf(t *analysis.Timeline, cause *Cause) (troubles []*analysis.Track) {
	for _, track := range t.Tracks {
		ofOthers := track.Daemon != "" && (cause.Culprit.Kind != v1alpha2.CulpritDaemon || cause.Culprit.Name != string(track.Daemon))
		if lasts(track) && (ofOthers || track.Quantity.IsPressure()) {
			troubles = append(troubles, track)
		}
	}
	slices.SortStableFunc(troubles, func(a, b *analysis.Track) int { return cmp.Compare(a.Rise.Latest, b.Rise.Latest) })
	return troubles
}

// describeOnset claims an order only between beginnings that the readings tell apart. It also says so when
// the order speaks against the cause.
func describeOnset(began beginning, troubles []*analysis.Track) (facts []string) {
	beforeAll := !slices.ContainsFunc(troubles, func(t *analysis.Track) bool { return !began.Before(t.Rise.First()) })
	troubles = slices.DeleteFunc(troubles, func(t *analysis.Track) bool {
		betweenItsSteps := t.Rise.Before(began.Rise) && !t.Rise.Before(began.First())
		return betweenItsSteps || math.Abs(t.Rise.Latest-began.Latest) > relatedSeconds
	})
	earlier := slices.IndexFunc(troubles, func(t *analysis.Track) bool { return t.Rise.Before(began.Rise) })
	if began.arrival && (len(troubles) == 0 || earlier >= 0) {
		return nil
	}
	opening := fmt.Sprintf("%s about %s before the collection", began.says, lasting(-began.Latest))
	if earlier >= 0 {
		first := troubles[earlier]
		return []string{opening, fmt.Sprintf("about %s earlier %s, so the trouble may have another cause too", lasting(began.Latest-first.Rise.Latest), first.DescribeRise())}
	}
	if len(troubles) > 0 && beforeAll {
		opening = "it began first: " + opening
	}
	facts = append(facts, opening)
	for _, trouble := range troubles[:min(len(troubles), maxFollowers)] {
		when := "at about the same time"
		if began.Before(trouble.Rise) {
			when = "about " + lasting(trouble.Rise.Latest-began.Latest) + " later"
		}
		facts = append(facts, when+" "+trouble.DescribeRise())
	}
	return facts
}
