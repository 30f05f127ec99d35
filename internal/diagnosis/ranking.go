package diagnosis

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// deepestOnNode takes one node's causes in the order of the rules, and its findings. It leaves out each cause that
// follows from a deeper one, or that blames the same culprit again, and notes on the deeper one what it explains.
func deepestOnNode(causes []Cause, explains func(FindingKind) []FindingKind) (kept []Cause) {
	// A cause that was left out still explains what follows from it, on behalf of the one that was kept.
	type reach struct {
		kinds []FindingKind
		group string
		by    int
	}
	var reaches []reach
	for _, cause := range causes {
		if cause.ours {
			continue
		}
		by := len(kept)
		if i := slices.IndexFunc(reaches, func(r reach) bool { return r.group == cause.group || slices.Contains(r.kinds, cause.Kind) }); i >= 0 {
			by = reaches[i].by
			kept[by].explain(cause.Kind)
		} else {
			cause.Explains = []FindingKind{}
			kept = append(kept, cause)
		}
		kept[by].follows = append(kept[by].follows, explains(cause.Kind)...)
		reaches = append(reaches, reach{explains(cause.Kind), cause.group, by})
	}
	return kept
}

func (c *Cause) explain(kind FindingKind) {
	if kind != c.Kind && !slices.Contains(c.Explains, kind) {
		c.Explains = append(c.Explains, kind)
	}
}

// rankCauses takes all nodes' causes. It notes which findings each explains, makes one entry
// of the same cause on several nodes, and puts them in the order of the rules.
func rankCauses(causes []Cause, findings []Finding, position map[FindingKind]int) []Cause {
	type identity struct {
		kind    FindingKind
		culprit v1alpha2.Culprit
	}
	kindsOn := map[string][]FindingKind{}
	for _, f := range findings {
		kindsOn[f.Node] = append(kindsOn[f.Node], f.Kind)
	}
	ranked, entries := []Cause{}, map[identity]int{}
	for _, cause := range causes {
		same := identity{cause.Kind, cause.Culprit}
		if same.culprit.PID = 0; same.culprit.Kind == v1alpha2.CulpritPod && same.culprit.Owner != "" {
			same.culprit.Name = ""
		}
		i, seen := entries[same]
		if !seen {
			i, ranked = len(ranked), append(ranked, cause)
			entries[same], ranked[i].Explains = i, []FindingKind{}
		} else if !slices.Contains(ranked[i].Nodes(), cause.Node) {
			ranked[i].OtherNodes = append(ranked[i].OtherNodes, cause.Node)
		}
		for _, kind := range cause.Explains {
			ranked[i].explain(kind)
		}
		for _, kind := range kindsOn[cause.Node] {
			if slices.Contains(cause.follows, kind) {
				ranked[i].explain(kind)
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b Cause) int { return cmp.Compare(position[a.Kind], position[b.Kind]) })
	return ranked
}
