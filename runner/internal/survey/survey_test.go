//go:build linux

package survey

import (
	"testing"
	"time"
)

func TestSamplingSlowsDownAsItCostsMore(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct{ elapsed, cost, want time.Duration }{
		{time.Second, ms / 2, 100 * ms},
		{time.Second, 3 * ms, 300 * ms},
		{time.Second, 10 * ms, 500 * ms},
		{time.Second, 100 * ms, 2000 * ms},
		{90 * time.Second, 0, 200 * ms},
		{4 * time.Hour, 0, 500 * ms},
	} {
		if got := nextPause(100*ms, test.elapsed, test.cost); got != test.want {
			t.Errorf("after %s, a sample of %s is followed by a pause of %s, want %s", test.elapsed, test.cost, got, test.want)
		}
	}
}
