package run

import (
	"cmp"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// candidate is a Task's cause, and what decides whether the Run shows it.
type candidate struct {
	*v1alpha2.Cause
	node string
	// rank is its place among its node's causes.
	rank int
	// sameCause and sameKind count the candidates before it that are like it.
	sameCause, sameKind int
}

// firstCauses picks the causes for a Run's status. One that an earlier node has too gets a
// place only if no different one wants it, so that a fault of a whole fleet does not hide that
// of a single node. In the result, each node's first cause comes before any node's second.
func firstCauses(tasks []*task) (causes []v1alpha2.Cause) {
	var all []candidate
	for _, t := range tasks {
		for rank := range t.Status.Causes {
			all = append(all, candidate{Cause: &t.Status.Causes[rank], node: t.Spec.NodeName, rank: rank})
		}
	}
	byRank := func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) }
	slices.SortStableFunc(all, byRank)

	sameCause, sameKind := map[v1alpha2.Cause]int{}, map[string]int{}
	for i := range all {
		c, key := &all[i], withoutParticulars(all[i].Cause)
		c.sameCause, c.sameKind = sameCause[key], sameKind[c.Kind]
		sameCause[key]++
		sameKind[c.Kind]++
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.sameCause, b.sameCause), byRank(a, b), cmp.Compare(a.sameKind, b.sameKind))
	})
	all = all[:min(len(all), v1alpha2.MaxCauses)]

	slices.SortStableFunc(all, byRank)
	for _, c := range all {
		// Every runner's token can write a Task's status, which must not make a Run too large to store.
		for _, plain := range protocol.PlainCauses([]v1alpha2.Cause{*c.Cause}) {
			plain.Node = c.node
			causes = append(causes, plain)
		}
	}
	return causes
}

// withoutParticulars is equal for the same cause on two nodes: the same kind, and the same workload or program.
func withoutParticulars(c *v1alpha2.Cause) v1alpha2.Cause {
	who := v1alpha2.Culprit{Kind: c.Culprit.Kind, Namespace: c.Culprit.Namespace, Name: c.Culprit.Name}
	if who.Kind == v1alpha2.CulpritPod {
		who.Name = cmp.Or(c.Culprit.Owner, who.Name)
	}
	return v1alpha2.Cause{Kind: c.Kind, Culprit: who}
}

// subjectFirst puts the node that a Trigger fired for before its peers, which mostly finish sooner.
func subjectFirst(tasks []*task, node string) []*task {
	i := slices.IndexFunc(tasks, func(t *task) bool { return t.Spec.NodeName == node })
	if i <= 0 {
		return tasks
	}
	return slices.Concat(tasks[i:i+1], tasks[:i], tasks[i+1:])
}
