package diagnosis

import (
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

func TestGrowth(t *testing.T) {
	heap := func(value float64) (string, []byte) {
		return "kubelet-heap.pprof", fake.Heap(fake.Values{fake.PLEG: 400, fake.Stats: value})
	}
	goroutines := func(value float64) (string, []byte) {
		return "kubelet-goroutine.pprof", fake.Goroutines(fake.Values{fake.PLEG: 400, fake.Probes: value})
	}
	cpu := func(value float64) (string, []byte) {
		return "kubelet-cpu.pprof", fake.CPU(30, fake.Values{fake.PLEG: value})
	}
	for _, test := range []struct {
		name    string
		profile func(float64) (string, []byte)
		// values are n1's on each day. At a 0, its kubelet has restarted. n2 stays at the first.
		values              []float64
		want, message, note string
	}{
		{
			name: "a leak", profile: heap, values: []float64{10, 22, 20, 41, 50, 63, 70}, want: "Growing n1 container stats",
			message: "The kubelet heap profile on n1 keeps growing in stats.(*handler).handleSummary (container stats): from 10 MiB to 70 MiB over 7 runs in 6 days.",
		},
		{name: "a leak and a restart", profile: heap, values: []float64{10, 30, 50, 70, 0, 20}, want: "Growing n1 container stats", message: "over 4 runs"},
		{name: "a leak that a restart ended", profile: heap, values: []float64{10, 30, 50, 70, 0, 1, 2, 1}},
		{name: "goroutines", profile: goroutines, values: []float64{5, 40, 80, 130}, want: "Growing n1 probes", message: "http.DoHTTPProbe"},
		{name: "CPU", profile: cpu, values: []float64{0.05, 0.1, 0.2, 0.3}, want: "Growing n1 PLEG", message: "to 0.300 cores"},
		{name: "noise", profile: heap, values: []float64{40, 55, 35, 60, 42, 58, 45}},
		{name: "one step", profile: heap, values: []float64{11, 10, 12, 10, 81, 80, 82, 80}},
		{name: "a spike at the end", profile: heap, values: []float64{10, 11, 12, 13, 14, 200}},
		{name: "too few runs", profile: heap, values: []float64{10, 100, 200}, note: "too few runs"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var runs []*bundle.Run
			started := fake.Noon
			for day, value := range test.values {
				now := fake.Noon.AddDate(0, 0, day)
				if value == 0 {
					started = now.Add(-time.Hour)
				}
				name, changing := test.profile(value)
				_, steady := test.profile(test.values[0])
				facts := artifact.HostFacts{Time: now, Daemons: map[artifact.Daemon]artifact.Process{artifact.Kubelet: {Started: started}}}
				run := fake.Fleet(fake.Files{name: changing, "host/before.json": fake.JSON(facts)}, fake.Files{name: steady})
				run.Created = now
				runs = append([]*bundle.Run{open(t, run.Write(t))}, runs...)
			}
			trend, err := DiagnoseTrend(t.Context(), "nightly", runs, Rules)
			must(t, err)
			expectText(t, strings.Join(trend.Notes, "\n"), test.note)
			if points := trend.Series[0].Points; len(points) != len(test.values) || !points[0].Time.Equal(fake.Noon) || points[0].Nodes != 2 {
				t.Errorf("the points are %+v", points)
			}
			if test.want == "" {
				expectFindings(t, trend.Findings)
				return
			}
			expectFindings(t, trend.Findings, test.want)
			expectText(t, trend.Findings[0].Message, test.message)
			if len(trend.Findings[0].Stack) != 3 {
				t.Errorf("the stack is %q", trend.Findings[0].Stack)
			}
		})
	}
}
