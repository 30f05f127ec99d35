package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// soakPlan is all that a soak will do. It follows from the seed and the size alone.
type soakPlan struct {
	seed uint64
	// agentless comes before the agents do, so that Auto means a Job and then a relay.
	agentless []soakStep
	// storm has every kind of fault.
	storm []soakStep
	// calm are the rounds that one leader lives through. The first warms it up.
	calm [][]soakStep
}

// soakStep begins a Run or a fault.
type soakStep struct {
	// spec is a Run's, as YAML on one line.
	spec  string
	fault *fault
}

// planSoak reads what `make soak` sets. Without that it plans the short form.
func planSoak() soakPlan {
	size := strings.TrimSpace(os.Getenv("NODEOBS_SOAK_RUNS"))
	if size == "" {
		return shortSoak()
	}
	const least = 20
	runs, err := strconv.Atoi(size)
	Expect(err == nil && runs >= least).To(BeTrue(), "RUNS is %q, and must be a number from %d up.", size, least)
	seed := uint64(rand.Uint32())
	if text := strings.TrimSpace(os.Getenv("NODEOBS_SOAK_SEED")); text != "" {
		seed, err = strconv.ParseUint(text, 10, 64)
		Expect(err).NotTo(HaveOccurred(), "SEED must be a whole number, or empty for a random one.")
	}
	return longSoak(seed, runs)
}

// shortSoak has each kind of fault once. The blows that are slow to heal come last and
// together, so that their waits overlap.
func shortSoak() soakPlan {
	plan := soakPlan{seed: 1}
	d := dice{Rand: rand.New(rand.NewPCG(plan.seed, 0))}
	for _, faults := range [][]fault{
		{{kind: killRunners, node: node1}, {kind: killAgent, node: node2}, {kind: deleteRun, node: node3, delay: 2 * time.Second}},
		{{kind: fillDisk, node: smallDiskNode}, {kind: delayReports, node: node2, outage: 15 * time.Second}},
		{{kind: killStandby}},
		{{kind: killRuntime, node: node3, delay: time.Second}},
		{{kind: killKubelet, node: node2}, {kind: stallKubelet, node: node3, outage: 3 * time.Second}},
		{{kind: killMinIO}},
		{{kind: killLeader}, {kind: killAPIServer}},
	} {
		plan.storm = append(plan.storm, soakStep{spec: d.runSpec()})
		for i := range faults {
			plan.storm = append(plan.storm, soakStep{fault: &faults[i]})
		}
	}
	// These meet no blow, only what the blows have left.
	plan.storm = append(plan.storm, soakStep{spec: "{executor: Job, duration: 1s}"}, soakStep{spec: "{executor: Agent, duration: 1s}"})
	snapshot := []soakStep{{spec: "{profiles: [Heap], nodes: {sample: 1}}"}}
	plan.calm = [][]soakStep{slices.Repeat(snapshot, 2), slices.Repeat(snapshot, 10)}
	return plan
}

// longSoak gives a fifth of the Runs to the agentless round, and two fifths to the storm.
func longSoak(seed uint64, runs int) soakPlan {
	const calmRounds = 3
	d := dice{Rand: rand.New(rand.NewPCG(seed, 0)), impatient: true}
	each, agentless := runs*2/5/calmRounds, runs/5
	stormy := runs - agentless - each*calmRounds
	plan := soakPlan{seed: seed, storm: d.round(stormy, faultKinds, max(stormy/5, len(faultKinds)))}
	plan.agentless = dice{Rand: d.Rand, impatient: true, agentless: true}.round(agentless, []faultKind{killKubelet, killRuntime, killLeader, killAPIServer, stallKubelet, delayReports}, agentless/4)
	for range calmRounds {
		plan.calm = append(plan.calm, d.round(each, faultsThatSpareTheLeader, each/5))
	}
	return plan
}

// dice make a plan's random choices.
type dice struct {
	*rand.Rand
	// impatient lets Runs have a startTimeout that an outage can outlast.
	impatient bool
	// agentless gives every Run the executor Auto.
	agentless bool
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// round spreads faults evenly among Runs. No kind comes again before all have come.
func (d dice) round(runs int, kinds []faultKind, faults int) (steps []soakStep) {
	var deck []int
	for i, dealt := 0, 0; i < runs; i++ {
		steps = append(steps, soakStep{spec: d.runSpec()})
		for ; dealt < (i+1)*faults/runs; dealt++ {
			if len(deck) == 0 {
				deck = d.Perm(len(kinds))
			}
			steps, deck = append(steps, soakStep{fault: d.fault(kinds[deck[0]])}), deck[1:]
		}
	}
	return steps
}

// runSpec always has the kubelet among its targets, as that is the witness of a collection.
func (d dice) runSpec() string {
	executor := pick(d, v1alpha2.ExecutorJob, v1alpha2.ExecutorJob, v1alpha2.ExecutorRelay,
		v1alpha2.ExecutorAuto, v1alpha2.ExecutorAuto, v1alpha2.ExecutorAuto, v1alpha2.ExecutorAgent, v1alpha2.ExecutorAgent)
	if d.agentless {
		executor = v1alpha2.ExecutorAuto
	}
	targets := pick(d, "Kubelet, Runtime", "Kubelet, Runtime", "Kubelet")
	if executor == v1alpha2.ExecutorRelay {
		targets = "Kubelet"
	}
	fields := []string{
		fmt.Sprintf("executor: %s, duration: %ds, targets: [%s]", executor, 1+d.IntN(2), targets),
		"profiles: [" + pick(d, "CPU, Heap, Goroutine", "CPU", "Heap, Goroutine", "Allocs, Mutex", "Heap, Trace") + "]",
		"nodes: " + pick(d, "{}", "{sample: 2}", "{names: ["+node2+", "+node3+"]}", "{names: ["+node1+"]}", "{names: ["+node2+"]}", "{names: ["+node3+"]}"),
	}
	if d.IntN(4) == 0 {
		fields = append(fields, "parallelism: 1")
	}
	if d.IntN(3) == 0 && d.impatient {
		fields = append(fields, "startTimeout: 20s")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func (d dice) fault(kind faultKind) *fault {
	f := &fault{kind: kind, delay: d.upTo(2 * time.Second)}
	switch kind {
	case killKubelet, killRuntime, stallKubelet, delayReports:
		f.node = pick(d, node2, node3)
	case fillDisk:
		f.node, f.outage = smallDiskNode, d.upTo(5*time.Second)
	case killRunners, killAgent, deleteRun:
		f.node = pick(d, allNodes...)
	}
	switch kind {
	case delayReports:
		f.outage = 25 * time.Second
	case killAPIServer, killKubelet, killRuntime, killMinIO, stallKubelet:
		// The long one outlasts a lease, a node's grace period and a short startTimeout.
		f.outage = pick(d, d.upTo(5*time.Second), d.upTo(5*time.Second), 25*time.Second)
	}
	return f
}

func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit))).Round(10 * time.Millisecond)
}
