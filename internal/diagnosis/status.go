package diagnosis

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// CausesInStatus ranks the causes that nodes found themselves, and makes one entry of the same
// cause on several nodes. They have no evidence. A kind that only a newer runner knows comes last.
func CausesInStatus(status []v1alpha2.Cause) []Cause { return rankWithStatus(nil, status, nil) }

// AddStatus adds the causes that nodes found themselves, for nodes whose own files are not in the report.
// A node's runner saw more than an early look did, so they replace what was found on their nodes.
func (r *Report) AddStatus(status []v1alpha2.Cause) {
	if len(status) == 0 {
		return
	}
	var nodes []string
	for _, c := range status {
		nodes = append(nodes, c.Node)
	}
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	others := slices.DeleteFunc(r.Causes, func(c Cause) bool { return len(c.OtherNodes) == 0 && slices.Contains(nodes, c.Node) })
	r.Causes, r.Verdict = rankWithStatus(others, status, r.Findings), CauseFound
	outdated := r.noteOnEmptyNodes()
	r.Notes = slices.Concat(
		[]string{"The causes on " + words.SomeOf(nodes) + " are from the Run's status. Their evidence is not downloaded."},
		r.noteOnEmptyNodes(nodes...), slices.DeleteFunc(r.Notes, func(note string) bool { return slices.Contains(outdated, note) }))
}

// rankWithStatus puts the causes that have evidence first, so that one of those heads an entry that several nodes share.
func rankWithStatus(withEvidence []Cause, status []v1alpha2.Cause, findings []Finding) []Cause {
	position, follows := map[FindingKind]int{}, map[FindingKind][]FindingKind{}
	for i, rule := range Rules {
		position[rule.Name], follows[rule.Name] = i, rule.Explains
	}
	causes := slices.Clone(withEvidence)
	reached := map[string]int{}
	for _, c := range status {
		kind := FindingKind(c.Kind)
		if _, known := position[kind]; !known {
			position[kind] = len(Rules)
		}
		cause := Cause{Kind: kind, Node: c.Node, Culprit: c.Culprit, Message: c.Message, Remedy: c.Remedy, Evidence: []Evidence{}, follows: follows[kind]}
		if position[kind] < len(Rules) {
			// A node lists its causes in the order of the rules, but for the contained ones, which it puts last.
			cause.contained, reached[c.Node] = position[kind] < reached[c.Node], max(reached[c.Node], position[kind])
		}
		causes = append(causes, cause)
	}
	return rankCauses(causes, findings, position)
}
