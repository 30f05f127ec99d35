//go:build bench

package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

var _ = Describe("A diagnosis", Ordered, ContinueOnFailure, func() {
	const node, rounds, window = "node-3", 5, 10 * time.Second
	var c *realCluster
	BeforeAll(func(ctx context.Context) { c = startRealCluster(ctx) })

	// healthy are the times of the whole command.
	var healthy []time.Duration

	// wait is from the end of the node's window, by its kubelet's CPU profile, until the plugin has exited.
	wait := func(ctx context.Context) time.Duration {
		GinkgoHelper()
		printed, took := c.plugin(ctx, "diagnose", node, "--output=json")
		healthy = append(healthy, took)
		answered := time.Now()
		var report diagnosis.Report
		Expect(json.Unmarshal([]byte(printed), &report)).To(Succeed())
		Expect(report.Request.DurationSeconds).To(BeEquivalentTo(window.Seconds()))
		Expect(len(report.Nodes)).To(BeNumerically(">", 1), "It answered without a peer.")
		Expect(report.WithoutCensus()).To(BeEmpty())
		return answered.Sub(readCPUProfile(filepath.Join(report.Dir, "nodes", node, "kubelet-cpu.pprof")).began.Add(window))
	}
	measure := func(ctx context.Context, what string) {
		var waits []time.Duration
		for round := range rounds {
			c.awaitPhase(ctx, round, rounds)
			waits = append(waits, wait(ctx))
		}
		record(figure{
			What: what, Value: slices.Max(waits).Seconds(), Unit: "s", Target: atMost(5),
			Detail: fmt.Sprintf("the worst of %d; the median is %.2f s", rounds, median(waits).Seconds()),
		})
	}

	It("answers soon after its window, through a bucket", func(ctx context.Context) {
		measure(ctx, "`diagnose` of a node and its peers, from the window's end to the answer, through a bucket")
	})

	It("answers nearly as soon with a frozen runtime and no agent", func(ctx context.Context) {
		var frozen []time.Duration
		for range 3 {
			frozen = append(frozen, c.diagnoseFrozen(ctx, node))
		}
		recordRatio("`diagnose` with a frozen runtime and no agent", frozen, "a healthy fleet", healthy, atMost(2.5))
	})

	It("answers soon after its window, from the nodes", func(ctx context.Context) {
		c.changeSettings(ctx, `{"storage": {"s3": null}}`)
		measure(ctx, "The same with no bucket")
	})
})

// diagnoseFrozen returns how long diagnose takes to name a node's runtime, which is stopped meanwhile.
func (c *realCluster) diagnoseFrozen(ctx context.Context, node string) time.Duration {
	GinkgoHelper()
	Expect(c.Node(node).FreezeRuntime()).To(Succeed())
	defer func() {
		Expect(c.Node(node).ThawRuntime()).To(Succeed())
		c.kubectl(ctx, "wait", "nodeobservabilityruns", "--all", "--for=condition=Finished", "--timeout="+patience.String())
		c.kubectl(ctx, "delete", "jobs", "--all", "--cascade=foreground")
	}()
	began := time.Now()
	// It exits 2, as the node's own files are missing.
	printed, _ := c.pluginCommand(ctx, "diagnose", node, "--output=json").Output()
	took := time.Since(began)
	var report diagnosis.Report
	Expect(json.Unmarshal(printed, &report)).To(Succeed())
	Expect(report.Causes).To(HaveExactElements(And(HaveField("Node", node), HaveField("Culprit.Kind", v1alpha2.CulpritDaemon))))
	return took
}
