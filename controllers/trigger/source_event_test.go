package trigger

import (
	"context"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// playedLog has the times of n0's Events, by reason.
type playedLog map[string][]time.Time

func (playedLog) Follow(sets.Set[string])     {}
func (playedLog) Health(string) (bool, error) { return false, nil }

func (l playedLog) Since(reason string, from time.Time) map[string][]time.Time {
	return map[string][]time.Time{"n0": slices.DeleteFunc(slices.Clone(l[reason]), from.After)}
}

func TestEventsMustBeManyEnoughWithinTheirTime(t *testing.T) {
	n, log := newNight(t, 1, "when: [{event: {reasons: [A, B], count: 3, within: 5m}}]"), playedLog{}
	n.manager.sources = []source{&eventSource{
		log: log, lacksPods: func(context.Context, time.Time) string { return "" }, asking: map[client.ObjectKey]*eventInterest{},
	}}
	occur := func(after time.Duration, reason string) {
		log[reason] = append(log[reason], n.now.Add(after))
		n.pass(after)
		n.deleteRuns()
	}
	for _, reason := range []string{"A", "B", "A", "Other", "Other", "A"} {
		occur(3*time.Minute, reason)
	}
	occur(time.Minute, "B")
	n.expectCounts(0, 0)
	occur(time.Minute, "A")
	n.expectCounts(1, 0)

	for range 29 {
		occur(2*time.Minute, "A")
	}
	n.expectCounts(1, 0)
	occur(2*time.Minute, "A")
	n.expectCounts(2, 0)

	n.pass(10 * time.Minute)
	for range 9 {
		occur(time.Second, "B")
	}
	n.pass(2 * time.Hour)
	n.expectCounts(2, 1)
	n.Expect(n.trigger.Status.RecentFirings).To(BeEmpty())
}
