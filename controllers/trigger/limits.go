package trigger

import (
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/childruns"
)

// maxRecentFirings bounds each budget's share of the status. A firing that could not be
// remembered for its cooldown does not happen.
const maxRecentFirings = 500

// budget is a share of a Trigger's limits. Any tenant can create Events, so those have a cooldown,
// an hourly count and a history of their own, and cannot use up what a real fault needs.
type budget int

const (
	mainBudget budget = iota
	eventBudget
	budgets
)

func budgetOf(source v1alpha2.SourceKind) budget {
	if source == v1alpha2.SourceEvent {
		return eventBudget
	}
	return mainBudget
}

// account is what has a cooldown.
type account struct {
	node   string
	budget budget
}

func (s symptom) account() account { return account{s.node, budgetOf(s.source)} }

// limits tell what a Trigger's recent firings leave room for.
type limits struct {
	now      time.Time
	cooldown time.Duration
	// retention is for how long a firing counts.
	retention time.Duration
	lastFired map[account]time.Time
	// roomAt is from when each budget has room for a Run.
	roomAt [budgets]time.Time
	// collecting are the accounts whose Run has not finished.
	collecting map[account]bool
}

func limitsOf(seen *observation, status *v1alpha2.TriggerStatus) *limits {
	spec := &seen.trigger.Spec
	l := &limits{
		now: seen.now, cooldown: spec.Cooldown.Duration,
		// A symptom from within a cooldown must still be known as such when that ends.
		retention: max(time.Hour, spec.Cooldown.Duration+symptomLifetime),
		lastFired: map[account]time.Time{}, collecting: map[account]bool{},
	}
	var times [budgets][]time.Time
	for _, f := range status.RecentFirings {
		if a := (account{f.Node, budgetOf(f.Source)}); !l.expired(f) {
			l.lastFired[a] = later(l.lastFired[a], f.Time.Time)
			times[a.budget] = append(times[a.budget], f.Time.Time)
		}
	}
	for b := range times {
		slices.SortFunc(times[b], time.Time.Compare)
		l.roomAt[b] = later(roomAt(times[b], int(spec.MaxRunsPerHour), time.Hour), roomAt(times[b], maxRecentFirings, l.retention))
	}
	for _, run := range seen.runs {
		if childruns.Active(run) {
			f := run.Firing()
			l.collecting[account{f.Node, budgetOf(f.Source)}] = true
		}
	}
	return l
}

// roomAt returns from when fewer than limit of the sorted times lie within a period.
func roomAt(times []time.Time, limit int, period time.Duration) time.Time {
	if limit < 1 || len(times) < limit {
		return time.Time{}
	}
	return times[len(times)-limit].Add(period)
}

func (l *limits) expired(f v1alpha2.RecentFiring) bool { return l.now.Sub(f.Time.Time) >= l.retention }

// allow reports whether a symptom may have a Run now. It must have been seen since its cooldown
// ended, and no Run of the Trigger's may be at work on its node, however short the cooldown is.
// Only a Run that Events fired holds up nothing but Events.
func (l *limits) allow(s symptom) bool {
	busy := l.collecting[s.account()] || l.collecting[account{s.node, mainBudget}]
	return !busy && !s.last.Before(l.cooledAt(s)) && !l.now.Before(l.roomAt[budgetOf(s.source)])
}

// freeAt returns when the cooldown and the hourly count stop holding a symptom back.
func (l *limits) freeAt(s symptom) time.Time {
	return later(l.cooledAt(s), l.roomAt[budgetOf(s.source)])
}

func (l *limits) cooledAt(s symptom) time.Time {
	last, fired := l.lastFired[s.account()]
	if !fired {
		return time.Time{}
	}
	return last.Add(l.cooldown)
}

// firedFor reports whether the node has had a Run since the symptom began.
func (l *limits) firedFor(s symptom) bool {
	last, fired := l.lastFired[s.account()]
	return fired && !last.Before(s.began.Truncate(time.Microsecond)) // The status holds no finer time.
}
