package protocol

import "github.com/nodeobs/node-observability-operator/api/v1alpha2"

// NodeResult is what a node's outcome follows from. The runner, the manager and the
// plugin all judge a node through it, so that they cannot disagree.
type NodeResult struct {
	// Collected counts the files that hold what was asked for, as the manifest does.
	Collected int
	// Failed says that something that was asked for is missing.
	Failed bool
	// Cancelled says that the work was stopped before its end.
	Cancelled bool
}

// Outcome returns how the node's work ended.
func (r NodeResult) Outcome() v1alpha2.Outcome {
	switch {
	case r.Cancelled:
		return v1alpha2.OutcomeCancelled
	case r.Collected == 0:
		return v1alpha2.OutcomeFailed
	case r.Failed:
		return v1alpha2.OutcomePartial
	default:
		return v1alpha2.OutcomeSucceeded
	}
}

// CountNode adds a node to the counts. One whose outcome is not known counts as pending.
func CountNode(counts *v1alpha2.NodeCounts, outcome v1alpha2.Outcome) {
	counts.Total++
	switch outcome {
	case v1alpha2.OutcomeRunning:
		counts.Running++
	case v1alpha2.OutcomeSucceeded:
		counts.Succeeded++
	case v1alpha2.OutcomePartial:
		counts.Partial++
	case v1alpha2.OutcomeCancelled:
		counts.Cancelled++
	case v1alpha2.OutcomeFailed:
		counts.Failed++
	default:
		counts.Pending++
	}
}

// RunOutcome returns the outcome of a run with these nodes.
func RunOutcome(c *v1alpha2.NodeCounts) v1alpha2.Outcome {
	switch {
	case c.Pending == c.Total && c.Total > 0:
		return v1alpha2.OutcomePending
	case c.Pending+c.Running > 0:
		return v1alpha2.OutcomeRunning
	case c.Cancelled > 0:
		return v1alpha2.OutcomeCancelled
	case c.Succeeded+c.Partial == 0:
		return v1alpha2.OutcomeFailed
	case c.Succeeded < c.Total:
		return v1alpha2.OutcomePartial
	default:
		return v1alpha2.OutcomeSucceeded
	}
}
