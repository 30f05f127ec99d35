package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

var _ = Describe("A pod that is not reported to start", devClusterOnly, func() {
	It("is judged by the bucket, whether its runner has ended or is still at work", func(ctx context.Context) {
		applySettings(ctx, "{storage: {s3: %s}}", newBucket(ctx))
		awaitSettings(ctx, "StorageReady")
		resume := withholdReports(ctx, node3, podStatuses, podEvents)
		ended := applyRun(ctx, "ended", "{profiles: [Heap], startTimeout: 12s, nodes: {names: [%s]}}", node3)
		working := applyRun(ctx, "working", "{duration: 15s, startTimeout: 12s, nodes: {names: [%s]}}", node3)

		ended.expectOutcome(ctx, v1alpha2.OutcomeSucceeded).awaitUploaded(ctx, metav1.ConditionTrue)
		working.awaitRunning(ctx, node3)
		Expect(working.pods(ctx)).To(ConsistOf(HaveField("Status.Phase", corev1.PodPending)))
		resume(ctx)
		working.expectWhole(ctx, node3)
		for _, run := range []*testRun{ended, working} {
			Expect(run.task(ctx, node3).Status.Executor).To(Equal(v1alpha2.ExecutorJob))
		}
	})

	It("is waited for if an Event says that it has", func(ctx context.Context) {
		resume := withholdReports(ctx, node3, podStatuses)
		run := applyRun(ctx, "late", "{duration: 1s, startTimeout: 10s, nodes: {names: [%s]}}", node3)
		run.awaitRunning(ctx, node3)
		resume(ctx)
		run.expectWhole(ctx, node3)
	})

	It("fails with the runtime's own error if it really cannot", func(ctx context.Context) {
		breakRunc(ctx, node3, "this runc is broken")
		run := applyRun(ctx, "broken", "{executor: Job, startTimeout: 8s, nodes: {names: [%s]}}", node3)
		run.expectFailure(ctx, node3, v1alpha2.ReasonPodNotStarted, "this runc is broken")
		Expect(run.Status.Failures[0].Message).To(ContainSubstring("FailedCreatePodSandBox"))
	})
})
