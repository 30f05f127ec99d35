package diagnosis

import (
	"cmp"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// FindingKind says what was found. It is the name of the rule that found it.
type FindingKind string

// Finding is something that stands out on a node.
type Finding struct {
	Kind   FindingKind     `json:"kind"`
	Node   string          `json:"node"`
	Daemon artifact.Daemon `json:"daemon,omitempty"`
	// Message says it all in words.
	Message string `json:"message"`
	// File is the evidence, relative to the run's folder.
	File string `json:"file"`
	// Value is what was measured, and Baseline what it was held against.
	Value    float64       `json:"value,omitempty"`
	Baseline float64       `json:"baseline,omitempty"`
	Unit     analysis.Unit `json:"unit,omitempty"`
	// Subsystem has the fraction Share of the excess.
	Subsystem analysis.Subsystem `json:"subsystem,omitempty"`
	Share     float64            `json:"share,omitempty"`
	Function  string             `json:"function,omitempty"`
	// Calls are the unanswered CRI methods, each with the subsystem that called it.
	Calls []string `json:"calls,omitempty"`
	// Stack is innermost first.
	Stack []string `json:"stack,omitempty"`

	// Detail says what to show with the finding.
	Detail Detail `json:"-"`
	// stuck are the groups of goroutines that the finding counts. The report marks them.
	stuck []*analysis.Group
}

// Detail is the part of a result that backs a finding up, so that a layout need not know the rule.
type Detail int

// The details.
const (
	NoDetail Detail = iota
	// StackDetail is the finding's own Stack.
	StackDetail
	// GoroutinesDetail is the entry of a report's Goroutines for the finding's node and daemon.
	GoroutinesDetail
	// OutlierDetail is the entry of a report's Outliers for the finding's node, daemon and unit.
	OutlierDetail
)

// largestExcessFirst orders the findings of one rule. Only those with the same unit compare by size.
func largestExcessFirst(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(b.Value-b.Baseline, a.Value-a.Baseline))
}
