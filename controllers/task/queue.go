package task

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// ticket is a Task's place in the queue.
type ticket struct {
	name, node  string
	run         v1alpha2.RunReference
	parallelism int
	// exclusive tickets need a profiler of which a node has only one.
	exclusive bool
	// incident tickets come first, and have a place kept for them.
	incident bool
	// urgent tickets never wait for the profiler. Their runners go without it if it is taken.
	urgent bool
	turn   turn
}

// turn says whether a Task may start, and if not, what it waits for.
type turn struct {
	granted bool
	// behind is the Run that has the node's profiler, if that is what the ticket waits for.
	behind types.NamespacedName
	// nodeFull says that it waits for one of the node's places.
	nodeFull bool
}

// isIncident reports whether a Task collects the evidence of a fault that is happening now:
// a Trigger has seen it, or someone is looking at it.
func isIncident(t *task) bool {
	c, run := &t.Spec.Plan.Collection, &t.Spec.Run
	diagnosis := run.Schedule == "" && (c.NamesCensus() || slices.Contains(c.Profiles, v1alpha2.ProfileStacks))
	return t.Status.Upload == nil && (diagnosis || run.Trigger.Name != "")
}

// limits are the administrator's maxActiveNodes and maxTasksPerNode.
type limits struct{ nodes, perNode int }

// inLine orders tickets: incidents first, then by their Run's age, and within a Run by node.
func inLine(a, b *ticket) int {
	if a.incident != b.incident {
		if a.incident {
			return -1
		}
		return 1
	}
	return cmp.Or(
		a.run.Created.Compare(b.run.Created.Time),
		strings.Compare(a.run.Name, b.run.Name),
		strings.Compare(string(a.run.UID), string(b.run.UID)),
		strings.Compare(a.node, b.node),
		strings.Compare(a.name, b.name),
	)
}

// queue says which Tasks may start. It is in memory, because a turn must count from
// the moment that it is given, and a cache would learn of it too late.
type queue struct {
	// wake is called with each Task whose turn has changed.
	wake func(name string)

	mu      sync.Mutex
	limits  limits
	tickets map[string]*ticket
	active  []*ticket
	waiting []*ticket // in inLine order
}

// join adds a ticket unless it is there, and returns its turn. A turn is never taken back.
func (q *queue) join(t ticket) turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if known, ok := q.tickets[t.name]; ok {
		if known.turn.granted || !t.turn.granted {
			return known.turn
		}
		q.remove(known)
	}
	if q.tickets == nil {
		q.tickets = map[string]*ticket{}
	}
	q.tickets[t.name] = &t
	if t.turn.granted {
		q.active = append(q.active, &t)
	} else {
		i, _ := slices.BinarySearchFunc(q.waiting, &t, inLine)
		q.waiting = slices.Insert(q.waiting, i, &t)
	}
	q.advance()
	return t.turn
}

// leave frees what a ticket held.
func (q *queue) leave(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t, ok := q.tickets[name]; ok {
		q.remove(t)
		q.advance()
	}
}

func (q *queue) setLimits(l limits) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l != q.limits {
		q.limits = l
		q.advance()
	}
}

func (q *queue) remove(t *ticket) {
	delete(q.tickets, t.name)
	list := &q.waiting
	if t.turn.granted {
		list = &q.active
	}
	*list = slices.DeleteFunc(*list, func(other *ticket) bool { return other == t })
}

func (q *queue) advance() {
	if q.limits.nodes == 0 || len(q.waiting) == 0 {
		return
	}
	for t, turn := range changedTurns(q.waiting, q.active, q.limits) {
		if t.turn = turn; turn.granted {
			q.active = append(q.active, t)
		}
		q.wake(t.name)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(t *ticket) bool { return t.turn.granted })
}
