package recorder

import (
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestAMeterGivesTheMeanOfOneProcessOverThreeSeconds(t *testing.T) {
	var reading DaemonReading
	var now time.Time
	m := NewMeter(nil)
	m.read, m.now = func(v1alpha2.Target) DaemonReading { return reading }, func() time.Time { return now }
	for i, step := range []struct {
		second, pid, cpuSeconds int
		want                    float64
	}{
		{0, 1, 500, 0}, {1, 1, 503, 3}, {2, 1, 503, 1.5}, {3, 1, 503, 1}, {4, 1, 503, 0},
		{24, 1, 543, 2},                  // The agent was starved.
		{25, 2, 900, 0}, {26, 2, 901, 1}, // Another process is the daemon.
		{27, 0, 0, 0}, {28, 3, 1, 0}, {29, 3, 2, 1},
		{3600, 3, 9000, 0}, {3601, 3, 9000, 0}, // Nobody has asked for an hour.
	} {
		now, reading = time.Unix(int64(step.second), 0), DaemonReading{State: Down}
		if step.pid != 0 {
			reading = DaemonReading{State: Running, PID: step.pid, Age: time.Duration(step.second) * time.Second, CPU: time.Duration(step.cpuSeconds) * time.Second, ResidentBytes: 7}
		}
		if cores, resident := m.Read(v1alpha2.TargetKubelet); cores != step.want || resident != reading.ResidentBytes {
			t.Errorf("reading %d gives %g cores and %d bytes, want %g and %d", i, cores, resident, step.want, reading.ResidentBytes)
		}
	}
}
