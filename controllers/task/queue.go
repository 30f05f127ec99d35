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
	turn      turn
}

// turn is the queue's word on a ticket.
type turn struct {
	granted bool
	// behind is the Run that has the ticket's node, if that is what it waits for.
	behind types.NamespacedName
}

// olderFirst orders tickets by their Run's age, and within a Run by node.
func olderFirst(a, b *ticket) int {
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
	limit   int
	tickets map[string]*ticket
	active  []*ticket
	waiting []*ticket // in olderFirst order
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
		i, _ := slices.BinarySearchFunc(q.waiting, &t, olderFirst)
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

// setLimit sets how many nodes may be active.
func (q *queue) setLimit(nodes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if nodes != q.limit {
		q.limit = nodes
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
	if q.limit == 0 {
		return
	}
	for t, turn := range changedTurns(q.waiting, q.active, q.limit) {
		if t.turn = turn; turn.granted {
			q.active = append(q.active, t)
		}
		q.wake(t.name)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(t *ticket) bool { return t.turn.granted })
}

// changedTurns decides on the waiting tickets, and returns the turns that differ from theirs.
//
// A node goes to the oldest Run that has a free slot. A ticket that waits for its
// node takes no slot. When the limit on active nodes is what binds, the Runs with
// the fewest active nodes come first, so that a fleet's Run cannot starve an incident's.
// For the same reason, a ticket comes as early as any that waits behind it.
func changedTurns(waiting, active []*ticket, limit int) map[*ticket]turn {
	slots := map[types.UID]int{}
	holders := make(map[string]*claim, len(active))
	busyNodes := make(map[string]bool, len(active))
	take := func(t *ticket) *claim {
		c := &claim{ticket: t, rank: slots[t.run.UID], granted: t.turn.granted}
		slots[t.run.UID]++
		if t.exclusive {
			holders[t.node] = c
		}
		return c
	}
	for _, t := range active {
		take(t)
		busyNodes[t.node] = true
	}

	// This runs twice for each Task, over all that wait, so most must cost next to nothing.
	changed := map[*ticket]turn{}
	var candidates []*claim
	var blocked []*ticket
	for _, t := range waiting {
		rank := slots[t.run.UID]
		if holder := holders[t.node]; holder != nil && t.exclusive {
			holder.rank, blocked = min(holder.rank, rank), append(blocked, t)
			continue
		}
		if rank < t.parallelism {
			candidates = append(candidates, take(t))
		}
		if t.turn.behind.Name != "" {
			changed[t] = turn{}
		}
	}

	slices.SortStableFunc(candidates, func(a, b *claim) int { return a.rank - b.rank })
	for _, c := range candidates {
		if c.granted = busyNodes[c.node] || len(busyNodes) < limit; c.granted {
			busyNodes[c.node] = true
			changed[c.ticket] = turn{granted: true}
		}
	}
	for _, t := range blocked {
		var next turn
		// Behind a ticket that itself waits for the limit, the node is not busy yet.
		if holder := holders[t.node]; holder.granted {
			next.behind = holder.run.Key()
		}
		if next != t.turn {
			changed[t] = next
		}
	}
	return changed
}

// claim is a ticket that has a slot, and its node if it needs that.
type claim struct {
	*ticket
	// rank is how many slots its Run had taken before it.
	rank    int
	granted bool
}
