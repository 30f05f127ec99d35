package retrieve

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// judge joins how a node's collection went with how its download did.
func (l *location) judge(place *place, got download.Result, hints Hints) NodeResult {
	status, manifest := place.record, got.Manifest
	if manifest != nil && settled(status) && !describes(manifest, l.Folder(), status.Name) {
		manifest = nil
	}
	corrected := protocol.JoinNode(status, manifest)
	node := NodeResult{
		Name: status.Name, Outcome: fetchedOutcome(corrected, got), Source: got.Source, Files: got.Files, Fetched: got.Fetched, whole: got.Whole,
		Errors: describeProblems(hints, corrected.Errors), Warnings: describeProblems(hints, corrected.Warnings),
	}
	if overruled(status, corrected) {
		node.Warnings = append(node.Warnings, fmt.Sprintf(
			"The status and the files disagree: the status says %s, and the node's manifest shows %s. The manifest counts.", withReason(status), corrected.Outcome))
	}

	for _, err := range got.Problems {
		problem := "Not fetched " + err.Error()
		if bucket.FromStore(err) {
			problem += " (with " + l.store.credentials + ")"
		}
		// It is only a warning if another source had the files, or the node was unlikely to have any.
		if got.Whole || place.onNode == unlikely && len(got.Files) == 0 {
			node.Warnings = append(node.Warnings, problem)
		} else {
			node.Errors = append(node.Errors, problem)
		}
	}
	switch {
	case place.inBucket || place.onNode != absent:
	case status.Outcome == "" && !place.copiedEarly:
		node.Errors = append(node.Errors, "The run has no files for this node.")
	case !settled(status) && l.Live != nil:
		node.Outcome = v1alpha2.Outcome(status.Outcome)
		node.Errors = append(node.Errors, fmt.Sprintf("It is still %s. Run this again when it has finished.", status.Outcome))
	case place.copiedEarly && place.chance() != likely && settled(status): // The node has gone, as a rule.
	case place.copiedEarly:
		node.Errors = append(node.Errors, "The node may have more of its files: "+hints.GetFromNodes(l.Run, nodeToSearch(status)))
	case !settled(status) || place.chance() == likely:
		node.Errors = append(node.Errors, "The bucket has none of its files, which may be on the node: "+hints.GetFromNodes(l.Run, nodeToSearch(status)))
	case place.chance() == unlikely:
		node.Warnings = append(node.Warnings, "The node was not read. If a runner ran there after all: "+hints.GetFromNodes(l.Run, nodeToSearch(status)))
	}
	return node
}

// nodeToSearch is empty for a relayed node. Its files are on its relay, which a search of
// the node alone would miss.
func nodeToSearch(node artifact.NodeRecord) string {
	if cmp.Or(node.StoredOn, node.Name) != node.Name {
		return ""
	}
	return node.Name
}

// settled reports whether an entry of run.json tells how the node's work ended.
func settled(node artifact.NodeRecord) bool {
	return node.Outcome != "" && v1alpha2.Outcome(node.Outcome).Final()
}

// describes reports whether a manifest is the one of this node in this run.
func describes(m *artifact.Manifest, runFolder, node string) bool {
	return m.Node == node && m.Run.Folder() == runFolder
}

// overruled reports whether a manifest has changed the outcome that the manager gave a node.
func overruled(status, corrected artifact.NodeRecord) bool {
	return settled(status) && status.Outcome != corrected.Outcome
}

// withReason is like "Failed (PodNotStarted)".
func withReason(node artifact.NodeRecord) string {
	if len(node.Errors) == 0 {
		return oneLine(node.Outcome)
	}
	return oneLine(fmt.Sprintf("%s (%s)", node.Outcome, node.Errors[0].Reason))
}

// fetchedOutcome is the outcome of a node's collection, had it collected only the files that are here.
func fetchedOutcome(collection artifact.NodeRecord, got download.Result) v1alpha2.Outcome {
	// A runner that died has not counted its files.
	counted := got.Manifest != nil && !slices.ContainsFunc(got.Manifest.Errors, func(p artifact.Problem) bool {
		return p.Reason == string(v1alpha2.ReasonRunnerDied)
	})
	if counted && got.Whole {
		return v1alpha2.Outcome(collection.Outcome)
	}
	result := protocol.NodeResult{Failed: true, Cancelled: collection.Outcome == string(v1alpha2.OutcomeCancelled)}
	for _, file := range got.Files {
		if !artifact.Routine(file.Path) {
			result.Collected++
		}
	}
	if counted {
		result.Collected = min(result.Collected, got.Manifest.Collected)
	}
	return result.Outcome()
}

// SumUp returns the outcome of a run whose nodes have these, or of a download of several runs.
func SumUp(outcomes []v1alpha2.Outcome) v1alpha2.Outcome {
	var counts v1alpha2.NodeCounts
	for _, outcome := range outcomes {
		protocol.CountNode(&counts, outcome)
	}
	outcome := protocol.RunOutcome(&counts)
	if !outcome.Final() && counts.Succeeded+counts.Partial > 0 {
		return v1alpha2.OutcomePartial // Some files are here, and the rest are yet to come.
	}
	return outcome
}

func outcomesOf(nodes []NodeResult) (outcomes []v1alpha2.Outcome) {
	for _, node := range nodes {
		outcomes = append(outcomes, node.Outcome)
	}
	return outcomes
}

// withRunAsWhole adds to the sum of a run's nodes what only its record knows: a cancel, and errors that are no node's.
func withRunAsWhole(ofNodes v1alpha2.Outcome, record *artifact.Record) v1alpha2.Outcome {
	switch {
	case record.Outcome == string(v1alpha2.OutcomeCancelled):
		return v1alpha2.OutcomeCancelled
	case ofNodes == v1alpha2.OutcomeSucceeded && len(record.Errors) > 0:
		return v1alpha2.OutcomePartial
	default:
		return ofNodes
	}
}

// recordFromManifests makes a run.json from manifests, for a run that has lost its own. Like
// the manager's, it tells how the collection went, whatever became of the download.
func recordFromManifests(result *Result, got []download.Result) *artifact.Record {
	record := &artifact.Record{FormatVersion: artifact.FormatVersion, Run: result.Run}
	var outcomes []v1alpha2.Outcome
	for i, node := range result.Nodes {
		entry := artifact.NodeRecord{Name: node.Name, Outcome: string(node.Outcome), Uploaded: got[i].Whole && node.Source == download.Bucket}
		if m := got[i].Manifest; m != nil {
			entry.Outcome = ""
			if entry = protocol.JoinNode(entry, m); m.Run.Folder() == result.Run.Folder() {
				record.Run, record.ClusterID = m.Run, cmp.Or(record.ClusterID, m.ClusterID)
			}
		}
		record.Nodes, outcomes = append(record.Nodes, entry), append(outcomes, v1alpha2.Outcome(entry.Outcome))
	}
	record.Outcome = string(SumUp(outcomes))
	return record
}
