//go:build bench

package bench_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

var (
	fleetNodes   = flag.Int("fleet.nodes", 1000, "how many nodes a Run has when it is compared with bare Jobs, or goes by agent")
	largeNodes   = flag.Int("fleet.large", 5000, "how many nodes the largest cluster has, each with ten unrelated pods")
	fleetRounds  = flag.Int("fleet.rounds", 3, "how often each side of a ratio is measured")
	managerPprof = flag.String("fleet.pprof", "0", "where the manager serves its own profiles, such as 127.0.0.1:6060")
)

var _ = Describe("A fleet's Run", Ordered, ContinueOnFailure, func() {
	var (
		runs []fleetRound
		bare []time.Duration
	)
	// Each side of each round has a new cluster, so that none inherits a backlog.
	BeforeAll(func(ctx context.Context) {
		spec := fleetSpec{nodes: *fleetNodes, answer: protocol.Answer{Collected: 6}}
		for range *fleetRounds {
			round := measureFleetRound(ctx, spec)
			f := startFleet(ctx, spec)
			runs, bare = append(runs, round), append(bare, f.runBareJobs(ctx, round.job, spec.nodes, round.parallelism))
			f.stop()
			GinkgoWriter.Printf("The Run took %s, and bare Jobs %s.\n", round.took, bare[len(bare)-1])
		}
	})

	It("keeps up with bare Jobs", func() {
		took := column(runs, func(r fleetRound) time.Duration { return r.took })
		record(figure{
			What:  fmt.Sprintf("One Run over %d nodes, against bare Jobs", *fleetNodes),
			Value: median(took).Seconds() / median(bare).Seconds(), Unit: "times", Target: atMost(1.15),
			Detail: fmt.Sprintf("%s against %s, %d at a time", rounded(took, time.Second), rounded(bare, time.Second), runs[0].parallelism),
		})
	})

	It("writes little", func() {
		recordWrites("API writes per node, from a Run's creation to its deletion", *fleetNodes, column(runs, func(r fleetRound) auditTrail { return r.writes })...)
		record(figure{
			What:  "Writes of the Run's progress",
			Value: slices.Max(column(runs, func(r fleetRound) float64 { return r.pace.perSecond })), Unit: "a second", Target: atMost(1),
		})
		// A write that waited for its turn would come half a second late, on average.
		const atOnce = 250
		starts := column(runs, func(r fleetRound) time.Duration { return r.pace.startLag })
		ends := column(runs, func(r fleetRound) time.Duration { return r.pace.endLag })
		record(figure{
			What:  "The Run's start is written, after its last Task is created",
			Value: median(starts).Seconds() * 1000, Unit: "ms", Target: under(atOnce), Detail: rounded(starts, time.Millisecond),
		})
		record(figure{
			What:  "The Run's end is written, after its last Task's",
			Value: median(ends).Seconds() * 1000, Unit: "ms", Target: under(atOnce), Detail: rounded(ends, time.Millisecond),
		})
	})

	It("lets a one-node Run through", func() {
		waits := slices.Concat(column(runs, func(r fleetRound) []time.Duration { return r.incidents })...)
		record(figure{
			What:  "A one-node Run during it, until its Job exists",
			Value: slices.Max(waits).Seconds(), Unit: "s", Target: atMost(2),
			Detail: fmt.Sprintf("the slowest of %d; the median is %s", len(waits), median(waits).Round(time.Millisecond)),
		})
	})
})

type fleetRound struct {
	took        time.Duration
	parallelism int
	job         batchv1.JobSpec
	// writes include those for the incidents, which so count against the Run.
	writes auditTrail
	pace   statusPace
	// incidents are how long one-node Runs waited for their Jobs.
	incidents []time.Duration
}

func measureFleetRound(ctx context.Context, spec fleetSpec) fleetRound {
	GinkgoHelper()
	f := startFleet(ctx, spec)
	defer f.stop()
	f.startManager(ctx)

	By("running over them all")
	// The manager is busiest while it creates the Tasks, and when it releases them.
	moments := []func(*v1alpha2.NodeObservabilityRun) bool{
		func(run *v1alpha2.NodeObservabilityRun) bool { return run.Status.Plan != nil },
		(*v1alpha2.NodeObservabilityRun).Started,
	}
	for quarters := range int32(3) {
		moments = append(moments, func(run *v1alpha2.NodeObservabilityRun) bool {
			return run.Status.Counts.Succeeded*4 >= run.Status.Counts.Total*(quarters+1)
		})
	}
	round := fleetRound{incidents: make([]time.Duration, 0, len(moments))}
	var incidents sync.WaitGroup
	start := time.Now()
	run := f.run(ctx, newSimulatedRun(onFleetPool), func(run *v1alpha2.NodeObservabilityRun) {
		if i := len(round.incidents); i < len(moments) && !run.Finished() && moments[i](run) {
			round.incidents = round.incidents[:i+1]
			wait := &round.incidents[i]
			incidents.Go(func() {
				defer GinkgoRecover()
				*wait = f.timeToJob(ctx, onSpareNode(1+i))
			})
		}
	})
	round.took = time.Since(start)
	incidents.Wait()
	Expect(run.Status.Counts).To(HaveValue(Equal(v1alpha2.NodeCounts{Total: int32(spec.nodes), Succeeded: int32(spec.nodes)})))

	round.parallelism, round.job = int(run.Spec.Parallelism), f.jobSpecOf(ctx, run)
	f.remove(ctx, run)
	round.writes = f.writesSince(start)
	round.pace = round.writes.paceOf(run)
	GinkgoWriter.Printf("One-node Runs waited %s.\n", rounded(round.incidents, time.Millisecond))
	return round
}

var _ = Describe("The largest fleet", Ordered, ContinueOnFailure, func() {
	var small, large []failingRound
	BeforeAll(func(ctx context.Context) {
		for range *fleetRounds {
			small = append(small, measureFailingRound(ctx, *largeNodes/10))
			large = append(large, measureFailingRound(ctx, *largeNodes))
		}
	})

	It("fits in the manager's memory", func() {
		rss := func(what string, size func(failingRound) int64) {
			record(figure{
				What:  fmt.Sprintf("Manager's peak RSS at %d nodes and %d other pods, %s", *largeNodes, 10**largeNodes, what),
				Value: float64(slices.Max(column(large, size))) / mib, Unit: "MiB", Target: under(256),
				Detail: fmt.Sprintf("%d MiB at a tenth of the size", slices.Max(column(small, size))/mib),
			})
		}
		rss("before any fleet's Run", func(r failingRound) int64 { return r.startRSS })
		rss("over a Run that fails everywhere", func(r failingRound) int64 { return r.runRSS })
		rss("restarted after that Run, and deleting it", func(r failingRound) int64 { return r.restartRSS })
	})

	It("keeps its Run small", func() {
		record(figure{
			What:  fmt.Sprintf("The Run at its largest, when all %d nodes fail", *largeNodes),
			Value: float64(slices.Max(column(large, func(r failingRound) int { return r.runSize }))) / kib, Unit: "KiB", Target: under(256),
		})
		recordWrites("API writes per node for that Run", *largeNodes, column(large, func(r failingRound) auditTrail { return r.writes })...)
	})

	It("costs no more CPU per node than a small one", func() {
		perNode := func(r failingRound) time.Duration { return r.cpuPerNode }
		few, many := column(small, perNode), column(large, perNode)
		record(figure{
			What:  fmt.Sprintf("Manager's CPU per node at %d nodes, against %d", *largeNodes, *largeNodes/10),
			Value: median(many).Seconds() / median(few).Seconds(), Unit: "times", Target: atMost(1.5),
			Detail: rounded(many, 10*time.Microsecond) + " against " + rounded(few, 10*time.Microsecond),
		})
	})
})

type failingRound struct {
	startRSS, runRSS, restartRSS int64
	cpuPerNode                   time.Duration
	// runSize is in bytes of JSON, with the managed fields.
	runSize int
	writes  auditTrail
}

// measureFailingRound has every runner give about the longest answer that it can.
func measureFailingRound(ctx context.Context, nodes int) (round failingRound) {
	GinkgoHelper()
	fault := func(reason v1alpha2.Reason, daemon artifact.Daemon) protocol.Fault {
		return protocol.Fault{Reason: reason, Daemon: daemon, Items: []string{"cpu", "heap", "goroutine"}, Detail: strings.Repeat("x", protocol.MaxDetail)}
	}
	f := startFleet(ctx, fleetSpec{nodes: nodes, unrelatedPods: 10 * nodes, unthrottled: true, answer: protocol.Answer{
		Uploaded: true,
		Failures: []protocol.Fault{
			fault(v1alpha2.ReasonUnauthorized, artifact.Kubelet), fault(v1alpha2.ReasonTargetTimeout, artifact.Containerd), fault(v1alpha2.ReasonDiskFull, ""),
		},
		Warnings: []protocol.Fault{fault(v1alpha2.ReasonProfilingDisabled, artifact.Containerd), fault(v1alpha2.ReasonEvidenceIncomplete, "")},
	}})
	defer f.stop()
	store := f.addBucket(ctx)
	manager, stopManager := f.startManager(ctx)

	By("running over them all")
	start, before := time.Now(), usageOf(manager)
	run := f.run(ctx, newSimulatedRun(onFleetPool), func(run *v1alpha2.NodeObservabilityRun) {
		encoded, err := json.Marshal(run)
		Expect(err).NotTo(HaveOccurred())
		round.runSize = max(round.runSize, len(encoded))
	})
	after := usageOf(manager)
	Expect(run.Status.Counts).To(HaveValue(Equal(v1alpha2.NodeCounts{Total: int32(nodes), Failed: int32(nodes)})))
	Expect(run.Status.Failures[0].Reason).To(Equal(v1alpha2.ReasonUnauthorized))
	Expect(artifact.ReadRecord(bytes.NewReader(store.Get(run.Status.Plan.Folder + "/" + artifact.RecordFile)))).
		To(And(HaveField("Outcome", string(v1alpha2.OutcomeFailed)), HaveField("Nodes", HaveLen(nodes))))
	round.startRSS, round.runRSS, round.cpuPerNode = before.PeakRSS, after.PeakRSS, (after.CPU-before.CPU)/time.Duration(nodes)

	By("restarting the manager, and deleting the Run")
	stopManager()
	manager, _ = f.startManager(ctx)
	f.remove(ctx, run)
	round.restartRSS, round.writes = usageOf(manager).PeakRSS, f.writesSince(start)
	GinkgoWriter.Printf("The manager peaked at %d, %d and %d MiB, and took %s of CPU per node.\n",
		round.startRSS/mib, round.runRSS/mib, round.restartRSS/mib, round.cpuPerNode)
	return round
}

func column[Row, Cell any](rows []Row, cell func(Row) Cell) (cells []Cell) {
	for _, row := range rows {
		cells = append(cells, cell(row))
	}
	return cells
}

func rounded(durations []time.Duration, to time.Duration) string {
	return strings.Join(column(durations, func(d time.Duration) string { return d.Round(to).String() }), ", ")
}
