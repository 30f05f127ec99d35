package protocol

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

var (
	// neverStarted are the manager's reasons that any manifest disproves.
	neverStarted = []v1alpha2.Reason{
		v1alpha2.ReasonNodeBusy, v1alpha2.ReasonAdmissionDenied, v1alpha2.ReasonImagePullFailed,
		v1alpha2.ReasonPodRejected, v1alpha2.ReasonPodNotStarted,
	}
	// neverAnswered are the manager's reasons for a runner that it stopped or lost sight of.
	// They cost nothing if the runner had finished, and otherwise they say why it did not.
	neverAnswered = []v1alpha2.Reason{
		v1alpha2.ReasonNodeNotReady, v1alpha2.ReasonNodeGone, v1alpha2.ReasonJobDeleted,
		v1alpha2.ReasonRunnerDied, v1alpha2.ReasonAgentUnavailable, v1alpha2.ReasonCancelled,
	}
)

// JoinNode returns how a node's work went, from its entry in run.json and its manifest.
// The runner saw the collection and the manager only heard of it, so the manifest decides.
// What the manager alone can know, such as a failed upload, is kept.
//
// The entry is zero where there is no run.json. Pass a nil manifest unless it is this
// node's, of this run, and verified: the entry then comes back as it is.
func JoinNode(entry artifact.NodeRecord, m *artifact.Manifest) artifact.NodeRecord {
	if m == nil {
		return entry
	}
	interrupted := m.Outcome == string(v1alpha2.OutcomeCancelled)
	finished := !interrupted && !hasReason(m.Errors, string(v1alpha2.ReasonRunnerDied))

	var relayCause []artifact.Problem
	if m.Relay != nil && m.Relay.Cause != nil {
		relayCause = []artifact.Problem{*m.Relay.Cause}
	}
	standing := slices.DeleteFunc(slices.Clone(entry.Errors), func(p artifact.Problem) bool {
		reason := v1alpha2.Reason(p.Reason)
		disproved := slices.Contains(neverStarted, reason) || finished && slices.Contains(neverAnswered, reason)
		return disproved && !hasReason(relayCause, p.Reason)
	})
	for i := range standing {
		if entry.Uploaded && standing[i].Reason == string(v1alpha2.ReasonUploadFailed) {
			standing[i].Message = "The first upload failed, and a later one brought the files to the bucket."
		}
	}
	// The manager's words say more about a relay and about a runner's death, and the manifest's about the rest.
	byManager := slices.DeleteFunc(slices.Clone(standing), func(p artifact.Problem) bool {
		return !hasReason(relayCause, p.Reason) && p.Reason != string(v1alpha2.ReasonRunnerDied)
	})

	joined := entry
	joined.Name = cmp.Or(entry.Name, m.Node)
	joined.Errors = oncePerReason(byManager, slices.Concat(relayCause, m.Errors), standing)
	joined.Warnings = oncePerReason(m.Warnings, entry.Warnings)
	// A runner cannot tell a cancel from an eviction. A manager that saw the end can.
	notCancelled := entry.Outcome == string(v1alpha2.OutcomeFailed) || entry.Outcome == string(v1alpha2.OutcomePartial)
	joined.Outcome = string(NodeResult{
		Collected: m.Collected,
		Failed:    len(joined.Errors) > 0 || m.Outcome != string(v1alpha2.OutcomeSucceeded),
		Cancelled: interrupted && !notCancelled,
	}.Outcome())
	return joined
}

// oncePerReason joins lists, leaving out the problems whose reason an earlier list has.
func oncePerReason(lists ...[]artifact.Problem) (joined []artifact.Problem) {
	for _, list := range lists {
		earlier := joined
		for _, p := range list {
			if !hasReason(earlier, p.Reason) {
				joined = append(joined, p)
			}
		}
	}
	return joined
}

func hasReason(problems []artifact.Problem, reason string) bool {
	return slices.ContainsFunc(problems, func(p artifact.Problem) bool { return p.Reason == reason })
}
