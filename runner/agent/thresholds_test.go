package agent

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/flowcontrol"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func TestWhenAnAgentReports(t *testing.T) {
	busy := protocol.Threshold{Target: v1alpha2.TargetKubelet, MilliCores: 1000, ForMillis: 20_000}
	large := protocol.Threshold{Target: v1alpha2.TargetRuntime, Bytes: 2 << 30}
	// between is a use of 2 cores, or 2 GiB, from one second until another.
	between := func(from, until int) func(int) bool {
		return func(second int) bool { return from <= second && second < until }
	}
	never := between(0, 0)
	for name, test := range map[string]struct {
		kubelet, runtime, apiDown func(second int) bool
		// want has the second of each report that arrives, and for how long each threshold in it has been met.
		want []string
	}{
		"all is well":               {never, never, never, nil},
		"a burst that is too short": {between(10, 30), never, never, nil},
		"bursts with a break":       {func(s int) bool { return s%20 != 0 }, never, never, nil},
		"a fault of a minute":       {between(10, 70), never, never, []string{"30 [0]", "70 []"}},
		"a fault that lasts":        {between(0, 9999), never, never, []string{"20 [0]", "320 [300]", "620 [600]"}},
		"two at once":               {between(0, 60), between(40, 50), never, []string{"20 [0]", "40 [20 0]", "50 [30]", "60 []"}},
		"a short outage":            {between(0, 60), never, between(0, 22), []string{"22 [2]", "60 []"}},
		// A report that seemed to fail may have arrived, so it is taken back.
		"a fault within an outage": {never, between(10, 12), between(0, 13), []string{"13 []"}},
	} {
		if got := reportsOver(700, []protocol.Threshold{busy, large, {Target: "Later", Bytes: 1}}, test.kubelet, test.runtime, test.apiDown); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}

	flapping := reportsOver(3600, []protocol.Threshold{large}, never, func(s int) bool { return s%2 == 0 }, never)
	if most := reportBurst + int(time.Hour/reportInterval); len(flapping) > most || len(flapping) < most/2 {
		t.Errorf("a use that flaps for an hour makes %d reports, want up to %d", len(flapping), most)
	}
}

func TestAReportIsTakenBackWhenItsThresholdGoes(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	w := thresholdWatch{limiter: flowcontrol.NewFakeAlwaysRateLimiter(), meter: func(v1alpha2.Target) (float64, int64) { return 2, 2 << 30 }}
	_, due := w.check(nil, now)
	g.Expect(due).To(BeFalse())

	report, _ := w.check([]protocol.Threshold{{Target: v1alpha2.TargetRuntime, Bytes: 1}}, now)
	w.sent(report, now, nil)
	g.Expect(w.settled()).To(BeFalse())

	report, due = w.check(nil, now)
	g.Expect(due).To(BeTrue())
	g.Expect(report.Met).To(BeEmpty())
	w.sent(report, now, nil)
	g.Expect(w.settled()).To(BeTrue())
}

func reportsOver(seconds int, thresholds []protocol.Threshold, kubelet, runtime, apiDown func(int) bool) (reports []string) {
	clock, second := clocktesting.NewFakePassiveClock(time.Unix(1e9, 0)), 0
	w := thresholdWatch{limiter: flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(float32(1/reportInterval.Seconds()), reportBurst, clock)}
	w.meter = func(target v1alpha2.Target) (float64, int64) {
		if target == v1alpha2.TargetKubelet && !kubelet(second) || target == v1alpha2.TargetRuntime && !runtime(second) {
			return 0.9, 1 << 30
		}
		return 2, 2 << 30
	}
	for ; second < seconds; second++ {
		clock.SetTime(clock.Now().Add(time.Second))
		report, due := w.check(thresholds, clock.Now())
		switch {
		case due && apiDown(second):
			w.sent(report, clock.Now(), errors.New("away"))
		case due:
			w.sent(report, clock.Now(), nil)
			var lasted []uint32
			for _, met := range report.Met {
				lasted = append(lasted, met.Seconds)
			}
			reports = append(reports, fmt.Sprint(second, " ", lasted))
		}
	}
	return reports
}
