package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// Cause names who is responsible for a node's trouble, where a [Finding] is only a symptom.
type Cause struct {
	Kind FindingKind `json:"kind"`
	Node string      `json:"node"`
	// OtherNodes have the same cause: the same kind, and the same workload or program at fault.
	OtherNodes []string         `json:"otherNodes,omitempty"`
	Culprit    v1alpha2.Culprit `json:"culprit"`
	// Message says what the culprit does, with the figures. It goes into a Run's status, so it never quotes a log or an Event.
	Message  string     `json:"message"`
	Evidence []Evidence `json:"evidence"`
	// Explains has the kinds of the findings, and of the shallower causes, on its nodes that follow from it.
	Explains []FindingKind `json:"explains"`
	Remedy   string        `json:"remedy"`

	// group and ours are those of the culprit's blame.
	group string
	ours  bool
	// contained says that it harms only the culprit's own pod or mount. It then explains nothing, and ranks after all others.
	contained bool
	// idle says that the culprit is a daemon that does no work, so that no load on the node explains it.
	idle bool
	// follows has all the kinds that could follow from it, whether or not the node has them.
	follows []FindingKind
}

// Evidence is one fact that backs a cause up.
type Evidence struct {
	Says string `json:"says"`
	// File shows it, and is relative to the run's folder.
	File string `json:"file"`
}

// Nodes returns all the nodes that have the cause.
func (c Cause) Nodes() []string { return append([]string{c.Node}, c.OtherNodes...) }

// Accounts reports whether a finding follows from the cause.
func (c Cause) Accounts(f Finding) bool {
	return slices.Contains(c.Explains, f.Kind) && (f.Node == c.Node || slices.Contains(c.OtherNodes, f.Node))
}

// Brief returns the cause as a status holds it.
func (c Cause) Brief() v1alpha2.Cause {
	return v1alpha2.Cause{Kind: string(c.Kind), Node: c.Node, Culprit: c.Culprit, Message: c.Message, Remedy: c.Remedy}
}

// CausesOn applies the rules that need no other node to one node's files. The deepest cause comes first.
func CausesOn(folder *bundle.Node, rules []Rule) []Cause {
	d, e := newDriver(rules, false), analysis.Examine(folder)
	d.addNode(e.Node, d.checkNode(e))
	return d.Causes
}

// Without returns the rules but for those of the kinds named, in any case.
func Without(rules []Rule, kinds []string) ([]Rule, error) {
	kept := slices.Clone(rules)
	for _, kind := range kinds {
		named := func(r Rule) bool { return strings.EqualFold(string(r.Name), strings.TrimSpace(kind)) }
		if !slices.ContainsFunc(rules, named) {
			return nil, fmt.Errorf("%q is no kind of cause or finding; the kinds are %v", kind, KindsOf(rules))
		}
		kept = slices.DeleteFunc(kept, named)
	}
	return kept, nil
}

// KindsOf returns the rules' names.
func KindsOf(rules []Rule) (kinds []FindingKind) {
	for _, rule := range rules {
		kinds = append(kinds, rule.Name)
	}
	return kinds
}
