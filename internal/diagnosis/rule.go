// Package diagnosis applies rules to a run's numbers, and gives causes, findings and a verdict. It is
// a pure function of the files, and needs no cluster.
//
//	run, err := bundle.Open("out")
//	report, err := diagnosis.Diagnose(ctx, run, diagnosis.Rules)
//
// Each [Rule] is a value in a file cause_NAME.go or rule_NAME.go, with its own thresholds and wording, and
// has a line in [Rules]. The driver, in driver.go, knows none of them.
//
// Every string in a result may come from a file, so escape it before showing it.
package diagnosis

import (
	"fmt"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
)

// Rule is one question that is asked of a run's nodes.
type Rule struct {
	// Name is the Kind of the rule's causes or findings.
	Name FindingKind
	// Family is set for a rule that finds causes, and empty for one that makes findings.
	Family Family
	// Doc says when it has something to say. It is the rule's row in docs/causes.md or docs/reports.md.
	Doc string
	// Needs is the evidence that the rule reads. A node that lacks any of it is recorded as
	// not checked, and is never passed to Check.
	Needs []Need
	// Explains names later rules. A cause explains what those say of its node: their causes are left
	// out, and their findings stay. A finding explains their findings about the same file, which are left out.
	Explains []FindingKind
	// Rises names what a culprit uses more of as its fault begins. Where a node has a timeline, the
	// driver adds to each cause's evidence when that was, and what began first.
	Rises []analysis.Quantity
	// Check must change nothing that it is given: rules share it, and nodes are checked concurrently.
	Check Check
}

// Check is a rule's function: an [OnNode], an [OnFleet] or an [OverTime].
type Check interface{ isCheck() }

// OnNode judges one node by its own files alone.
type OnNode func(*analysis.Examination) Result

// OnFleet compares the nodes of one run. nodes are those of the fleet that meet the rule's needs, and at least one.
type OnFleet func(fleet *analysis.Fleet, nodes []*analysis.Node) Result

// OverTime judges one node over several runs.
type OverTime func(*analysis.History) Result

func (OnNode) isCheck()   {}
func (OnFleet) isCheck()  {}
func (OverTime) isCheck() {}

// Result is what a rule has to say. The zero value says that all is well. The driver fills
// in the rule's name and, except for an OnFleet, the node's.
type Result struct {
	Findings []Finding
	Causes   []Cause
	// Inconclusive is for evidence that is there but cannot settle the question, such as two
	// readings that are too close together. The driver words it as a note, except for an OnFleet.
	Inconclusive []Unchecked
	// Notes are remarks for the reader that are no finding.
	Notes []string
}

func found(findings ...Finding) Result { return Result{Findings: findings} }

func caused(cause Cause) Result { return Result{Causes: []Cause{cause}} }

func (r *Result) add(other Result) {
	r.Causes = append(r.Causes, other.Causes...)
	r.Findings = append(r.Findings, other.Findings...)
	r.Inconclusive = append(r.Inconclusive, other.Inconclusive...)
	r.Notes = append(r.Notes, other.Notes...)
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
