package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/evidence"
)

const (
	maxGroups     = 40
	maxGroupDepth = 64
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
	// Stuck says that the group is part of a finding. Package diagnosis sets it once its rules have run.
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

// GroupSet holds one daemon's groups, keyed by state and stack.
type GroupSet map[string]*Group

func (s GroupSet) of(daemon artifact.Daemon, state string, functions []string) *Group {
	key := state + "\n" + strings.Join(functions, "\n")
	if s[key] == nil {
		// Every call to the runtime waits at the same place in gRPC, so name the CRI method instead.
		site := cmp.Or(RuntimeCall(functions), SiteOf(functions))
		s[key] = &Group{State: state, Subsystem: classify(daemon, functions), Site: site, Stack: functions, Nodes: 1}
	}
	return s[key]
}

func (s GroupSet) addNode(node GroupSet) {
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

// Sorted puts the stuck groups first, and then the largest.
func (s GroupSet) Sorted() []*Group {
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

// Largest returns copies of the first few groups of [GroupSet.Sorted], to show.
func (s GroupSet) Largest(node string, daemon artifact.Daemon) Groups {
	result := Groups{Node: node, Daemon: daemon}
	for i, group := range s.Sorted() {
		result.Total += group.Count
		if i < maxGroups {
			shown := *group
			shown.Stack = shown.Stack[:min(len(shown.Stack), maxGroupDepth)]
			result.Groups = append(result.Groups, shown)
		}
	}
	return result
}

// Dumps is what a daemon's goroutine dumps have in common.
type Dumps struct {
	Count int
	// File is the last dump, relative to the run's folder. Groups are of its goroutines.
	File   string
	Groups GroupSet
	// Window is the least time between the first dump and the last.
	Window time.Duration
}

// Apart reports whether enough time lies between the dumps for a goroutine that is in
// one place in all of them to count as stuck.
func (d Dumps) Apart() bool { return d.Window >= MinWindow }

func groupDumps(daemon artifact.Daemon, all [][]evidence.Goroutine) GroupSet {
	last := all[len(all)-1]
	stackOf, repeats := map[uint64][]string{}, map[uint64]int{}
	for _, g := range last {
		stackOf[g.ID] = g.Functions
	}
	for _, earlier := range all[:len(all)-1] {
		for _, g := range earlier {
			if slices.Equal(stackOf[g.ID], g.Functions) {
				repeats[g.ID]++
			}
		}
	}
	groups := GroupSet{}
	for _, g := range last {
		group := groups.of(daemon, g.State, g.Functions)
		group.Count++
		group.WaitMinutes = max(group.WaitMinutes, g.Minutes)
		if len(all) > 1 && repeats[g.ID] == len(all)-1 {
			group.Unmoved++
		}
	}
	return groups
}

func groupProfile(m *measured) GroupSet {
	groups := GroupSet{}
	for _, s := range m.stacks {
		groups.of(m.Daemon, "", s.functions).Count += int(s.value)
	}
	return groups
}
