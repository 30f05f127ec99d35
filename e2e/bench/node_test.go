//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var _ = Describe("On real nodes", Ordered, ContinueOnFailure, func() {
	const (
		// node has neither the manager nor MinIO.
		node     = "node-3"
		rounds   = 15
		duration = 2 * time.Second
		// idleWindow is twice the longest period of a client's usual polling.
		idleWindow = 2 * time.Minute
	)
	var c *realCluster
	by := func(executor v1alpha2.Executor, nodes ...string) v1alpha2.RunSpec {
		return v1alpha2.RunSpec{Nodes: v1alpha2.NodeSelection{Names: nodes}, Executor: executor, Duration: metav1.Duration{Duration: duration}}
	}

	BeforeAll(func(ctx context.Context) {
		c = startRealCluster(ctx)
		c.changeSettings(ctx, `{"agent": {"enabled": true}}`)
	})

	// Only its parent learns a process's final figures, so this is a real Job's pod with rusage in front of the runner.
	costOfDefaultRuns := func(ctx context.Context, name string) (most cost) {
		run, _ := c.run(ctx, by(v1alpha2.ExecutorJob, node))
		pod, assignment := c.podOf(ctx, run)
		assignment.Collection.Duration.Duration, assignment.NotAfter = 30*time.Second, time.Time{}

		c.keepBusy(ctx, node)
		for round := range 3 {
			assignment.Run.Name = fmt.Sprint(name, "-", round)
			encoded, err := assignment.Encode()
			Expect(err).NotTo(HaveOccurred())
			pod.Containers[0].Env = []corev1.EnvVar{{Name: protocol.AssignmentVariable, Value: encoded}}
			ended, _ := c.runByHand(ctx, pod, "rusage", "runner", "job")
			answer, err := protocol.DecodeAnswer(ended.Status.ContainerStatuses[0].State.Terminated.Message)
			Expect(answer, err).To(And(HaveField("Outcome()", v1alpha2.OutcomeSucceeded), HaveField("Uploaded", true)))

			var peak, cpu float64
			used := regexp.MustCompile(`(?m)^rusage .*`).FindString(c.kubectl(ctx, "logs", ended.Name))
			Expect(fmt.Sscanf(used, "rusage %g %g", &peak, &cpu)).To(Equal(2))
			most = cost{max(most.peakMiB, peak*kib/mib), max(most.cpuSeconds, cpu)}
		}
		return most
	}

	It("keeps the runner light", func(ctx context.Context) {
		most := costOfDefaultRuns(ctx, "measured")
		record(figure{What: "Runner, default 30 s run with upload, on busy daemons: peak RSS", Value: most.peakMiB, Unit: "MiB", Target: under(32), Detail: "the most of 3"})
		record(figure{What: "The same: CPU", Value: most.cpuSeconds, Unit: "s", Target: under(0.3), Detail: "the most of 3"})
	})

	It("keeps the runner light where it samples the runtime", func(ctx context.Context) {
		DeferCleanup(func(ctx context.Context) error { return c.Node(node).RestartRuntime(ctx, cluster.RuntimeOptions{}) })
		Expect(c.Node(node).RestartRuntime(ctx, cluster.RuntimeOptions{DisableProfiling: true})).To(Succeed())
		most := costOfDefaultRuns(ctx, "sampled")
		record(figure{What: "The same run, with containerd's profiling off: peak RSS", Value: most.peakMiB, Unit: "MiB", Target: under(64), Detail: "the most of 3"})
		record(figure{What: "The same: CPU", Value: most.cpuSeconds, Unit: "s", Detail: "the most of 3"})
	})

	It("is idle between Runs", func(ctx context.Context) {
		const manager = "node-observability-operator"
		writes := []string{"create", "update", "patch", "delete", "deletecollection"}
		leases, others := c.countRequests(ctx, manager, "leases", writes...), c.countRequests(ctx, manager, "*", writes...)
		agents := c.countRequests(ctx, v1alpha2.RunnerServiceAccount, "*", append(writes, "get", "list")...)
		// What has worked holds more memory than what has only started. This also shows that the counters count.
		for range 3 {
			c.run(ctx, by(v1alpha2.ExecutorAgent))
		}
		managerPID := c.processes(ctx, "manager", client.MatchingLabels{"app.kubernetes.io/name": manager})[0]
		agentPIDs := c.processes(ctx, "runner", client.MatchingLabels{"app": "nodeobservability"})
		c.kubectl(ctx, "delete", "nodeobservabilityruns", "--all")
		Eventually(ctx, func() string { return c.kubectl(ctx, "get", "nodeobservabilitytasks", "--output=name") }).Should(BeEmpty())
		leasesBefore, othersBefore, agentsBefore := c.requests(ctx, leases), c.requests(ctx, others), c.requests(ctx, agents)
		Expect([]int64{othersBefore, agentsBefore}).To(HaveEach(BeNumerically(">", 0)))
		cpuBefore := usageOf(agentPIDs[0]).CPU

		time.Sleep(idleWindow) // This is the measurement.

		var agentRSS int64
		for _, pid := range agentPIDs {
			agentRSS = max(agentRSS, usageOf(pid).RSS)
		}
		record(figure{What: "Idle agent: RSS", Value: float64(agentRSS) / mib, Unit: "MiB", Target: under(30), Detail: "with its history; the most of 3, after 3 Runs each"})
		record(figure{
			What: "Idle agents: requests other than watches", Value: float64(c.requests(ctx, agents) - agentsBefore), Target: atMost(0),
			Detail: fmt.Sprintf("in %v, in which one used %v of CPU", idleWindow, usageOf(agentPIDs[0]).CPU-cpuBefore),
		})
		record(figure{What: "Idle manager: RSS", Value: float64(usageOf(managerPID).RSS) / mib, Unit: "MiB", Target: under(44), Detail: "3 nodes and a bucket, after some Runs"})
		record(figure{
			What: "Idle manager: writes other than its lease", Value: float64(c.requests(ctx, others) - othersBefore), Target: atMost(0),
			Detail: fmt.Sprintf("in %v, beside %d of the lease", idleWindow, c.requests(ctx, leases)-leasesBefore),
		})
	})

	It("adds little to a bare Job's time", func(ctx context.Context) {
		c.changeSettings(ctx, `{"storage": {"s3": null}}`) // The bare Job uploads nothing.
		first, _ := c.run(ctx, by(v1alpha2.ExecutorJob, node))
		pod, assignment := c.podOf(ctx, first)

		var bare, byJob, byAgent []lap
		var gaps, spreads, together []time.Duration
		for round := range rounds {
			timeRun := func(executor v1alpha2.Executor) lap {
				c.awaitPhase(ctx, round, rounds)
				run, whole := c.run(ctx, by(executor, node))
				began, _ := c.cpuTimes(run, node)
				gaps = append(gaps, spread(began))
				return c.lapOf(run, node, whole)
			}
			c.awaitPhase(ctx, round, rounds)
			bare = append(bare, c.bareLap(ctx, pod, assignment))
			byJob = append(byJob, timeRun(v1alpha2.ExecutorJob))
			byAgent = append(byAgent, timeRun(v1alpha2.ExecutorAgent))

			everywhere, whole := c.run(ctx, by(v1alpha2.ExecutorAgent))
			together = append(together, whole.length()-everywhere.Spec.Duration.Duration)
			var starts []time.Time
			for _, node := range c.Nodes() {
				began, _ := c.cpuTimes(everywhere, node.Name())
				starts = append(starts, earliest(began))
			}
			spreads = append(spreads, spread(starts))
		}

		recordLaps("A bare Job, beyond its duration", bare)
		recordLaps("A Run by Job", byJob)
		recordLaps("A Run by agent", byAgent)
		baseline := column(bare, lap.total)
		recordRatio("Run created to Finished, beyond its duration, by Job", column(byJob, lap.total), "a bare Job", baseline, atMost(1.5))
		recordRatio("The same by agent", column(byAgent, lap.total), "a bare Job", baseline, atMost(0.25))
		recordRatio("The same for three nodes, which wait for an agreed instant", together, "a bare Job", baseline, target{})
		// The benchmarks do not run the OpenShift operator, so these two targets are its figures from a similar cluster.
		record(figure{What: "The same against the OpenShift operator", Value: median(column(byAgent, lap.total)).Seconds(), Unit: "s", Target: under(0.2)})
		record(figure{What: "Between the starts of three nodes against the OpenShift operator: the median", Value: median(spreads).Seconds() * 1000, Unit: "ms", Target: under(8)})
		recordMilliseconds("Between the starts of three nodes, by agent", spreads, atMost(100))
		recordMilliseconds("Between the starts of the kubelet's and the runtime's CPU profile", gaps, under(100))
	})
})

func recordRatio(what string, ours []time.Duration, baseline string, theirs []time.Duration, t target) {
	record(figure{
		What: what, Value: float64(median(ours)) / float64(median(theirs)), Unit: "times", Target: t,
		Detail: fmt.Sprintf("%.2f s against %.2f s for %s; medians of %d", median(ours).Seconds(), median(theirs).Seconds(), baseline, len(ours)),
	})
}

func recordMilliseconds(what string, samples []time.Duration, t target) {
	record(figure{
		What: what, Value: slices.Max(samples).Seconds() * 1000, Unit: "ms", Target: t,
		Detail: fmt.Sprintf("the worst of %d; the median is %v", len(samples), median(samples).Round(100*time.Microsecond)),
	})
}
