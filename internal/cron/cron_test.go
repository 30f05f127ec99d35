package cron_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/cron"
)

var created = at("2026-01-01T00:00:20Z")

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

func zoneOf(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := cron.Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func parse(t *testing.T, expression, zone string) *cron.Schedule {
	t.Helper()
	schedule, err := cron.Parse(expression, zoneOf(t, zone), created)
	if err != nil {
		t.Fatalf("%q: %v", expression, err)
	}
	return schedule
}

func TestNext(t *testing.T) {
	for _, c := range []struct{ name, expression, zone, after, want string }{
		{"a skipped time comes at the end of the gap", "30 2 * * *", "Europe/Berlin", "2026-03-28T00:00:00Z",
			"2026-03-28T02:30:00+01:00 2026-03-29T03:00:00+02:00 2026-03-30T02:30:00+02:00"},
		{"a repeated time comes once", "30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z",
			"2026-10-25T02:30:00+02:00 2026-10-26T02:30:00+01:00"},
		{"even when asked between the two", "30 2 * * *", "Europe/Berlin", "2026-10-25T02:10:00+01:00", "2026-10-26T02:30:00+01:00"},
		{"several skipped times come as one", "0,30 2,3 * * *", "America/New_York", "2026-03-08T00:00:00Z",
			"2026-03-08T03:00:00-04:00 2026-03-08T03:30:00-04:00"},
		{"every hour keeps its pace in autumn", "30 * * * *", "Europe/Berlin", "2026-10-25T02:00:00+02:00",
			"2026-10-25T02:30:00+02:00 2026-10-25T02:30:00+01:00 2026-10-25T03:30:00+01:00"},
		{"and in spring", "30 * * * *", "Europe/Berlin", "2026-03-29T01:00:00+01:00", "2026-03-29T01:30:00+01:00 2026-03-29T03:30:00+02:00"},
		{"a skipped midnight", "@daily", "America/Santiago", "2026-09-05T12:00:00Z", "2026-09-06T01:00:00-03:00 2026-09-07T00:00:00-03:00"},
		{"uneven", "0 9,10 * * *", "", "2026-06-01T09:00:00Z", "2026-06-01T10:00:00Z 2026-06-02T09:00:00Z"},
		{"either day field may match", "0 0 13 * fri", "", "2026-01-08T00:00:00Z", "2026-01-09T00:00:00Z 2026-01-13T00:00:00Z"},
		{"leap days", "0 0 29 2 *", "Europe/Berlin", "2036-03-01T00:00:00Z", "2040-02-29T00:00:00+01:00 2044-02-29T00:00:00+01:00"},
		{"the last day of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-31T06:00:00Z", "2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"@every counts from the origin", "@every 90s", "", "2026-01-01T00:02:00.5Z", "2026-01-01T00:03:20Z 2026-01-01T00:04:50Z"},
		{"which is no slot itself", "@every 1h", "", "2025-01-01T00:00:00Z", "2026-01-01T01:00:20Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			schedule, slot := parse(t, c.expression, c.zone), at(c.after)
			for want := range strings.FieldsSeq(c.want) {
				if slot = schedule.Next(slot); slot.Format(time.RFC3339) != want {
					t.Fatalf("got %s, want %s", slot.Format(time.RFC3339), want)
				}
			}
		})
	}
}

func TestLatest(t *testing.T) {
	for _, c := range []struct {
		expression, after, until string
		want                     time.Time
	}{
		{"0 9,10 * * *", "2026-06-01T08:00:00Z", "2026-06-05T08:59:59Z", at("2026-06-04T10:00:00Z")},
		{"0 9,10 * * *", "2026-06-01T08:00:00Z", "2026-06-05T09:00:00Z", at("2026-06-05T09:00:00Z")},
		{"0 9,10 * * *", "2026-06-01T10:00:00Z", "2026-06-02T08:59:59.9Z", time.Time{}},
		{"* * * * *", "2026-06-02T00:00:00Z", "2026-06-01T00:00:00Z", time.Time{}},
		{"* * * * *", "0001-01-01T00:00:00Z", "2026-06-01T00:00:30Z", at("2026-06-01T00:00:00Z")},
		{"@every 1m", "2026-01-01T00:00:20Z", "2027-01-01T00:00:19Z", at("2026-12-31T23:59:20Z")},
	} {
		if got := parse(t, c.expression, "").Latest(at(c.after), at(c.until)); !got.Equal(c.want) {
			t.Errorf("%q after %s until %s: got %s, want %s", c.expression, c.after, c.until, got, c.want)
		}
	}
}

// pattern is a schedule as sets of numbers, where nil means any.
type pattern struct{ minutes, hours, days, weekdays []int }

func (p pattern) String() string {
	list := func(values []int) string {
		if values == nil {
			return "*"
		}
		var items []string
		for _, v := range values {
			items = append(items, strconv.Itoa(v))
		}
		return strings.Join(items, ",")
	}
	return fmt.Sprintf("%s %s %s * %s", list(p.minutes), list(p.hours), list(p.days), list(p.weekdays))
}

func (p pattern) matches(wall time.Time) bool {
	in := func(values []int, v int) bool { return values == nil || slices.Contains(values, v) }
	day, weekday := in(p.days, wall.Day()), in(p.weekdays, int(wall.Weekday())) || wall.Weekday() == time.Sunday && in(p.weekdays, 7)
	date := day && weekday || p.days != nil && p.weekdays != nil && (day || weekday)
	return date && in(p.minutes, wall.Minute()) && in(p.hours, wall.Hour())
}

// slots is the oracle: it looks at a wall clock once a minute, and fires for each
// reading that the clock has reached or passed for the first time.
func (p pattern) slots(from, to time.Time) (slots []time.Time) {
	look := func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	reached := look(from)
	for now := from.Add(time.Minute); !now.After(to); now = now.Add(time.Minute) {
		wall, fires := look(now), false
		for reached.Before(wall) {
			reached = reached.Add(time.Minute)
			fires = fires || p.matches(reached)
		}
		if p.hours == nil {
			fires = p.matches(wall)
		}
		if fires {
			slots = append(slots, now)
		}
	}
	return slots
}

func TestAgainstAMinuteByMinuteOracle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(from ...int) (values []int) {
		for range random.IntN(4) {
			values = append(values, from[random.IntN(len(from))])
		}
		return values
	}
	for _, change := range []struct{ zone, day string }{
		{"UTC", "2028-02-29"}, {"Asia/Kathmandu", "2026-12-31"}, {"Europe/Berlin", "2040-12-31"},
		{"Europe/Berlin", "2026-03-29"}, {"Europe/Berlin", "2026-10-25"},
		{"America/New_York", "2041-03-10"}, {"America/New_York", "2041-11-03"},
		{"America/Santiago", "2026-04-05"}, {"America/Santiago", "2026-09-06"}, // At midnight.
		{"Australia/Lord_Howe", "2026-04-05"}, {"Australia/Lord_Howe", "2026-10-04"}, // By half an hour.
		{"Antarctica/Troll", "2026-03-29"}, {"Antarctica/Troll", "2026-10-25"}, // By two hours.
		{"Pacific/Apia", "2011-12-30"}, // By a whole day.
	} {
		day := at(change.day + "T00:00:00Z")
		from, to := day.AddDate(0, 0, -2).In(zoneOf(t, change.zone)), day.AddDate(0, 0, 2)
		for range 60 {
			p := pattern{minutes: some(0, 1, 15, 30, 45, 59), hours: some(0, 1, 2, 3, 12, 23)}
			if random.IntN(2) == 0 {
				p.days, p.weekdays = some(1, day.Day(), from.Day()), some(0, 1, 5, 6, 7)
			}
			schedule, slots := parse(t, p.String(), change.zone), p.slots(from, to)
			probes := slices.Clone(slots)
			for range 200 {
				probes = append(probes, from.Add(time.Duration(random.Int64N(int64(to.Sub(from))))))
			}
			for n, probe := range probes {
				passed, exact := slices.BinarySearchFunc(slots, probe, time.Time.Compare)
				if exact {
					passed++
				}
				next := schedule.Next(probe)
				if passed < len(slots) && !next.Equal(slots[passed]) || passed == len(slots) && !next.After(to) {
					t.Fatalf("%q in %s: Next(%s) = %s, want the first of %v", p, change.zone, probe, next, slots[passed:min(passed+1, len(slots))])
				}
				if n%10 != 0 {
					continue
				}
				var want time.Time
				if passed > 0 {
					want = slots[passed-1]
				}
				if got := schedule.Latest(from, probe); !got.Equal(want) {
					t.Fatalf("%q in %s: Latest(%s) = %s, want %s", p, change.zone, probe, got, want)
				}
			}
		}
	}
}
