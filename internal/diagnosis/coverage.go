package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// Unchecked is a rule that a node's files were not enough for.
type Unchecked struct {
	Rule FindingKind `json:"rule"`
	Node string      `json:"node"`
	Why  string      `json:"why"`
	// Lacking says that the evidence was not there. That limits the verdict only if it was
	// asked for, and then the report has a gap for it. Otherwise the evidence was inconclusive.
	Lacking bool `json:"lacking,omitempty"`
	// Daemon is set if only one of the node's daemons is concerned.
	Daemon artifact.Daemon `json:"-"`
}

// Coverage says which nodes a rule was applied to.
type Coverage struct {
	Rule FindingKind
	// Checked names the nodes on which the rule had its evidence, and that settled the question.
	Checked []string
	// NotChecked has the other nodes: those that lack the evidence, even if nobody asked
	// for it, and those on which it was inconclusive.
	NotChecked []Unchecked
}

func (c *Coverage) skip(node, why string) {
	c.NotChecked = append(c.NotChecked, Unchecked{Rule: c.Rule, Node: node, Why: why, Lacking: true})
}

// record takes the nodes that a rule was applied to, and what it could not settle on them.
func (c *Coverage) record(nodes []string, inconclusive []Unchecked) {
	unsettled := map[string]bool{}
	for _, u := range inconclusive {
		unsettled[u.Node] = true
	}
	for _, node := range nodes {
		if !unsettled[node] {
			c.Checked = append(c.Checked, node)
		}
	}
	c.NotChecked = append(c.NotChecked, inconclusive...)
}

// notesOn makes one note for each rule and reason, which lists the nodes.
func notesOn(notChecked []Unchecked) (notes []string) {
	var causes []Unchecked
	nodes := map[Unchecked][]string{}
	for _, u := range notChecked {
		cause := Unchecked{Rule: u.Rule, Why: u.Why}
		if nodes[cause] == nil {
			causes = append(causes, cause)
		}
		nodes[cause] = append(nodes[cause], u.Node)
	}
	for _, cause := range causes {
		notes = append(notes, fmt.Sprintf("%s was not checked on %s: %s.", cause.Rule, words.SomeOf(nodes[cause]), cause.Why))
	}
	return notes
}
