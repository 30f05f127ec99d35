package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("A Run's spec", func() {
	DescribeTable("is refused at kubectl apply, by the field's name", func(ctx context.Context, spec, field string) {
		Expect(tryApply(ctx, runKind, "refused", spec, "--dry-run=server")).To(MatchError(ContainSubstring(field + ":")))
	},
		Entry(nil, "{duration: 30}", "spec.duration"),
		Entry(nil, "{duration: 0s}", "spec.duration"),
		Entry(nil, "{duration: 1.5s}", "spec.duration"),
		Entry(nil, "{duration: 5h}", "spec.duration"),
		Entry(nil, "{profiles: [CPU, Flame]}", "spec.profiles[1]"),
	)

	It("cannot be changed", func(ctx context.Context) {
		run := applyRun(ctx, "changed", "{duration: 5s, nodes: {names: [no-such-node]}}")
		Expect(tryApply(ctx, runKind, run.Name, "{duration: 6s, nodes: {names: [no-such-node]}}")).
			To(MatchError(MatchRegexp(`spec\.duration: .*is immutable`)))
	})

	It("fails the Run when its selector matches no node", func(ctx context.Context) {
		run := applyRun(ctx, "no-match", "{nodes: {selector: {matchLabels: {e2e: nowhere}}}}").expectOutcome(ctx, v1alpha2.OutcomeFailed)
		run.expectFailure(ctx, "", v1alpha2.ReasonNoMatchingNodes, `"e2e=nowhere" leaves no node. Compare it with kubectl get nodes`)
	})

	It("fails that Run alone when its selector is invalid", func(ctx context.Context) {
		invalid := applyRun(ctx, "invalid", "{nodes: {selector: {matchExpressions: [{key: a b, operator: Near}]}}}")
		valid := applyRun(ctx, "valid", "{duration: 1s, profiles: [Goroutine], nodes: {sample: 1}}")
		invalid.expectOutcome(ctx, v1alpha2.OutcomeFailed).expectFailure(ctx, "", v1alpha2.ReasonInvalidSpec, "Correct it in a new Run")
		Expect(valid.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).Status.Counts.Total).To(BeEquivalentTo(1))
	})
})
