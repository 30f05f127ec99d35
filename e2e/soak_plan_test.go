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
	// diskMiB is the size of the small disk, which keeps the files of all Runs.
	diskMiB int
	// triggerFields say what a Trigger's Runs collect, as part of a spec in YAML.
	triggerFields string
	// agentless comes before the agents do, so that Auto means a Job and then a relay.
	agentless []soakStep
	// storm has every kind of fault.
	storm []soakStep
	// calm are the rounds that one leader lives through. The first warms it up.
	calm [][]soakStep
}

// soakStep begins a Run, a Trigger's firing or a fault.
type soakStep struct {
	// spec is a Run's, as YAML on one line.
	spec string
	// fireFor is the node that a Trigger is to fire for.
	fireFor string
	fault   *fault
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
	plan := soakPlan{seed: 1, diskMiB: 512, triggerFields: triggerFields(0, 1)}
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
		if faults[0].kind == killStandby { // These pass while the next faults wait for their nodes, and so add little time.
			plan.storm = append(plan.storm, soakStep{fireFor: node1},
				soakStep{spec: "{duration: 1s, targets: [Kubelet], profiles: [Heap, Census, NodeCPU], nodes: {names: [" + node1 + "]}}"})
		}
	}
	// These meet no blow, only what the blows have left.
	plan.storm = append(plan.storm, soakStep{spec: "{executor: Job, duration: 1s}"}, soakStep{spec: "{executor: Agent, duration: 1s}"})
	snapshot := []soakStep{{spec: "{profiles: [Heap], nodes: {sample: 1}}"}}
	plan.calm = [][]soakStep{slices.Repeat(snapshot, 2), slices.Repeat(snapshot, 10)}
	return plan
}

// diagnosisSeconds is enough for the rules about rates, which need 5 s. From 10 s, requestsServed would take a CPU profile for a slice.
const diagnosisSeconds = 6

// triggerFields name no profiles, so that the Runs take those of a diagnosis.
func triggerFields(peers, seconds int) string {
	return fmt.Sprintf("peers: %d, runTemplate: {spec: {duration: %ds, targets: [Kubelet, Runtime]}}", peers, seconds)
}

// longSoak gives a fifth of the Runs to the agentless round, and two fifths to the storm.
func longSoak(seed uint64, runs int) soakPlan {
	const calmRounds = 3
	d := dice{Rand: rand.New(rand.NewPCG(seed, 0)), impatient: true, diagnostic: true}
	each, agentless := runs*2/5/calmRounds, runs/5
	stormy := runs - agentless - each*calmRounds
	plan := soakPlan{seed: seed, diskMiB: 512 + 2*runs, triggerFields: triggerFields(1, diagnosisSeconds)}
	plan.storm = d.round(stormy, faultKinds, max(stormy/5, len(faultKinds)))
	plan.agentless = dice{Rand: d.Rand, impatient: true, diagnostic: true, agentless: true}.round(agentless, []faultKind{killKubelet, killRuntime, killLeader, killAPIServer, stallKubelet, delayReports}, agentless/4)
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
	// diagnostic lets Runs name Census and NodeCPU, and be diagnoses.
	diagnostic bool
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// runsPerFiring is how many Runs come between two firings of a Trigger.
const runsPerFiring = 8

// round spreads faults and firings evenly among Runs. No kind of fault comes again before all have come.
func (d dice) round(runs int, kinds []faultKind, faults int) (steps []soakStep) {
	var deck []int
	for i, dealt := 0, 0; i < runs; i++ {
		steps = append(steps, soakStep{spec: d.runSpec()})
		if i%runsPerFiring == 0 {
			steps = append(steps, soakStep{fireFor: pick(d, allNodes...)})
		}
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
	seconds, profiles := 1+d.IntN(2), pick(d, "CPU, Heap, Goroutine", "CPU", "Heap, Goroutine", "Allocs, Mutex", "Heap, Trace")
	if d.diagnostic {
		// Each has Heap, as the kubelet sees nothing of a census or of the kernel's samples.
		switch lot := d.IntN(8); {
		case lot == 0:
			seconds, profiles = diagnosisSeconds, "CPU, Heap, Goroutine, Stacks, Census"
		case lot == 1:
			profiles = "Heap, Census"
		case lot == 2 && executor != v1alpha2.ExecutorRelay:
			profiles = pick(d, "Heap, NodeCPU", "CPU, Heap, NodeCPU", "Heap, Census, NodeCPU")
		}
	}
	fields := []string{
		fmt.Sprintf("executor: %s, duration: %ds, targets: [%s]", executor, seconds, targets),
		"profiles: [" + profiles + "]",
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
