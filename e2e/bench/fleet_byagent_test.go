//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var _ = Describe("A fleet by agent", Ordered, ContinueOnFailure, func() {
	// All nodes collect at once in a Run of the usual duration. The shortest one hides the least of the work.
	const usualDuration = 30 * time.Second
	var (
		usual, shortest []agentRun
		bare            []time.Duration
	)
	BeforeAll(func(ctx context.Context) {
		for round := range *fleetRounds {
			f := startFleet(ctx, fleetSpec{nodes: *fleetNodes, answer: protocol.Answer{Collected: 6}})
			if round == 0 {
				f.recordTriage(ctx)
			}
			agents := f.addAgents(ctx, *fleetNodes)
			manager, stopManager := f.startManager(ctx)
			usual = append(usual, f.measureAgentRun(ctx, agents, manager, usualDuration))
			run := f.measureAgentRun(ctx, agents, manager, simulatedDuration)
			stopManager()
			shortest, bare = append(shortest, run), append(bare, f.writeBareTasks(ctx, run.tasks))
			f.stop()
		}
	})
	beyond := func(r agentRun) time.Duration { return r.beyond }

	It("ends soon after its duration", func() {
		for _, runs := range [][]agentRun{usual, shortest} {
			record(figure{
				What:  fmt.Sprintf("A Run of %s over %d agents at once, beyond its duration", runs[0].duration, *fleetNodes),
				Value: slices.Max(column(runs, beyond)).Seconds(), Unit: "s", Target: atMost(60),
				Detail: fmt.Sprintf("%s; the nodes began within %s", rounded(column(runs, beyond), 100*time.Millisecond),
					rounded(column(runs, func(r agentRun) time.Duration { return r.spread }), 100*time.Millisecond)),
			})
		}
		record(figure{
			What:  "The latter, against as many bare writes of Tasks",
			Value: median(column(shortest, beyond)).Seconds() / median(bare).Seconds(), Unit: "times", Target: atMost(1.5),
			Detail: rounded(column(shortest, beyond), 100*time.Millisecond) + " against " + rounded(bare, 100*time.Millisecond),
		})
	})

	It("costs the control plane little", func() {
		all := slices.Concat(usual, shortest)
		recordWrites("API writes per node by agent, with the agents' own", *fleetNodes, column(all, func(r agentRun) auditTrail { return r.writes })...)
		record(figure{
			What:  "From an offer to the agent's claim",
			Value: slices.Max(column(all, func(r agentRun) time.Duration { return r.slowestClaim })).Seconds(), Unit: "s", Target: under(10),
			Detail: fmt.Sprintf("the slowest of all; the API server closed up to %.0f watches in a Run",
				slices.Max(column(all, func(r agentRun) float64 { return r.closedWatches }))),
		})
		perNode := func(cpu func(agentRun) time.Duration) float64 {
			return median(column(usual, cpu)).Seconds() * 1000 / float64(*fleetNodes)
		}
		record(figure{
			What:  "Manager's CPU per node by agent",
			Value: perNode(func(r agentRun) time.Duration { return r.cpu.manager }), Unit: "ms",
			Detail: fmt.Sprintf("the API server takes %.1f ms, and the agents %.1f ms",
				perNode(func(r agentRun) time.Duration { return r.cpu.apiServer }), perNode(func(r agentRun) time.Duration { return r.cpu.agents })),
		})
		record(figure{
			What:  "Manager's peak RSS by agent",
			Value: float64(slices.Max(column(all, func(r agentRun) int64 { return r.peakRSS }))) / mib, Unit: "MiB", Target: under(256),
		})
	})
})

// agentRun is what a Run over all agents at once has cost.
type agentRun struct {
	// beyond is what it took beyond its duration, and spread is from its first node's start to its last.
	duration, beyond, spread time.Duration
	slowestClaim             time.Duration
	// closedWatches are those of Tasks that the API server ended because it could not keep them up to date.
	closedWatches float64
	cpu           fleetCPU
	peakRSS       int64
	writes        auditTrail
	tasks         []v1alpha2.NodeObservabilityTask
}

type fleetCPU struct{ manager, apiServer, agents time.Duration }

func (f *fleet) cpu(ctx context.Context, manager int) fleetCPU {
	GinkgoHelper()
	apiServer := time.Duration(f.metric(ctx, "process_cpu_seconds_total") * float64(time.Second))
	return fleetCPU{usageOf(manager).CPU, apiServer, usageOf(os.Getpid()).CPU}
}

// measureAgentRun leaves the executor at Auto, so a node whose agent is late would get a Job. That fails the spec.
func (f *fleet) measureAgentRun(ctx context.Context, agents *simulatedAgents, manager int, duration time.Duration) agentRun {
	GinkgoHelper()
	By(fmt.Sprintf("running over them all for %s", duration))
	run, nodes := newSimulatedRun(onFleetPool), int32(*fleetNodes)
	run.Spec.Duration.Duration, run.Spec.Parallelism = duration, nodes
	const closedWatches = `apiserver_terminated_watchers_total\{.*nodeobservabilitytasks`
	closedBefore := f.metric(ctx, closedWatches)
	before, start := f.cpu(ctx, manager), time.Now()
	run = f.run(ctx, run, nil)
	measured := agentRun{duration: duration, beyond: time.Since(start) - duration}
	after := f.cpu(ctx, manager)
	measured.cpu = fleetCPU{after.manager - before.manager, after.apiServer - before.apiServer, after.agents - before.agents}
	measured.closedWatches = f.metric(ctx, closedWatches) - closedBefore
	GinkgoWriter.Printf("It took %s more, and %.0f watches were closed. CPU: the manager %s, the API server %s, the agents %s. Requests: %s.\n",
		measured.beyond, measured.closedWatches, measured.cpu.manager, measured.cpu.apiServer, measured.cpu.agents, f.requestsSince(start))

	measured.tasks = f.expectSuccessBy(ctx, v1alpha2.ExecutorAgent, run, *fleetNodes)
	starts := agents.startsOf(run)
	Expect(starts).To(HaveLen(*fleetNodes), "Each node must collect once.")
	measured.spread = starts[len(starts)-1].Sub(starts[0])
	f.remove(ctx, run)
	measured.writes, measured.peakRSS = f.writesSince(start), usageOf(manager).PeakRSS
	measured.slowestClaim = measured.writes.slowestClaim(run)
	GinkgoWriter.Printf("The slowest claim took %s.\n", measured.slowestClaim)
	return measured
}

// expectSuccessBy returns the Run's Tasks.
func (f *fleet) expectSuccessBy(ctx context.Context, executor v1alpha2.Executor, run *v1alpha2.NodeObservabilityRun, nodes int) []v1alpha2.NodeObservabilityTask {
	GinkgoHelper()
	Expect(run.Status.Counts).To(HaveValue(Equal(v1alpha2.NodeCounts{Total: int32(nodes), Succeeded: int32(nodes)})))
	var tasks v1alpha2.NodeObservabilityTaskList
	Expect(f.api.List(ctx, &tasks, client.InNamespace(namespace), client.MatchingLabels{v1alpha2.LabelRun: run.Name})).To(Succeed())
	executors := map[v1alpha2.Executor]int{}
	for i := range tasks.Items {
		executors[tasks.Items[i].Status.Executor]++
	}
	Expect(executors).To(Equal(map[v1alpha2.Executor]int{executor: nodes}))
	return tasks.Items
}

// writeBareTasks returns how long the API server takes for a Run's writes alone, while the agents watch. It
// creates a copy of each finished Task, and writes its status five times. No manager may be running.
func (f *fleet) writeBareTasks(ctx context.Context, tasks []v1alpha2.NodeObservabilityTask) time.Duration {
	GinkgoHelper()
	By("making as many bare writes")
	start := time.Now()
	sixteenAtATime(ctx, len(tasks), func(ctx context.Context, i int) error {
		model := &tasks[i]
		bare := &v1alpha2.NodeObservabilityTask{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: model.Name, Labels: model.Labels}, Spec: model.Spec}
		err := f.api.Create(ctx, bare)
		for write := 0; write < 5 && err == nil; write++ {
			bare.Status = *model.Status.DeepCopy()
			bare.Status.Conditions[0].Message = fmt.Sprint("Write ", write) // One that changes nothing is not stored.
			err = f.api.Status().Update(ctx, bare)
		}
		return err
	})
	return time.Since(start)
}

var _ = Describe("A slow fleet", Ordered, ContinueOnFailure, func() {
	// With one node at a time, hardly any progress is batched.
	const nodes = 40
	var f *fleet
	BeforeAll(func(ctx context.Context) {
		f = startFleet(ctx, fleetSpec{nodes: nodes, answer: protocol.Answer{Collected: 6}})
		f.addAgents(ctx, nodes)
		f.startManager(ctx)
	})

	for _, executor := range []v1alpha2.Executor{v1alpha2.ExecutorJob, v1alpha2.ExecutorAgent} {
		It("writes little by "+string(executor), func(ctx context.Context) {
			run, start := newSimulatedRun(onFleetPool), time.Now()
			run.Spec.Executor, run.Spec.Parallelism = executor, 1
			run = f.run(ctx, run, nil)
			f.expectSuccessBy(ctx, executor, run, nodes)
			f.remove(ctx, run)
			recordWrites(fmt.Sprintf("API writes per node for %d nodes, one at a time, by %s", nodes, executor), nodes, f.writesSince(start))
		})
	}
})
