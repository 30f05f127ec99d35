package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

const (
	// dumpsPerDaemon is how many dumps the profile Stacks takes.
	dumpsPerDaemon = 3
	maxGroups      = 40
	maxGroupDepth  = 64
)

// Group is the goroutines that have one stack and one state.
type Group struct {
	Count int `json:"count"`
	// State, Unmoved and WaitMinutes come from dumps. A goroutine profile has none of them.
	State string `json:"state,omitempty"`
	// Unmoved counts those that had this stack in every dump, of two or more.
	Unmoved int `json:"unmoved"`
	// WaitMinutes is the longest wait. Go tells only of a minute or more.
	WaitMinutes int       `json:"waitMinutes"`
	Subsystem   Subsystem `json:"subsystem"`
	Site        string    `json:"site"`
	// Stack is innermost first.
	Stack []string `json:"stack"`
	Nodes int      `json:"nodes"`
	// Stuck says that the group is part of a finding.
	Stuck bool `json:"stuck,omitempty"`
}

// Groups is a daemon's largest groups, on one node or on all.
type Groups struct {
	// Node is empty for all nodes together.
	Node   string          `json:"node,omitempty"`
	Daemon artifact.Daemon `json:"daemon"`
	// Total counts the goroutines of the groups that are left out, too.
	Total  int     `json:"total"`
	Groups []Group `json:"groups"`
}

// groupSet is keyed by state and stack.
type groupSet map[string]*Group

func (s groupSet) of(daemon artifact.Daemon, state string, functions []string) *Group {
	key := state + "\n" + strings.Join(functions, "\n")
	if s[key] == nil {
		// Every call to the runtime waits at one place in gRPC.
		site := cmp.Or(runtimeCall(functions), siteOf(functions))
		s[key] = &Group{State: state, Subsystem: classify(daemon, functions), Site: site, Stack: functions, Nodes: 1}
	}
	return s[key]
}

func (s groupSet) addNode(node groupSet) {
	for key, group := range node {
		all := s[key]
		if all == nil {
			s[key] = new(*group)
			continue
		}
		all.Count += group.Count
		all.Unmoved += group.Unmoved
		all.WaitMinutes = max(all.WaitMinutes, group.WaitMinutes)
		all.Stuck = all.Stuck || group.Stuck
		all.Nodes++
	}
}

// sorted puts the stuck groups first, and then the largest.
func (s groupSet) sorted() []*Group {
	var groups []*Group
	for _, key := range slices.Sorted(maps.Keys(s)) {
		groups = append(groups, s[key])
	}
	rank := func(g *Group) int {
		if g.Stuck {
			return math.MaxInt32 + g.Count
		}
		return g.Count
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(rank(b), rank(a)) })
	return groups
}

func (s groupSet) largest(node string, daemon artifact.Daemon) Groups {
	result := Groups{Node: node, Daemon: daemon}
	for i, group := range s.sorted() {
		result.Total += group.Count
		if i < maxGroups {
			shown := *group
			shown.Stack = shown.Stack[:min(len(shown.Stack), maxGroupDepth)]
			result.Groups = append(result.Groups, shown)
		}
	}
	return result
}

// dumps is what a daemon's dumps have in common.
type dumps struct {
	count int
	// file is the last dump, which the groups are of.
	file   string
	groups groupSet
	// window is the least time between the first dump and the last.
	window time.Duration
}

// apart reports whether a goroutine that is in one place in every dump has stayed there for a while.
func (d dumps) apart() bool { return d.window >= minWindow }

func (r *reader) readDumps(daemon artifact.Daemon) (d dumps) {
	var all [][]goroutine
	var first, last int
	for n := 1; n <= dumpsPerDaemon; n++ {
		file := artifact.StacksFile(daemon, n)
		r.load(file, maxTextSize, func(data []byte) error {
			goroutines, err := parseDump(string(data))
			if err == nil {
				all, d.file = append(all, goroutines), r.path(file)
				first, last = cmp.Or(first, n), n
			}
			return err
		})
	}
	if d.count = len(all); d.count > 0 {
		d.groups, d.window = groupDumps(daemon, all), r.dumpsWindow(daemon, first, last)
	}
	return d
}

func groupDumps(daemon artifact.Daemon, all [][]goroutine) groupSet {
	last := all[len(all)-1]
	stackOf, repeats := map[uint64][]string{}, map[uint64]int{}
	for _, g := range last {
		stackOf[g.id] = g.functions
	}
	for _, earlier := range all[:len(all)-1] {
		for _, g := range earlier {
			if slices.Equal(stackOf[g.id], g.functions) {
				repeats[g.id]++
			}
		}
	}
	groups := groupSet{}
	for _, g := range last {
		group := groups.of(daemon, g.state, g.functions)
		group.Count++
		group.WaitMinutes = max(group.WaitMinutes, g.minutes)
		if len(all) > 1 && repeats[g.id] == len(all)-1 {
			group.Unmoved++
		}
	}
	return groups
}

func groupProfile(m *measured) groupSet {
	groups := groupSet{}
	for _, s := range m.stacks {
		groups.of(m.Daemon, "", s.functions).Count += int(s.value)
	}
	return groups
}
