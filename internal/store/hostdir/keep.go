package hostdir

import (
	"cmp"
	"slices"
	"time"
)

// This file decides which folders give way when the directory is full. As a rule the oldest do. But
// a Trigger can fire all night, and a Schedule runs all night, while the one folder that tells how a
// fault began is only read in the morning.

// Origin says why a folder was made. The zero Origin is a person's run, and is what the records of the first release have.
type Origin struct {
	By Maker `json:"by,omitempty"`
	// Sign is short, and the same for all the firings of one Trigger for one kind of trouble on one node.
	// It is empty for a folder that cannot be the only evidence of that: a peer's, or one that goes to a bucket.
	Sign string `json:"sign,omitempty"`
	// Forgeable says that a tenant could have staged the sign.
	Forgeable bool `json:"forgeable,omitempty"`
}

// Maker is what asked for a run.
type Maker string

// The makers.
const (
	Person   Maker = ""
	Schedule Maker = "schedule"
	Trigger  Maker = "trigger"
)

const (
	// quietTime is how long a sign must have been absent for its next firing to be the first of a new fault.
	quietTime = 3 * time.Hour
	// night is how long it may take until someone looks.
	night = 24 * time.Hour
)

// isFirst reports whether a new folder is the first of its fault.
func isFirst(origin Origin, others []claim, now time.Time) bool {
	return origin.Sign != "" && !slices.ContainsFunc(others, func(c claim) bool { return c.Sign == origin.Sign && now.Sub(c.Written) < quietTime })
}

// keptFirsts returns the first folders of faults that are kept. They take at most half of the directory, so
// that other runs go on. Where more would, a flood of later or forged faults does not displace tonight's earliest.
func keptFirsts(claims []claim, maxSize int64, now time.Time) map[string]bool {
	rank := func(c claim) (class int, within time.Duration) {
		if c.Forgeable {
			class = 2
		}
		age := now.Sub(c.Written)
		if age < night {
			return class, -age
		}
		return class + 1, age
	}
	firsts := slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return !c.First })
	slices.SortStableFunc(firsts, func(a, b claim) int {
		classA, withinA := rank(a)
		classB, withinB := rank(b)
		return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(withinA, withinB))
	})
	kept, room := map[string]bool{}, maxSize/2
	for _, c := range firsts {
		if c.Size <= room {
			kept[c.Folder], room = true, room-c.Size
		}
	}
	return kept
}

// givingWay sorts the other folders, which are oldest first, for a new one of some maker. The spare ones go
// first. The precious ones go only if the new folder cannot be written otherwise. The rest never go.
func givingWay(maker Maker, others []claim, maxSize int64, now time.Time) (spare, precious []claim) {
	kept := keptFirsts(others, maxSize, now)
	for _, c := range others {
		switch {
		case kept[c.Folder] && maker != Person:
		case kept[c.Folder], maker == Trigger && c.By == Person && now.Sub(c.Written) < night:
			precious = append(precious, c)
		default:
			spare = append(spare, c)
		}
	}
	return spare, precious
}
