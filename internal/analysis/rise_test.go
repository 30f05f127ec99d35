package analysis

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestOnlyAClearAndLastingStepIsARise(t *testing.T) {
	unknown, times := math.NaN(), fake.QuietHistory().Times
	over := func(value func(seconds float64) float64) (series history.Series) {
		for _, end := range times[1:] {
			series = append(series, value(end))
		}
		return series
	}
	const rate, level = false, true
	for _, test := range []struct {
		name    string
		values  history.Series
		isLevel bool
		want    string
	}{
		{"a step", fake.Steps(0.5, -60, 4), rate, "from 0.5 to 4, between -60 and -55"},
		{"one that began within a reading", fake.Steps(0, -65, 0.8, -60, 4), rate, "from 0 to 4, between -65 and -55"},
		{"one that ended", fake.Steps(0, -200, 4, -140, 0), rate, "from 0 to 4, between -200 and -195, until -140"},
		{"one with a dip", fake.Steps(0, -60, 4, -30, 0, -25, 4), rate, "from 0 to 4, between -60 and -55"},
		{"one that paused", fake.Steps(0, -120, 4, -90, 0, -40, 4), rate, "from 0 to 4, between -120 and -115"},
		{"one that ends within the collection", fake.Steps(0, -60, 4, 0, 0), rate, "from 0 to 4, between -60 and -55"},
		{"one in the last reading before the collection", fake.Steps(0, -5, 4), rate, "from 0 to 4, between -5 and 0"},
		{"the later of two", fake.Steps(0, -250, 2, -60, 9), rate, "from 2 to 9, between -60 and -55"},
		{"one after an old spike", fake.Steps(0, -100, 9, -95, 0, -60, 4), rate, "from 0 to 4, between -60 and -55"},
		{"a level that climbs fast", over(func(s float64) float64 { return 10 + max(0, s+60) }), level, "from 10 to 80, between -60 and -55"},

		{"nothing", fake.Steps(3), rate, ""},
		{"too little", fake.Steps(0, -60, 0.9), rate, ""},
		{"a rate that does not double", fake.Steps(10, -60, 19), rate, ""},
		{"a level that grows by a fifth", fake.Steps(10, -60, 12), level, ""},
		{"a spike", fake.Steps(0, -60, 9, -55, 0), rate, ""},
		{"the collection's own work", fake.Steps(0, 0, 4), rate, ""},
		{"too little known before it", fake.Steps(0, -280, 4), rate, ""},
		{"the end of a gap", fake.Steps(0, -100, unknown, -60, 4), rate, ""},
		{"a slow climb", over(func(s float64) float64 { return 10 + (s+300)/10 }), level, ""},
		{"a job that runs every minute", over(func(s float64) float64 { return 4 * math.Floor(math.Mod(s+335, 60)/40) }), rate, ""},
	} {
		got := ""
		if r := lastRise(times, test.values, 1, test.isLevel); r != nil {
			if got = fmt.Sprintf("from %g to %g, between %g and %g", r.From, r.To, r.Earliest, r.Latest); r.Ended != nil {
				got += fmt.Sprint(", until ", *r.Ended)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

// The noise here is as large as the figure, and far above the least rise.
func TestNoiseSeldomPassesForARise(t *testing.T) {
	random, times, rises := rand.New(rand.NewPCG(1, 2)), fake.QuietHistory().Times, 0
	const tries = 1000
	for range tries {
		values := fake.Steps(0)
		for i := range values {
			values[i] = 20 * random.Float64()
		}
		if lastRise(times, values, 1, false) != nil {
			rises++
		}
	}
	if rises > tries/100 {
		t.Errorf("%d of %d series of noise have a rise", rises, tries)
	}
}
