package task

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// claim is a ticket that has a slot within its Run's parallelism, and a place on its node.
type claim struct {
	*ticket
	on *nodeClaims
	// rank is how many slots its Run had taken before it.
	rank    int
	granted bool
}

// nodeClaims are the claims on one node.
type nodeClaims struct {
	all []*claim
	// first backs all while there is one claim, which spares most nodes of a fleet an allocation.
	first [1]*claim
	// profiler is the exclusive claim. Where there are two, it is the incident's.
	profiler  *claim
	incidents int
	// active says that a claim is granted. activeForRoutine says that a granted claim is not an incident's.
	active, activeForRoutine bool
}

// profilerBlocks lets an incident past routine work. Its stacks cannot wait, and its runner
// takes the profiler as soon as that is free. An urgent ticket passes incidents too.
func (n *nodeClaims) profilerBlocks(t *ticket) bool {
	return t.exclusive && !t.urgent && n.profiler != nil && (n.profiler.incident || !t.incident)
}

// obstacles returns the claims of which one must end before a ticket can have the node.
func (n *nodeClaims) obstacles(t *ticket, perNode int) []*claim {
	switch {
	case n == nil:
		return nil
	case n.profilerBlocks(t):
		i := slices.Index(n.all, n.profiler)
		return n.all[i : i+1]
	case !hasRoom(perNode, len(n.all)-n.incidents, n.incidents, t.incident):
		return n.all
	default:
		return nil
	}
}

// ledger counts claims by Run and by node.
type ledger struct {
	slots map[types.UID]int
	nodes map[string]*nodeClaims
	// active and activeForRoutine count the nodes of which that holds.
	active, activeForRoutine int
}

// claim adds a claim to the others on its node, which are nil if there are none yet.
func (l *ledger) claim(t *ticket, node *nodeClaims) *claim {
	if node == nil {
		node = &nodeClaims{}
		node.all, l.nodes[t.node] = node.first[:0], node
	}
	c := &claim{ticket: t, on: node, rank: l.slots[t.run.UID]}
	l.slots[t.run.UID]++
	node.all = append(node.all, c)
	if t.exclusive && (node.profiler == nil || t.incident) {
		node.profiler = c
	}
	if t.incident {
		node.incidents++
	}
	return c
}

// mayGrant applies the limit on active nodes. An incident may take one node beyond it, if
// routine work has all the others.
func (l *ledger) mayGrant(c *claim, limit int) bool {
	node := c.on
	withinLimit := node.active || l.active < limit
	if c.incident {
		return withinLimit || l.active == l.activeForRoutine
	}
	return node.activeForRoutine || withinLimit && l.activeForRoutine < limit
}

func (l *ledger) grant(c *claim) {
	node := c.on
	if !node.active {
		node.active = true
		l.active++
	}
	if !node.activeForRoutine && !c.incident {
		node.activeForRoutine = true
		l.activeForRoutine++
	}
	c.granted = true
}

// changedTurns decides on the waiting tickets, and returns the turns that differ from theirs.
//
// A node goes to the first ticket in line whose Run has a free slot. A ticket that waits for
// its node takes no slot. When the limit on active nodes is what binds, the Runs with the
// fewest active nodes come first, so that a fleet's Run cannot starve a small one. For the
// same reason, a ticket comes as early as any that waits behind it.
func changedTurns(waiting, active []*ticket, limits limits) map[*ticket]turn {
	l := ledger{slots: map[types.UID]int{}, nodes: make(map[string]*nodeClaims, len(active))}
	for _, t := range active {
		l.grant(l.claim(t, l.nodes[t.node]))
	}

	// This runs twice for each Task, over all that wait, so most must cost next to nothing.
	changed := map[*ticket]turn{}
	var candidates []*claim
	var blocked []*ticket
	for _, t := range waiting {
		rank, node := l.slots[t.run.UID], l.nodes[t.node]
		if obstacles := node.obstacles(t, limits.perNode); len(obstacles) > 0 {
			for _, ahead := range obstacles {
				ahead.rank = min(ahead.rank, rank)
			}
			blocked = append(blocked, t)
			continue
		}
		if rank < t.parallelism {
			candidates = append(candidates, l.claim(t, node))
		}
		if t.turn.behind.Name != "" || t.turn.nodeFull {
			changed[t] = turn{}
		}
	}

	slices.SortStableFunc(candidates, func(a, b *claim) int {
		if a.incident != b.incident {
			return inLine(a.ticket, b.ticket)
		}
		return a.rank - b.rank
	})
	for _, c := range candidates {
		if l.mayGrant(c, limits.nodes) {
			l.grant(c)
			changed[c.ticket] = turn{granted: true}
		}
	}
	for _, t := range blocked {
		if next := l.whyBlocked(t); next != t.turn {
			changed[t] = next
		}
	}
	return changed
}

// whyBlocked is zero behind a ticket that itself waits for the limit on active nodes, as
// the node is not busy yet and queueTimeout must not run.
func (l *ledger) whyBlocked(t *ticket) turn {
	node := l.nodes[t.node]
	switch {
	case !node.profilerBlocks(t):
		return turn{nodeFull: !slices.ContainsFunc(node.all, func(c *claim) bool { return !c.granted })}
	case node.profiler.granted:
		return turn{behind: node.profiler.run.Key()}
	default:
		return turn{}
	}
}
