package bundle

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// Only returns the run with just the named nodes. No names means all.
func (r *Run) Only(names ...string) (*Run, error) {
	if len(names) == 0 {
		return r, nil
	}
	for _, name := range names {
		if !slices.ContainsFunc(r.Nodes, func(n *Node) bool { return n.Name == name }) {
			return nil, fmt.Errorf("the run %s has no files from the node %q; it has %s", r.Name, name, r.NodeNames())
		}
	}
	part, _ := r.Among(names...)
	return part, nil
}

// Among returns the run with just those of the named nodes that it has, and whether it has any.
// A node that left no files counts, so that a result can say so.
func (r *Run) Among(names ...string) (*Run, bool) {
	part := r.Filter(func(node string) bool { return slices.Contains(names, node) })
	return part, len(part.Nodes)+len(part.AbsentNodes()) > 0
}

// Filter returns the run with just the nodes that keep accepts.
func (r *Run) Filter(keep func(node string) bool) *Run {
	part := *r
	part.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(n *Node) bool { return !keep(n.Name) })
	part.Gaps = slices.DeleteFunc(slices.Clone(r.Gaps), func(g Gap) bool { return g.Node != "" && !keep(g.Node) })
	if r.Loose != nil {
		part.Loose = &Loose{Notes: r.Loose.Notes, Files: slices.DeleteFunc(slices.Clone(r.Loose.Files), func(f LooseFile) bool { return !keep(f.Node) })}
		if len(part.Nodes) > 1 {
			part.Loose.Caveat = r.Loose.Caveat
		}
	}
	if r.record != nil {
		record := *r.record
		record.Nodes = slices.DeleteFunc(slices.Clone(record.Nodes), func(n artifact.NodeRecord) bool { return !keep(n.Name) })
		part.record = &record
	}
	return &part
}

// NodeNames lists the first few nodes that left files, for a message.
func (r *Run) NodeNames() string {
	names := make([]string, len(r.Nodes))
	for i, node := range r.Nodes {
		names[i] = node.Name
	}
	return words.SomeOf(names)
}
