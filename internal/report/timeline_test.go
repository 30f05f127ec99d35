package report

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
	"github.com/nodeobs/node-observability-operator/internal/diagnosis"
)

// triggered is a run in which a pod of n1 began to flood its log a minute before. n2 is a quiet peer.
func triggered(t *testing.T, pod, reason string) *diagnosis.Report {
	sick := fake.QuietHistory()
	sick.Daemons[1].Cores, sick.Node.Cores = fake.Steps(0.03, -45, 0.6), fake.Steps(1, -200, math.NaN(), -180, 1, -60, 1.3, -45, 1.9)
	sick.Pods = append(sick.Pods, history.Pod{UID: "1", Namespace: "shop", Name: pod, LogBytesPerSecond: fake.Steps(0, -60, 14<<20), Cores: fake.Steps(0.1, -60, 0.3)})
	run := fake.Fleet(idle(30), idle(30))
	run.Nodes["n1"][artifact.History.Pattern], run.Nodes["n2"][artifact.History.Pattern] = fake.History(sick), fake.History(fake.QuietHistory())
	run.Trigger = artifact.Trigger{Name: "busy", Node: "n1", Reason: reason, Time: fake.Noon.Add(-2 * time.Second)}
	r := analyze(t, run.Write(t))
	r.Verdict, r.Causes = diagnosis.CauseFound, []diagnosis.Cause{flood("n1")}
	r.Causes[0].Evidence = []diagnosis.Evidence{{Says: "it began first", File: r.Timelines[0].File}}
	return r
}

func TestTheTextListsTheMomentsOfEventfulNodes(t *testing.T) {
	r := triggered(t, "cart", "containerd uses 0.6 cores")
	text := render(t, Text, r)
	const want = `
THE MINUTES BEFORE, ON n1: from -5:00; the collection began at 0:00, which was 12:00:00 UTC
   -0:55  the log of shop/cart rose from 0 B/s to 14 MiB/s
   -0:40  the CPU of containerd rose from 0.03 cores to 0.60 cores
   -0:02  the Trigger busy fired: containerd uses 0.6 cores
`
	if !strings.Contains(text, want) || strings.Contains(text, "BEFORE, ON n2") {
		t.Errorf("got:\n%s\nwant no timeline of n2, and:%s", text, want)
	}
	expectInOrder(t, render(t, JSON, r), `"timelines"`, `"file": "nodes/n1/host/history.json"`, `"seconds": -55`, `"kind": "Rise"`, `"kind": "Trigger"`, `"node": "n2"`)
}

func TestATimelinesTextStaysText(t *testing.T) {
	expectInert(t, triggered(t, hostile+"\nFORGED", hostile+"\nFORGED"))
}

func TestALineIsDrawnStepByStepWithGaps(t *testing.T) {
	d := drawing{Timeline: &analysis.Timeline{FromSeconds: -80, ToSeconds: 20, History: &history.File{Times: []float64{-80, -70, -60, -50, -40, 10}}}}
	if got, want := d.path(history.Series{1, 1, 4, math.NaN(), 0}, 4), "M0 75H200V0H300M400 100H900"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFromACauseToItsTimeline(t *testing.T) {
	b := startBrowser(t)
	b.open(render(t, HTML, triggered(t, "cart", "containerd uses 0.6 cores")))
	for _, scheme := range []string{"light", "dark"} {
		b.setScheme(scheme)
		b.screenshot("timeline " + scheme)
		if contrast := evaluate[float64](b, lowestContrast); contrast < 4.5 {
			t.Errorf("in %s it has text with a contrast of %.1f", scheme, contrast)
		}
	}
	evaluate[bool](b, "document.querySelector('#timeline-0').open = false")
	b.click(element("#causes a", "Show the timeline"))
	lanes := evaluate[[]string](b, "[...document.querySelectorAll(':target[open] .lanes b')].map((e) => e.textContent)")
	if want := []string{"Daemons' CPU", "Daemons' memory", "CPU", "Memory", "Pressure", "Pods' CPU", "Pods' memory", "Pods' logs"}; !slices.Equal(lanes, want) {
		t.Errorf("the link leads to the lanes %q, want %q", lanes, want)
	}
	// The Trigger's line and its number are at its time on the lanes' own axis.
	seconds := evaluate[[]float64](b, `[':target .rules .fired', ':target .marks .fired'].map((selector) => {
		const axis = document.querySelector(':target svg').getBoundingClientRect(), own = document.querySelector(selector).getBoundingClientRect();
		return -300 + 310 * (own.x + own.width / 2 - axis.x) / axis.width;
	})`)
	if math.Abs(seconds[0]+2) > 1 || math.Abs(seconds[1]+2) > 1 {
		t.Errorf("the Trigger is drawn at %.1f s, want -2", seconds)
	}
	if evaluate[bool](b, "document.documentElement.scrollWidth > innerWidth") || len(b.complaints) > 0 {
		t.Errorf("the page is wider than the window, or its console has %q", b.complaints)
	}
}

func TestEventsGiveWayToTheBeginningOfATimeline(t *testing.T) {
	fired, event := analysis.Moment{Kind: analysis.TriggerFired}, func(seconds float64) analysis.Moment {
		return analysis.Moment{Kind: analysis.EventSeen, Seconds: seconds}
	}
	got, want := mainMoments([]analysis.Moment{fired, event(1), event(2), event(3)}, 2), []analysis.Moment{fired, event(3)}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
