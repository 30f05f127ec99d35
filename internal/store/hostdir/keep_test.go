package hostdir

import (
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Each run here takes 1 MiB, so the directory holds five.
var holdsFive = Limits{MaxSize: 5*mib + mib/2, MaxAge: 7 * 24 * time.Hour}

var (
	byPerson   = Origin{By: Person}
	bySchedule = Origin{By: Schedule}
	asPeer     = Origin{By: Trigger}
)

func firedOn(sign string) Origin { return Origin{By: Trigger, Sign: sign} }

// storeFor stores a run of 1 MiB, and dates it back.
func (f *fixture) storeFor(origin Origin, run string, ago time.Duration) {
	f.limits.Origin = origin
	f.store(run, mib)
	c, err := f.readClaim(claimFile(folderOf(run)))
	f.Expect(err).NotTo(HaveOccurred())
	record, err := f.root.OpenFile(claimFile(folderOf(run)), os.O_RDWR, 0)
	f.Expect(err).NotTo(HaveOccurred())
	defer record.Close()
	c.Written = c.Written.Add(-ago)
	f.Expect(c.save(record)).To(Succeed())
}

func (f *fixture) series(origin Origin, stem string, count int) {
	for i := range count {
		f.storeFor(origin, fmt.Sprint(stem, "-", i), 0)
	}
}

func TestNoSeriesOfRunsPushesOutTheFirstOfAFault(t *testing.T) {
	for name, origin := range map[string]Origin{"its repeats": firedOn("deadlock"), "a Schedule": bySchedule, "other nodes' firings": asPeer, "a person": byPerson} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, holdsFive)
			f.storeFor(firedOn("deadlock"), "first", time.Hour)
			f.series(origin, "later", 7)
			f.Expect(f.runs()).To(ConsistOf("first", "later-3", "later-4", "later-5", "later-6"))
		})
	}
}

func TestAFaultOfItsOwnOrOneThatReturnsIsAFirstToo(t *testing.T) {
	f := newFixture(t, holdsFive)
	f.series(firedOn("pressure"), "flapping", 2)
	f.storeFor(firedOn("deadlock"), "deadlock", 0)
	f.series(firedOn("pressure"), "on", 6)
	f.Expect(f.runs()).To(ConsistOf("flapping-0", "deadlock", "on-3", "on-4", "on-5"))

	f = newFixture(t, holdsFive)
	f.storeFor(firedOn("pressure"), "evening", 4*time.Hour)
	f.series(firedOn("pressure"), "night", 7)
	f.Expect(f.runs()).To(ConsistOf("evening", "night-0", "night-4", "night-5", "night-6"))
}

func TestTooManyFirstsLeaveTonightsEarliestAndHalfTheRoom(t *testing.T) {
	f := newFixture(t, holdsFive)
	f.storeFor(firedOn("a"), "last-week", 6*24*time.Hour)
	f.storeFor(Origin{By: Trigger, Sign: "b", Forgeable: true}, "forged", 9*time.Hour)
	f.storeFor(firedOn("c"), "yesterday", 30*time.Hour)
	f.storeFor(firedOn("d"), "tonight", 5*time.Hour)
	f.series(bySchedule, "routine", 4)
	f.Expect(f.runs()).To(ConsistOf("yesterday", "tonight", "routine-1", "routine-2", "routine-3"))

	for i := range 6 {
		f.storeFor(firedOn(fmt.Sprint(i)), fmt.Sprint("flood-", i), 0)
	}
	f.Expect(f.runs()).To(ConsistOf("tonight", "flood-0", "flood-3", "flood-4", "flood-5"))
}

func TestTriggeredRunsTakeOnlyWhatTheyNeedOfAPersonsRecentOnes(t *testing.T) {
	f := newFixture(t, holdsFive)
	f.storeFor(byPerson, "old", 2*night)
	f.series(byPerson, "mine", 4)
	f.series(asPeer, "peer", 4)
	f.Expect(f.runs()).To(ConsistOf("mine-0", "mine-1", "mine-2", "mine-3", "peer-3"))

	f.storeFor(byPerson, "mine-4", 0)
	f.series(firedOn("deadlock"), "fired", 3)
	f.Expect(f.runs()).To(ConsistOf("mine-3", "mine-4", "mine-2", "fired-0", "fired-2"))
}

func TestOnlyAPersonsRunOrAgeRemovesAKeptFirst(t *testing.T) {
	f := newFixture(t, holdsFive)
	f.storeFor(firedOn("deadlock"), "first", time.Hour)
	f.limits.Origin = bySchedule
	folder := f.begin("huge", 0)
	f.Expect(folder.WriteFile("trace", make([]byte, 5*mib), artifact.Interval{})).To(And(MatchError(ErrFull), MatchError(ContainSubstring("the first runs of Triggers"))))
	f.Expect(folder.Close()).To(Succeed())
	f.limits.Origin = byPerson
	f.store("mine", 5*mib)
	f.Expect(f.runs()).To(ConsistOf("mine"))

	f = newFixture(t, holdsFive)
	f.storeFor(firedOn("deadlock"), "first", 8*24*time.Hour)
	f.storeFor(bySchedule, "routine", 0)
	f.Expect(f.runs()).To(ConsistOf("routine"))
}
