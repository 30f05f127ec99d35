package analysis

import (
	"fmt"
	"slices"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Verdict sums a result up.
type Verdict string

// The verdicts.
const (
	// SymptomsOnly says that there are findings.
	SymptomsOnly Verdict = "SymptomsOnly"
	// Healthy says that there are none, and that all that was asked for was there and was checked.
	Healthy Verdict = "Healthy"
	// NoVerdict says that there are none, but that some could have gone unseen.
	NoVerdict Verdict = "NoVerdict"
)

// Unchecked is a rule that a node's files were not enough for.
type Unchecked struct {
	Rule FindingKind `json:"rule"`
	Node string      `json:"node"`
	Why  string      `json:"why"`
}

// LimitsVerdict reports whether the gap could hide a finding. A stranger's file cannot,
// and files that were not uploaded are either here or have a gap of their own.
func (g Gap) LimitsVerdict() bool {
	return g.Reason != FileForeign && g.Reason != string(v1alpha2.ReasonUploadFailed)
}

// verdictOn takes whether any rule had something to judge by.
func verdictOn(judged bool, findings []Finding, missing []Gap, notChecked []Unchecked) Verdict {
	switch {
	case len(findings) > 0:
		return SymptomsOnly
	case !judged || len(notChecked) > 0 || slices.ContainsFunc(missing, Gap.LimitsVerdict):
		return NoVerdict
	default:
		return Healthy
	}
}

// Judged reports whether any node left a profile or a dump. Host facts and metrics are
// in every folder, even that of a run that failed, and alone they clear no node.
func (r *Report) Judged() bool { return len(r.Profiles)+len(r.Goroutines) > 0 }

// Judged reports whether any node has enough runs to tell growth from chance.
func (t *Trend) Judged() bool { return t.judged }

// notesOn words each rule and cause once, with its nodes.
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
		notes = append(notes, fmt.Sprintf("%s was not checked on %s: %s.", cause.Rule, someOf(nodes[cause]), cause.Why))
	}
	return notes
}
