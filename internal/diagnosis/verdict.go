package diagnosis

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// Verdict sums a result up.
type Verdict string

// The verdicts.
const (
	// CauseFound says that there is at least one cause.
	CauseFound Verdict = "CauseFound"
	// SymptomsOnly says that there are findings, and no cause.
	SymptomsOnly Verdict = "SymptomsOnly"
	// Healthy says that there are none, and that all that was asked for was there and was checked.
	Healthy Verdict = "Healthy"
	// NoVerdict says that there are none, but that some could have gone unseen.
	NoVerdict Verdict = "NoVerdict"
)

// verdictOn sums a report up. judged is false if no node left a profile or a goroutine dump,
// and for loose files, which nobody chose so as to cover a node.
func verdictOn(judged bool, findings []Finding, missing []bundle.Gap, notChecked []Unchecked) Verdict {
	switch {
	case len(findings) > 0:
		return SymptomsOnly
	case !judged || slices.ContainsFunc(notChecked, func(u Unchecked) bool { return !u.Lacking }) || slices.ContainsFunc(missing, bundle.Gap.LimitsVerdict):
		return NoVerdict
	default:
		return Healthy
	}
}
