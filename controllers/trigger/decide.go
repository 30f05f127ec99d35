package trigger

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// decision is what to do about a Trigger's symptoms.
type decision struct {
	// fire is a Run to create. If it is set, do that and decide again.
	fire *v1alpha2.NodeObservabilityRun
	// status has taken in every Run that exists.
	status v1alpha2.TriggerStatus
	// held are the symptoms that the limits have kept from getting any Run.
	held    []symptom
	recheck time.Time
}

func (d *decision) changes(seen *observation) bool {
	return d.fire != nil || !equality.Semantic.DeepEqual(d.status, seen.trigger.Status) || len(surplus(seen.trigger, seen.runs)) > 0
}

func decide(seen *observation, symptoms []symptom) decision {
	d := decision{status: *seen.trigger.Status.DeepCopy()}
	noteRuns(&d.status, seen.runs, seen.now)
	limits := limitsOf(seen, &d.status)
	d.status.RecentFirings = slices.DeleteFunc(d.status.RecentFirings, limits.expired)
	if !seen.armed() || seen.refusal != nil {
		return d
	}

	symptoms = current(seen, symptoms)
	var allowed []symptom
	for _, s := range symptoms {
		if until, joining := seen.joining[s.node]; joining {
			d.recheck = earliest(d.recheck, until)
			continue
		}
		if limits.allow(s) {
			allowed = append(allowed, s)
			continue
		}
		if free := limits.freeAt(s); free.After(seen.now) {
			d.recheck = earliest(d.recheck, free)
		}
		if !limits.firedFor(s) {
			d.held = append(d.held, s)
		}
	}
	if len(allowed) > 0 {
		number := d.status.Fired + 1
		chosen := mostTelling(allowed, d.status.RecentFirings, runName(seen.trigger, number))
		d.fire = runFor(seen, chosen, peersFor(seen, chosen, symptoms), number)
	}
	return d
}

// current returns one symptom for each covered node and budget: the one that was seen last.
func current(seen *observation, symptoms []symptom) []symptom {
	merged, index := make([]symptom, 0, len(symptoms)), make(map[account]int, len(symptoms))
	for _, s := range symptoms {
		if seen.nodes[s.node] == nil || seen.now.Sub(s.last) > symptomLifetime {
			continue
		}
		i, known := index[s.account()]
		if !known {
			index[s.account()], merged = len(merged), append(merged, s)
			continue
		}
		began := earliest(merged[i].began, s.began)
		if s.last.After(merged[i].last) {
			merged[i] = s
		}
		merged[i].began = began
	}
	return merged
}

// mostTelling picks the symptom to fire for next, as there may not be room for all. Events come last.
// Then a node that has not fired lately comes first, and then the rarest reason, so that an outage does
// not hide a node with a fault of its own. Among equals it draws by lot, which seed makes repeatable.
func mostTelling(allowed []symptom, recent []v1alpha2.RecentFiring, seed string) symptom {
	alike, firings := map[string]int{}, map[account]int{}
	for _, s := range allowed {
		alike[s.reason]++
	}
	for _, f := range recent {
		firings[account{f.Node, budgetOf(f.Source)}]++
	}
	lot := func(s symptom) uint32 { return crc32.ChecksumIEEE([]byte(s.node + "/" + seed)) }
	return slices.MinFunc(allowed, func(a, b symptom) int {
		return cmp.Or(
			cmp.Compare(budgetOf(a.source), budgetOf(b.source)),
			cmp.Compare(firings[a.account()], firings[b.account()]),
			cmp.Compare(alike[a.reason], alike[b.reason]),
			cmp.Compare(lot(a), lot(b)),
		)
	})
}
