package task

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// ticketOf returns an exclusive ticket called run/node. Runs are as old as their letter is early.
func ticketOf(run rune, node string, parallelism int) ticket {
	return ticket{
		name: fmt.Sprintf("%c/%s", run, node), node: node, parallelism: parallelism, exclusive: true,
		run: v1alpha2.RunReference{Name: string(run), UID: types.UID(run), Created: metav1.NewTime(noon.Add(time.Duration(run) * time.Second))},
	}
}

// queueOf fills a queue before it gives the first turn, as a new leader does.
func queueOf(limit int, tickets ...ticket) *queue {
	q := &queue{wake: func(string) {}}
	for _, t := range tickets {
		q.join(t)
	}
	q.setLimits(limits{nodes: limit, perNode: 3})
	return q
}

func (q *queue) granted() (names []string) {
	for _, t := range q.active {
		names = append(names, t.name)
	}
	return names
}

func TestANodeGoesToTheOldestRun(t *testing.T) {
	g, q := NewWithT(t), queueOf(10, ticketOf('c', "1", 1), ticketOf('a', "1", 1), ticketOf('b', "1", 1))
	g.Expect(q.granted()).To(ConsistOf("a/1"))
	g.Expect(q.tickets["c/1"].turn.behind.Name).To(Equal("a"))

	var woken []string
	q.wake = func(name string) { woken = append(woken, name) }
	q.leave("a/1")
	g.Expect(q.granted()).To(ConsistOf("b/1"))
	g.Expect(woken).To(ConsistOf("b/1", "c/1"))
}

func TestWaitingForANodeHoldsNoSlot(t *testing.T) {
	q := queueOf(10, ticketOf('a', "1", 1), ticketOf('b', "1", 1), ticketOf('b', "2", 1), ticketOf('b', "3", 1))
	NewWithT(t).Expect(q.granted()).To(ConsistOf("a/1", "b/2"))
}

func TestWaitingForASlotHoldsNoNode(t *testing.T) {
	q := queueOf(10, ticketOf('a', "1", 1), ticketOf('a', "2", 1), ticketOf('b', "2", 1))
	NewWithT(t).Expect(q.granted()).To(ConsistOf("a/1", "b/2"))
}

func TestOnlyExclusiveTicketsQueue(t *testing.T) {
	stacks := ticketOf('b', "1", 1)
	stacks.exclusive = false
	NewWithT(t).Expect(queueOf(1, ticketOf('a', "1", 1), stacks).granted()).To(ConsistOf("a/1", "b/1"))
}

// scriptOf and incidentOf return tickets that need no profiler.
func scriptOf(run rune, node string) ticket {
	t := ticketOf(run, node, 9)
	t.exclusive = false
	return t
}

func incidentOf(run rune, node string) ticket {
	t := scriptOf(run, node)
	t.incident = true
	return t
}

func TestANodeKeepsItsLastPlaceForAnIncident(t *testing.T) {
	g, q := NewWithT(t), queueOf(1, scriptOf('a', "1"), scriptOf('b', "1"), scriptOf('c', "1"), scriptOf('d', "1"))
	g.Expect(q.granted()).To(ConsistOf("a/1", "b/1"))
	g.Expect(q.tickets["d/1"].turn).To(Equal(turn{nodeFull: true}))
	g.Expect(q.join(incidentOf('y', "1")).granted).To(BeTrue())
	g.Expect(q.join(incidentOf('z', "1"))).To(Equal(turn{nodeFull: true}))

	var woken []string
	q.wake = func(name string) { woken = append(woken, name) }
	q.leave("a/1")
	g.Expect(q.granted()).To(ConsistOf("b/1", "y/1", "z/1"))
	g.Expect(woken).To(ConsistOf("z/1"), "those that go on waiting have nothing new to record")
	q.leave("y/1")
	g.Expect(q.granted()).To(ConsistOf("b/1", "c/1", "z/1"))
}

func TestAnIncidentTakesOneNodeBeyondRoutineWork(t *testing.T) {
	g, q := NewWithT(t), queueOf(1, scriptOf('a', "1"), scriptOf('b', "2"))
	q.join(incidentOf('z', "2"))
	q.join(incidentOf('z', "3"))
	g.Expect(q.granted()).To(ConsistOf("a/1", "z/2"))
	q.leave("z/2")
	g.Expect(q.granted()).To(ConsistOf("a/1", "z/3"))

	g.Expect(queueOf(1, incidentOf('z', "2"), incidentOf('z', "3")).granted()).To(ConsistOf("z/2"))
}

func TestAnIncidentWaitsOnlyForAnotherIncidentsProfile(t *testing.T) {
	g, q := NewWithT(t), queueOf(1, ticketOf('a', "1", 1), ticketOf('b', "1", 1))
	first, second := incidentOf('y', "1"), incidentOf('z', "1")
	first.exclusive, second.exclusive = true, true
	g.Expect(q.join(first).granted).To(BeTrue())
	g.Expect(q.join(second).behind.Name).To(Equal("y"))
	q.leave("a/1")
	g.Expect(q.granted()).To(ConsistOf("y/1"))
	q.leave("y/1")
	g.Expect(q.granted()).To(ConsistOf("z/1"))
}

func TestADiagnosisWaitsForNoProfile(t *testing.T) {
	ticketFor := func(name, schedule string, profiles ...v1alpha2.Profile) ticket {
		seen := arranged()
		seen.task.Name, seen.task.Spec.Run = name, v1alpha2.RunReference{Name: name, UID: types.UID(name), Schedule: schedule}
		seen.plan().Parallelism, seen.plan().Collection.Profiles = 1, profiles
		return seen.ticket()
	}
	diagnosis := v1alpha2.DiagnosisProfiles()
	g, q := NewWithT(t), queueOf(1, ticketFor("hang", "", v1alpha2.ProfileCPU, v1alpha2.ProfileStacks))
	g.Expect(q.join(ticketFor("scheduled", "nightly", diagnosis...)).behind.Name).To(Equal("hang"))
	g.Expect(q.join(ticketFor("first", "", diagnosis...)).granted).To(BeTrue())
	g.Expect(q.join(ticketFor("second", "", v1alpha2.ProfileCPU, v1alpha2.ProfileCensus)).granted).To(BeTrue())
	q.leave("hang")
	g.Expect(q.granted()).To(ConsistOf("first", "second"), "other work still waits for a diagnosis's profile")
}

func TestWhatIsAnIncident(t *testing.T) {
	g, hang := NewWithT(t), arranged().task
	g.Expect(isIncident(hang)).To(BeFalse())
	hang.Spec.Plan.Collection.Profiles = []v1alpha2.Profile{v1alpha2.ProfileStacks}
	g.Expect(isIncident(hang)).To(BeTrue())
	hang.Spec.Run.Schedule = "nightly"
	g.Expect(isIncident(hang)).To(BeFalse())

	fired := arranged().task
	fired.Spec.Run.Trigger.Name = "sick-nodes"
	g.Expect(isIncident(fired)).To(BeTrue(), "whatever it collects")
}

func TestAFleetDoesNotStarveAnIncident(t *testing.T) {
	g, q := NewWithT(t), queueOf(2, ticketOf('a', "1", 9), ticketOf('a', "2", 9), ticketOf('a', "3", 9))
	g.Expect(q.join(ticketOf('b', "9", 9)).granted).To(BeFalse())
	q.leave("a/1")
	g.Expect(q.granted()).To(ConsistOf("a/2", "b/9"))
}

func TestAFleetDoesNotStarveAnIncidentOnOneOfItsNodes(t *testing.T) {
	g, q := NewWithT(t), queueOf(2, ticketOf('a', "1", 9), ticketOf('a', "2", 9), ticketOf('a', "3", 9), ticketOf('a', "9", 9))
	g.Expect(q.join(ticketOf('b', "9", 9))).To(BeZero(), "nobody has the node yet, so queueTimeout must not run")
	q.leave("a/1")
	g.Expect(q.granted()).To(ConsistOf("a/2", "a/9"))
	g.Expect(q.tickets["b/9"].turn.behind.Name).To(Equal("a"))
	q.leave("a/9")
	g.Expect(q.granted()).To(ConsistOf("a/2", "b/9"))
}

func TestWorkUnderWayCountsAfterARestart(t *testing.T) {
	underWay := ticketOf('b', "1", 1)
	underWay.turn.granted = true
	NewWithT(t).Expect(queueOf(10, ticketOf('a', "1", 1), underWay).granted()).To(ConsistOf("b/1"))
}

func TestLimitsHoldAndEveryTicketGetsItsTurn(t *testing.T) {
	for seed := range uint64(200) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		limit, q := 1+random.IntN(6), queueOf(0)
		perNode := 2 + random.IntN(3)
		q.setLimits(limits{nodes: limit, perNode: perNode})
		var arriving []ticket
		for run := 'a'; run < 'f'; run++ {
			parallelism, exclusive, incident := 1+random.IntN(4), random.IntN(4) > 0, seed >= 50 && random.IntN(3) == 0
			for _, node := range random.Perm(8)[:1+random.IntN(8)] {
				next := ticketOf(run, fmt.Sprint(node), parallelism)
				next.exclusive, next.incident = exclusive, incident
				arriving = append(arriving, next)
			}
		}
		for len(arriving)+len(q.tickets) > 0 {
			if len(arriving) > 0 && (len(q.tickets) == 0 || random.IntN(3) > 0) {
				q.join(arriving[0])
				arriving = arriving[1:]
			} else {
				g.Expect(q.active).NotTo(BeEmpty(), "seed %d is stuck", seed)
				q.leave(q.active[random.IntN(len(q.active))].name)
			}
			slots, profilers := map[types.UID]int{}, map[string]int{}
			places, routine := map[string]int{}, map[string]int{}
			for _, active := range q.active {
				if places[active.node]++; !active.incident {
					routine[active.node]++
				}
				g.Expect(places[active.node]).To(BeNumerically("<=", perNode), "seed %d", seed)
				g.Expect(routine[active.node]).To(BeNumerically("<", perNode), "seed %d", seed)
				slots[active.run.UID]++
				profiler := fmt.Sprint(active.node, active.incident) // Routine work has one turn at it, and incidents another.
				profilers[profiler] += map[bool]int{true: 1}[active.exclusive]
				g.Expect(slots[active.run.UID]).To(BeNumerically("<=", active.parallelism), "seed %d", seed)
				g.Expect(profilers[profiler]).To(BeNumerically("<=", 1), "seed %d", seed)
			}
			g.Expect(len(routine)).To(BeNumerically("<=", limit), "seed %d", seed)
			g.Expect(len(places)).To(BeNumerically("<=", limit+1), "seed %d", seed)
		}
	}
}

// BenchmarkAFleetsRun is held back by its parallelism, or else by the limit.
func BenchmarkAFleetsRun(b *testing.B) {
	const nodes = 5000
	for _, parallelism := range []int{50, nodes} {
		b.Run(fmt.Sprint("parallelism=", parallelism), func(b *testing.B) {
			for b.Loop() {
				q := queueOf(200)
				for node := range nodes {
					q.join(ticketOf('a', fmt.Sprint(node), parallelism))
				}
				for len(q.active) > 0 {
					q.leave(q.active[0].name)
				}
			}
		})
	}
}
