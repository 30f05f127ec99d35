package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
)

// shares adds up how much of something each culprit has. Copies of one pod count together,
// as do the processes of one program, so that a load is found however thinly it is spread.
type shares struct {
	total  float64
	groups []*share
}

// share is one group's part. Its blame is the member that has most.
type share struct {
	blame
	amount float64
	// fraction is of the total, with the operator's own part.
	fraction float64

	most    float64
	members map[string]bool
}

func (s *shares) add(b blame, amount float64) {
	if amount <= 0 {
		return
	}
	if s.total += amount; b.ours {
		return
	}
	i := slices.IndexFunc(s.groups, func(g *share) bool { return g.group == b.group })
	if i < 0 {
		i, s.groups = len(s.groups), append(s.groups, &share{members: map[string]bool{}})
	}
	g := s.groups[i]
	g.amount, g.members[b.who] = g.amount+amount, true
	if amount > g.most {
		g.blame, g.most = b, amount
	}
}

// ranked returns the groups, the largest first. Each one's name says how many members it has.
func (s *shares) ranked() (ranked []share) {
	for _, g := range s.groups {
		one := *g
		one.fraction = g.amount / s.total
		if others := len(g.members) - 1; others > 0 {
			one.who = fmt.Sprintf("%s, with %d more like it,", g.who, others)
		}
		ranked = append(ranked, one)
	}
	slices.SortStableFunc(ranked, func(a, b share) int { return cmp.Compare(b.amount, a.amount) })
	return ranked
}

// largest is the zero value if nobody has any.
func (s *shares) largest() share {
	if ranked := s.ranked(); len(ranked) > 0 {
		return ranked[0]
	}
	return share{}
}
