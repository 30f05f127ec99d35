package protocol

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestCausesGiveWayBeforeFailures(t *testing.T) {
	faults := func(n int) []Fault {
		return slices.Repeat([]Fault{{Reason: v1alpha2.ReasonTargetTimeout, Detail: strings.Repeat("d", MaxDetail)}}, n)
	}
	for _, c := range []struct {
		name                       string
		causes, failures, warnings int
		wantCauses, wantRemedies   int
	}{
		{name: "all fits", causes: 2, failures: 1, wantCauses: 2, wantRemedies: 2},
		{name: "the last remedies go first", causes: 4, wantCauses: 4, wantRemedies: 1},
		{name: "then the later causes", causes: 10, failures: 3, wantCauses: 2},
		{name: "the deepest outlasts the warnings' details", causes: 3, failures: 2, warnings: 6, wantCauses: 1},
		{name: "but not the failures'", causes: 3, failures: 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, answer := NewWithT(t), Answer{Collected: 1, Failures: faults(c.failures), Warnings: faults(c.warnings)}
			withoutCauses, err := DecodeAnswer(string(answer.Encode()))
			g.Expect(err).NotTo(HaveOccurred())
			for i := range c.causes {
				answer.Causes = append(answer.Causes, v1alpha2.Cause{
					Kind: fmt.Sprint("Kind", i), Culprit: v1alpha2.Culprit{Kind: v1alpha2.CulpritPod, Name: "cart"},
					Message: strings.Repeat("m", 300), Remedy: strings.Repeat("r", 300),
				})
			}

			message := answer.Encode()

			g.Expect(len(message)).To(BeNumerically("<", maxAnswerSize))
			got, err := DecodeAnswer(string(message))
			g.Expect(err).NotTo(HaveOccurred())
			if c.wantCauses > 0 {
				g.Expect(got.Failures).To(ConsistOf(answer.Failures))
			} else {
				g.Expect(got).To(Equal(withoutCauses))
			}
			g.Expect(got.Warnings).To(HaveLen(c.warnings))
			g.Expect(got.Causes).To(HaveLen(c.wantCauses))
			for i, cause := range got.Causes {
				want := answer.Causes[i]
				if g.Expect(want.Remedy).NotTo(BeEmpty(), "encoding changed its argument"); i >= c.wantRemedies {
					want.Remedy = ""
				}
				g.Expect(cause).To(Equal(want))
			}
		})
	}
}

func TestANodesCausesAreNotTrusted(t *testing.T) {
	long := strings.Repeat("x", 5000)
	large := fmt.Sprintf(`{"kind":"Big","node":"another","culprit":{"kind":"Pod","namespace":%q,"name":"a\u001b[2J\nb","pid":-1},"message":%[1]q,"remedy":%[1]q}`, long)
	answer, err := DecodeAnswer(`{"v":1,"causes":[{"kind":"Visit example.test","culprit":{"kind":"Pod"}},{"kind":"NoCulprit"}` + strings.Repeat(","+large, 50) + `]}`)

	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(answer.Causes).To(HaveLen(v1alpha2.MaxCauses))
	g.Expect(answer.Causes).To(HaveEach(And(
		HaveField("Kind", "Big"), HaveField("Node", ""), HaveField("Message", HaveLen(maxCauseText)), HaveField("Remedy", ""),
		HaveField("Culprit.Namespace", HaveLen(maxCulpritName)), HaveField("Culprit.Name", "a [2J b"), HaveField("Culprit.PID", BeZero()))))
}
