package diagnosis

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// deepestOnNode takes one node's causes in the order of the rules. It leaves out each cause that follows
// from a deeper one, or that blames the same culprit again, and notes on the deeper one what it explains.
func deepestOnNode(causes []Cause, ruleOf func(FindingKind) Rule) (kept []Cause) {
	// A cause that was left out still explains what follows from it, on behalf of the one that was kept.
	type reach struct {
		kinds []FindingKind
		// byLoad says that it does its harm by keeping the daemons busy.
		byLoad bool
		group  string
		by     int
	}
	var reaches []reach
	for _, cause := range causes {
		if cause.ours {
			continue
		}
		own := reach{byLoad: ruleOf(cause.Kind).Family == Work, group: cause.group, by: len(kept)}
		if !cause.contained {
			own.kinds = ruleOf(cause.Kind).Explains
		}
		if i := slices.IndexFunc(reaches, func(r reach) bool {
			return r.group == cause.group || slices.Contains(r.kinds, cause.Kind) && (!r.byLoad || !cause.idle)
		}); i >= 0 {
			own.by = reaches[i].by
			kept[own.by].explain(cause.Kind)
			kept[own.by].contained = kept[own.by].contained && cause.contained
		} else {
			cause.Explains = []FindingKind{}
			kept = append(kept, cause)
		}
		kept[own.by].follows, reaches = append(kept[own.by].follows, own.kinds...), append(reaches, own)
	}
	slices.SortStableFunc(kept, containedLast)
	return kept
}

func containedLast(a, b Cause) int {
	switch {
	case a.contained == b.contained:
		return 0
	case a.contained:
		return 1
	}
	return -1
}

// containedIf marks a cause that, in this case, harms only its own pod or mount.
func (c Cause) containedIf(so bool) Cause {
	c.contained = so
	return c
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
	type entryOnNode struct {
		entry int
		node  string
	}
	ranked, entries, listed := []Cause{}, map[identity]int{}, map[entryOnNode]bool{}
	for _, cause := range causes {
		same := identity{cause.Kind, cause.Culprit}
		if same.culprit.PID = 0; same.culprit.Kind == v1alpha2.CulpritPod && same.culprit.Owner != "" {
			same.culprit.Name = ""
		}
		i, seen := entries[same]
		if !seen {
			i, ranked = len(ranked), append(ranked, cause)
			entries[same], ranked[i].Explains = i, []FindingKind{}
		} else if !listed[entryOnNode{i, cause.Node}] {
			ranked[i].OtherNodes = append(ranked[i].OtherNodes, cause.Node)
		}
		listed[entryOnNode{i, cause.Node}] = true
		for _, kind := range cause.Explains {
			ranked[i].explain(kind)
		}
		for _, kind := range kindsOn[cause.Node] {
			if slices.Contains(cause.follows, kind) {
				ranked[i].explain(kind)
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b Cause) int {
		return cmp.Or(containedLast(a, b), cmp.Compare(position[a.Kind], position[b.Kind]))
	})
	return ranked
}

// PutPeersLast has the causes begin with those of the nodes that were asked about, where a peer has one too.
func (r *Report) PutPeersLast(peers []string) {
	r.putFirst(func(node string) bool { return !slices.Contains(peers, node) })
}

// putFirst moves the causes that are on a node which asked accepts before the others. Each part keeps its ranking.
func (r *Report) putFirst(asked func(node string) bool) {
	var first, others []Cause
	for _, cause := range r.Causes {
		if slices.ContainsFunc(cause.Nodes(), asked) {
			first = append(first, cause)
		} else {
			others = append(others, cause)
		}
	}
	r.Causes = append(append(r.Causes[:0], first...), others...)
}
