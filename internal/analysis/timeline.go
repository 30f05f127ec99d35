package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
)

// Timeline is the minutes before a node's collection. Its times are in seconds from Began, and negative before it.
type Timeline struct {
	Node string `json:"node"`
	// File has the figures, and is relative to the run's folder.
	File string `json:"file"`
	// Began is when the collection began, by the node's clock.
	Began       time.Time `json:"began"`
	FromSeconds float64   `json:"fromSeconds"`
	ToSeconds   float64   `json:"toSeconds"`
	// Moments are in order of time.
	Moments []Moment `json:"moments"`

	// History is the file itself, and Tracks its figures.
	History *history.File `json:"-"`
	Tracks  []*Track      `json:"-"`
	// clockAhead is how far the node's clock was ahead of the API server's, where a census has measured that.
	clockAhead time.Duration
}

// Moment is something that happened on a [Timeline].
type Moment struct {
	Seconds float64    `json:"seconds"`
	Kind    MomentKind `json:"kind"`
	Says    string     `json:"says"`
	// Track is set for a rise.
	Track *Track `json:"-"`
}

// MomentKind says where a [Moment] is from.
type MomentKind string

// The kinds of moment.
const (
	Rose             MomentKind = "Rise"
	Fell             MomentKind = "Fall"
	DaemonDown       MomentKind = "DaemonDown"
	DaemonStarted    MomentKind = "DaemonStarted"
	PodAppeared      MomentKind = "PodAppeared"
	OOMKilled        MomentKind = "OOMKill"
	ClockSet         MomentKind = "ClockSet"
	ConditionChanged MomentKind = "Condition"
	EventSeen        MomentKind = "Event"
	TriggerFired     MomentKind = "Trigger"
)

// maxRepeats is how many moments a timeline has of something that can happen at every step, such as a daemon's start.
const maxRepeats = 5

// newTimeline returns nil for a node without a history.
func newTimeline(node *Node, file *history.File, c *Census) *Timeline {
	if file == nil {
		return nil
	}
	t := &Timeline{
		Node: node.Name, File: node.Folder.Path(artifact.History.Pattern), Began: file.Began,
		FromSeconds: file.Times[0], ToSeconds: max(file.Times[file.Steps()], 0), Moments: []Moment{}, History: file, Tracks: tracksOf(file),
	}
	if c.Workloads != nil && c.Workloads.Clock != nil {
		t.clockAhead = time.Duration(c.Workloads.Clock.AheadSeconds) * time.Second
	}
	t.addRises(c)
	for _, d := range file.Daemons {
		t.addLives(d)
	}
	t.addRepeated(OOMKilled, t.stepsWhere(file.Node.OOMKills, func(_, kills float64) bool { return kills > 0 }), "the kernel killed for want of memory")
	for _, jump := range file.ClockJumps[max(len(file.ClockJumps)-maxRepeats, 0):] {
		t.add(jump.At, ClockSet, "the node's clock was set by %+.0f s", jump.Seconds)
	}
	if c.Cluster != nil {
		t.addClusterFacts(&c.Cluster.ClusterFacts)
	}
	t.sort()
	return t
}

func (t *Timeline) add(seconds float64, kind MomentKind, format string, args ...any) {
	t.Moments = append(t.Moments, Moment{Seconds: math.Round(seconds*1000) / 1000, Kind: kind, Says: fmt.Sprintf(format, args...)})
}

func (t *Timeline) sort() {
	slices.SortStableFunc(t.Moments, func(a, b Moment) int { return cmp.Compare(a.Seconds, b.Seconds) })
}

// addRises leaves out our own pods. A pod's arrival is a moment only if something of it rose.
func (t *Timeline) addRises(c *Census) {
	var last *history.Pod
	for _, track := range t.Tracks {
		if track.Rise == nil || track.Pod != nil && c.Pod(track.Pod.UID) != nil && c.Pod(track.Pod.UID).Ours {
			continue
		}
		if p := track.Pod; p != nil && p != last && p.Appeared != nil {
			t.add(*p.Appeared, PodAppeared, "the pod %s appeared", nameInHistory(p))
		}
		last = track.Pod
		t.add(track.Rise.Latest, Rose, "%s", track.DescribeRise())
		t.Moments[len(t.Moments)-1].Track = track
		if ended := track.Rise.Ended; ended != nil {
			t.add(*ended, Fell, "the %s of %s fell back", track.Quantity, track.Whose())
		}
	}
}

func (t *Timeline) addLives(d history.Daemon) {
	t.addRepeated(DaemonDown, t.stepsWhere(d.Threads, func(was, is float64) bool { return is == 0 && was != 0 }), string(d.Name)+" was found not running")
	t.addRepeated(DaemonStarted, d.Starts, string(d.Name)+" started")
}

// stepsWhere returns the end of each step whose value, beside the one before it, passes a test.
func (t *Timeline) stepsWhere(values history.Series, passes func(was, is float64) bool) (ends []float64) {
	was := math.NaN()
	for i, is := range values {
		if passes(was, is) {
			ends = append(ends, t.History.Times[i+1])
		}
		was = is
	}
	return ends
}

// addRepeated adds the first few times, since a timeline tells what began first, and then the last.
func (t *Timeline) addRepeated(kind MomentKind, times []float64, says string) {
	for i, at := range times {
		switch {
		case i < maxRepeats-1 || i == len(times)-1 && len(times) == maxRepeats:
			t.add(at, kind, "%s", says)
		case i == len(times)-1:
			t.add(at, kind, "%s, the last of %d times", says, len(times))
		}
	}
}

// addClusterFacts quotes no Event's message, as a tenant can forge that.
func (t *Timeline) addClusterFacts(facts *v1alpha2.ClusterFacts) {
	// A manager sends fewer than this.
	const most = 32
	for _, c := range facts.Conditions[:min(len(facts.Conditions), most)] {
		// The kubelet notes the time of a change, unless it has fallen silent and the control plane does.
		at, ok := t.History.SecondsAt(c.Since.Time, t.ToSeconds)
		if c.Status == "Unknown" {
			at, ok = t.byClusterClock(c.Since.Time)
		}
		if ok {
			t.add(at, ConditionChanged, "the Node's condition %s became %s", c.Type, c.Status)
		}
	}
	for _, e := range facts.Events[:min(len(facts.Events), most)] {
		of, repeats := "the Node", ""
		if e.Pod != "" {
			of = e.Namespace + "/" + e.Pod
		}
		if e.Count > 1 {
			repeats = fmt.Sprintf(", the last of %d", e.Count)
		}
		if at, ok := t.History.SecondsAt(e.Last.Time, t.ToSeconds); ok {
			t.add(at, EventSeen, "an Event %s of %s%s", e.Reason, of, repeats)
		}
	}
}

// byClusterClock places a time that the control plane noted before the collection. It reports false for one that
// is not on the timeline, or that the clocks' difference would put into the collection.
func (t *Timeline) byClusterClock(noted time.Time) (seconds float64, ok bool) {
	// The clocks are compared to the second, and clockAhead is the least by which they differ.
	const slack = 2
	seconds = noted.Add(t.clockAhead).Sub(t.Began).Seconds()
	return min(seconds, 0), t.FromSeconds <= seconds && seconds <= slack
}

// AddTrigger adds the moment at which a run's Trigger fired, if it has one and that is on the timeline.
func (t *Timeline) AddTrigger(trigger artifact.Trigger) {
	at, ok := t.byClusterClock(trigger.Time)
	if trigger.Name == "" || !ok {
		return
	}
	says := "the Trigger " + trigger.Name + " fired"
	if trigger.Node != "" && trigger.Node != t.Node {
		says += " for " + trigger.Node
	}
	if trigger.Reason != "" {
		says += ": " + trigger.Reason
	}
	t.add(at, TriggerFired, "%s", says)
	t.sort()
}
