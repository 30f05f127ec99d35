package protocol

import (
	"regexp"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

const (
	// maxCauseText bounds a cause's message and its remedy.
	maxCauseText = 512
	// maxCulpritName is the longest name that Kubernetes allows.
	maxCulpritName = 253
)

// kindPattern keeps a kind to one word, as it goes into an Event and a column.
var kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,62}$`)

// PlainCauses returns the first v1alpha2.MaxCauses as short lines of printable text. A cause
// quotes names that users chose, and the node that an answer comes from is not trusted. For
// the same reason they lose their node, which whoever asked knows better.
func PlainCauses(causes []v1alpha2.Cause) (plain []v1alpha2.Cause) {
	name := func(text string) string { return excerpt.Of(text, maxCulpritName) }
	for _, c := range causes {
		if len(plain) == v1alpha2.MaxCauses {
			break
		}
		who := c.Culprit
		if !kindPattern.MatchString(c.Kind) || !kindPattern.MatchString(string(who.Kind)) {
			continue
		}
		if len(c.Remedy) > maxCauseText {
			c.Remedy = "" // A command with its middle cut out must not be offered.
		}
		plain = append(plain, v1alpha2.Cause{
			Kind: c.Kind,
			Culprit: v1alpha2.Culprit{
				Kind: who.Kind, Namespace: name(who.Namespace), Name: name(who.Name), Container: name(who.Container), Owner: name(who.Owner), PID: max(who.PID, 0),
			},
			Message: excerpt.Of(c.Message, maxCauseText),
			Remedy:  excerpt.Of(c.Remedy, maxCauseText),
		})
	}
	return plain
}

// fitCauses makes the causes give way until the answer fits or has none. The remedies go
// first, and then the later causes. Only the deepest is worth more than the warnings' details.
func (a Answer) fitCauses() Answer {
	a.Causes = PlainCauses(a.Causes)
	a.Failures, a.Warnings = shorten(a.Failures, MaxDetail), shorten(a.Warnings, MaxDetail)
	for i := len(a.Causes) - 1; i >= 0 && !a.fits(); i-- {
		a.Causes[i].Remedy = ""
	}
	for len(a.Causes) > 1 && !a.fits() {
		a.Causes = a.Causes[:len(a.Causes)-1]
	}
	if len(a.Causes) == 0 {
		return a
	}
	for trimmed, limit := a, MaxDetail; limit > 0; limit /= 2 {
		if trimmed.Warnings = shorten(a.Warnings, limit); trimmed.fits() {
			return trimmed
		}
	}
	a.Causes = nil
	return a
}
