package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/analysis"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

// remembers gives the scene a quiet history with the pod shop/cart, as edit changes it.
func (s *scene) remembers(edit func(file *history.File, cart *history.Pod, runtime *history.Daemon)) *scene {
	file := fake.QuietHistory()
	file.Pods = append(file.Pods, history.Pod{UID: "cart", Namespace: "shop", Name: "cart"})
	edit(file, &file.Pods[1], &file.Daemons[1])
	s.files[artifact.History.Pattern] = fake.History(file)
	return s
}

func cartFloods() *scene {
	s := healthyScene()
	s.pod("cart", func(cgroup *census.Pod, _ *census.Workload) { cgroup.LogBytes = map[string]int64{"app": 140 << 20} })
	return s
}

func fromHistory(c Cause) (facts []string) {
	for _, e := range c.Evidence {
		if strings.HasSuffix(e.File, artifact.History.Pattern) {
			facts = append(facts, e.Says)
		}
	}
	return facts
}

func TestACauseSaysWhatBeganFirstOnlyWhereTheHistoryIsClear(t *testing.T) {
	const flood, busy = "the log of shop/cart rose from 0 B/s to 14 MiB/s about 55 s before the collection", "the CPU of containerd rose from 0.03 cores to 0.60 cores"
	floods, works := fake.Steps(0, -60, 14<<20), func(from float64) history.Series { return fake.Steps(0.03, from, 0.6) }
	for _, test := range []struct {
		name     string
		log, cpu history.Series
		want     []string
	}{
		{"the culprit first", floods, works(-45), []string{"it began first: " + flood, "about 15 s later " + busy}},
		{"in one reading", floods, works(-60), []string{flood, "at about the same time " + busy}},
		{"the daemon may have begun with it", floods, fake.Steps(0.03, -60, 0.1, -50, 0.6), []string{flood, "at about the same time " + busy}},
		{"the daemon first", floods, works(-120), []string{flood, "about 60 s earlier " + busy + ", so the trouble may have another cause too"}},
		{"the daemon long before", floods, works(-250), []string{flood}},
		{"the daemon in two steps, around it", floods, fake.Steps(0.03, -110, 0.5, -30, 3), []string{flood, "about 30 s later the CPU of containerd rose from 0.50 cores to 3.00 cores"}},
		{"the daemon only for a while", floods, fake.Steps(0.03, -100, 0.6, -80, 0.03), []string{flood}},
		{"it has always flooded", fake.Steps(14 << 20), works(-45), nil},
		{"an earlier flood that ended", fake.Steps(0, -200, 14<<20, -100, 0), works(-190), nil},
		{"its log is unknown", nil, works(-45), nil},
	} {
		report := diagnoseScenes(t, cartFloods().remembers(func(_ *history.File, cart *history.Pod, runtime *history.Daemon) {
			cart.LogBytesPerSecond, runtime.Cores = test.log, test.cpu
			cart.MemoryBytes = fake.Steps(0, -100, 1<<30) // This has nothing to do with a flood.
		}))
		expectCauses(t, report, "LogFlood Pod shop/cart")
		if diff := cmp.Diff(test.want, fromHistory(report.Causes[0])); diff != "" {
			t.Error(test.name, diff)
		}
	}
}

func TestAHistoryAloneNamesNobodyAndLendsNothingToAnotherPod(t *testing.T) {
	rises := func(_ *history.File, cart *history.Pod, runtime *history.Daemon) {
		cart.UID, cart.LogBytesPerSecond, runtime.Cores = "the one that it replaced", fake.Steps(0, -60, 14<<20), fake.Steps(0.03, -45, 0.6)
	}
	if report := diagnoseScenes(t, healthyScene().remembers(rises)); report.Verdict != Healthy || len(report.Timelines[0].Moments) != 2 {
		t.Errorf("the verdict is %s, with the moments %+v", report.Verdict, report.Timelines[0].Moments)
	}
	if facts := fromHistory(diagnoseScenes(t, cartFloods().remembers(rises)).Causes[0]); facts != nil {
		t.Errorf("got %q", facts)
	}
}

func TestAWorkloadsArrivalCountsIfTroubleFollowedIt(t *testing.T) {
	blames := Rule{Name: "Chatty", Family: Work, Check: OnNode(func(e *analysis.Examination) Result {
		return caused(blamePod(e.Census.Pod("cart"), "").cause("asks too much.", "Stop it."))
	})}
	for _, test := range []struct {
		name   string
		cpu    history.Series
		copies int
		want   []string
	}{
		{"it did", fake.Steps(0.03, -80, 0.6), 0, []string{
			"it began first: the pod shop/cart appeared about 90 s before the collection", "about 15 s later the CPU of containerd rose from 0.03 cores to 0.60 cores"}},
		{"none did", fake.Steps(0.6), 0, nil},
		{"the trouble was there", fake.Steps(0.03, -120, 0.6), 0, nil},
		{"the workload has older pods", fake.Steps(0.03, -80, 0.6), 1, nil},
	} {
		s := cartFloods().remembers(func(_ *history.File, cart *history.Pod, runtime *history.Daemon) {
			cart.Appeared, runtime.Cores = new(-90.0), test.cpu
		})
		s.copies("cart", test.copies, nil)
		run, err := bundle.Open(fake.Fleet(s.encode(t)).Write(t))
		must(t, err)
		if diff := cmp.Diff(test.want, fromHistory(CausesOn(run.Nodes[0], []Rule{blames})[0])); diff != "" {
			t.Error(test.name, diff)
		}
	}
}

func TestATimelineOrdersWhatTwoClocksNoted(t *testing.T) {
	// The node's clock was right until it was set an hour ahead, 100 s before the collection.
	byCluster := func(seconds time.Duration) time.Time { return fake.Noon.Add(seconds*time.Second - time.Hour) }
	byNode := func(seconds time.Duration) metav1.Time { return metav1.NewTime(fake.Noon.Add(seconds * time.Second)) }
	s := healthyScene().remembers(func(file *history.File, cart *history.Pod, runtime *history.Daemon) {
		file.ClockJumps, file.Node.OOMKills = []history.ClockJump{{At: -100, Seconds: 3600}}, fake.Steps(0, -155, 1, -150, 0)
		cart.Appeared, cart.MemoryBytes = new(-185.0), fake.Steps(0, -185, 8<<30, -150, 0)
		runtime.Starts, runtime.Threads, runtime.RSSBytes = []float64{-92}, fake.Steps(20, -150, 0, -95, 20), fake.Steps(90<<20, -150, 0, -95, 90<<20)
		file.Pods[0].Cores = fake.Steps(0, -60, 1)
	})
	s.workloads.Clock, s.workloads.Pods[0].Ours = &census.Clock{AheadSeconds: 3600}, true
	s.cluster.Conditions = []v1alpha2.NodeCondition{
		{Type: "Ready", Status: "Unknown", Since: metav1.NewTime(byCluster(-12))}, {Type: "DiskPressure", Status: "False", Since: byNode(-9000)},
	}
	s.cluster.Events = []v1alpha2.NodeEvent{
		{Reason: "SystemOOM", Message: "forged", Last: metav1.NewTime(byCluster(-149))}, {Namespace: "shop", Pod: "web-1", Reason: "Unhealthy", Count: 3, Last: byNode(-20)},
	}
	run := fake.Fleet(s.encode(t))
	run.Trigger = artifact.Trigger{Name: "night", Node: "n9", Reason: "Ready is Unknown", Time: byCluster(-2)}

	var got []string
	for _, m := range analyze(t, run.Write(t)).Timelines[0].Moments {
		got = append(got, fmt.Sprint(m.Seconds, " ", m.Says))
	}
	if diff := cmp.Diff([]string{
		"-185 the pod shop/cart appeared", "-180 the memory of shop/cart rose from 0 B to 8 GiB", "-150 the memory of shop/cart fell back",
		"-150 the kernel killed for want of memory", "-149 an Event SystemOOM of the Node", "-145 containerd was found not running",
		"-100 the node's clock was set by +3600 s", "-92 containerd started", "-20 an Event Unhealthy of shop/web-1, the last of 3",
		"-12 the Node's condition Ready became Unknown", "-2 the Trigger night fired for n9: Ready is Unknown",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReportKeepsTheTimelinesThatMatterAndNamesADamagedOne(t *testing.T) {
	quiet := func(*history.File, *history.Pod, *history.Daemon) {}
	nodes := slices.Repeat([]fake.Files{healthyScene().remembers(quiet).encode(t)}, 7)
	damaged := healthyScene()
	damaged.files[artifact.History.Pattern] = []byte(`{"formatVersion": 1, "times": [0]}`)
	run := fake.Fleet(append(nodes, cartFloods().remembers(quiet).encode(t), damaged.encode(t))...)
	run.Trigger = artifact.Trigger{Name: "night", Node: "n7", Time: fake.Noon}

	report := analyze(t, run.Write(t))
	var kept []string
	for _, timeline := range report.Timelines {
		kept = append(kept, timeline.Node)
	}
	if want := []string{"n7", "n8", "n1", "n2", "n3", "n4"}; !slices.Equal(kept, want) || report.MoreTimelines != 2 {
		t.Errorf("it has %q and %d more, want %q and 2", kept, report.MoreTimelines, want)
	}
	if !slices.ContainsFunc(report.Missing, func(g bundle.Gap) bool {
		return g.File == "nodes/n9/host/history.json" && g.Reason == bundle.FileUnreadable
	}) {
		t.Errorf("the gaps are %+v", report.Missing)
	}
}
