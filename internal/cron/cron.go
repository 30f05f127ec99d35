// Package cron finds the times, or slots, of a cron schedule in a time zone.
//
//	zone, err := cron.Zone("Europe/Berlin")
//	schedule, err := cron.Parse("30 2 * * mon-fri", zone, created)
//	slot := schedule.Next(time.Now())
//
// Where the clocks change, a time that is skipped comes at the end of the gap, and
// one that is repeated comes only the first time. A schedule for every hour of the
// day needs neither rule, and keeps its pace through both changes.
package cron

import (
	"time"

	robfig "github.com/robfig/cron/v3"
)

// Schedule is a series of slots, each on a whole second and in a minute of its own.
type Schedule struct {
	zone *time.Location
	// fields match readings of a wall clock. They are given them as UTC, since in a zone
	// whose clocks change robfig drops some slots and doubles others.
	fields *robfig.SpecSchedule
	// Without fields, the slots are interval apart, counting from origin.
	interval time.Duration
	origin   time.Time
}

// Next returns the first slot later than after, in the schedule's zone. It returns
// the zero time if there is none within five years.
func (s *Schedule) Next(after time.Time) time.Time {
	after = after.Truncate(time.Second).In(s.zone)
	if s.fields != nil {
		return s.nextMatch(after)
	}
	origin, step := s.origin.Unix(), int64(s.interval/time.Second)
	passed := max(after.Unix()-origin, 0) / step
	return time.Unix(origin+(passed+1)*step, 0).In(s.zone)
}

// Latest returns the last slot that is later than after and no later than until, or
// the zero time. It bisects, so its cost hardly grows with the number of slots between.
func (s *Schedule) Latest(after, until time.Time) time.Time {
	slotFollows := func(second int64) bool {
		next := s.Next(time.Unix(second, 0))
		return !next.IsZero() && !next.After(until)
	}
	low, high := after.Unix(), until.Unix()
	if !slotFollows(low) {
		return time.Time{}
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; slotFollows(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return s.Next(time.Unix(low, 0))
}

// nextMatch walks the zone's periods of constant offset until one holds a match.
func (s *Schedule) nextMatch(at time.Time) time.Time {
	const allHours = 1<<24 - 1
	everyHour := s.fields.Hour&allHours == allHours

	passed := reading(at)
	if start, _ := at.ZoneBounds(); !everyHour && !start.IsZero() {
		// If the clocks just went back, what they showed before that has had its turn.
		if shown := reading(start.Add(-time.Second)); shown.After(passed) {
			passed = shown
		}
	}
	for {
		match := s.fields.Next(passed)
		if match.IsZero() {
			return time.Time{}
		}
		// The wait is negative for a match that the clocks jumped over.
		slot := at.Add(max(match.Sub(reading(at)), 0))
		end := periodEnd(at)
		if end.IsZero() || slot.Before(end) {
			return slot
		}
		at = end
		if everyHour {
			passed = reading(at).Add(-time.Second)
		}
	}
}

// reading returns what a wall clock in t's zone shows at t, as a time in UTC.
func reading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// periodEnd returns a later time up to which t's offset holds, or zero if it always will.
func periodEnd(t time.Time) time.Time {
	_, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// Where a zone follows a yearly rule, ZoneBounds ends a leap year a day early.
		return end.Add(24 * time.Hour)
	}
	return end
}
