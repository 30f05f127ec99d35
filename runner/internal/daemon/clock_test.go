package daemon

import (
	"testing"
	"time"
)

func TestAClockIsAheadOnlyByWhatTheReadingsProve(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	reading := func(date, asked, answered int) ClockReading { return ClockReading{at(date), at(asked), at(answered)} }
	cluster := reading(1000, 0, 0)
	for name, test := range map[string]struct {
		node ClockReading
		want time.Duration
	}{
		"in the next second":      {reading(1001, 0, 0), 0},
		"read later":              {reading(1030, 30, 30), 0},
		"slow to answer":          {reading(1020, 0, 20), 0},
		"ahead":                   {reading(1100, 0, 0), 99 * time.Second},
		"ahead, and slow":         {reading(1100, 0, 20), 79 * time.Second},
		"behind, and read before": {reading(890, -10, -10), -99 * time.Second},
	} {
		if got := test.node.AheadOf(cluster); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
