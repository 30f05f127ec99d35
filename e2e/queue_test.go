package e2e_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// expectOneAtATime checks, by the runners' own clock, that no two folders were written at once.
func expectOneAtATime(folders ...nodeFolder) {
	GinkgoHelper()
	var manifests []*artifact.Manifest
	for _, folder := range folders {
		manifests = append(manifests, folder.verify())
	}
	slices.SortFunc(manifests, func(a, b *artifact.Manifest) int { return a.Started.Compare(b.Started) })
	for i, next := range manifests[1:] {
		Expect(next.Started).To(BeTemporally(">", manifests[i].Finished))
	}
}

var _ = Describe("Taking turns", devClusterOnly, func() {
	It("lets two Runs on one node both succeed", func(ctx context.Context) {
		first := applyRun(ctx, "first", "{duration: 3s, nodes: {names: [%s]}}", node2)
		second := applyRun(ctx, "second", "{duration: 1s, nodes: {names: [%s]}}", node2)
		first.expectWhole(ctx, node2)
		second.expectWhole(ctx, node2)
		expectOneAtATime(first.folder(ctx, node2), second.folder(ctx, node2))
	})

	It("keeps a Run within its parallelism", func(ctx context.Context) {
		run := applyRun(ctx, "serial", "{duration: 1s, parallelism: 1}")
		run.expectWhole(ctx, allNodes...)
		expectOneAtATime(run.folder(ctx, node1), run.folder(ctx, node2), run.folder(ctx, node3))
	})

	It("names the Run that held a node for too long, and lets a snapshot pass it", func(ctx context.Context) {
		holder := applyRun(ctx, "holder", "{duration: 10m, nodes: {names: [%s]}}", node3)
		holder.awaitCollecting(ctx, node3)
		queued := applyRun(ctx, "queued", "{queueTimeout: 1s, nodes: {names: [%s]}}", node3)
		snapshot := applyRun(ctx, "snapshot", "{profiles: [Goroutine], nodes: {names: [%s]}}", node3)
		queued.expectFailure(ctx, node3, v1alpha2.ReasonNodeBusy, holder.Name)
		snapshot.expectOutcome(ctx, v1alpha2.OutcomeSucceeded)
	})
})
