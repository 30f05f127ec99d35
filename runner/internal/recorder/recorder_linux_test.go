package recorder

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"golang.org/x/sys/unix"

	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// node is made of plain files, and has a clock that the test moves.
type node struct {
	*WithT
	host     host.Host
	cgroups  nodetest.Cgroups
	clock    moment
	recorder *Recorder
	reader   *nodeReader
	last     *reading
}

// uptime is that of a new node, in seconds.
const uptime = 1000

func newNode(t *testing.T, layout nodetest.Cgroups) *node {
	t.Parallel()
	root := t.TempDir()
	n := &node{WithT: NewWithT(t), host: host.Host{Root: root, Proc: root + "/proc"}, cgroups: layout}
	n.clock.shown, n.cgroups.Root = time.Date(2026, 12, 25, 3, 0, 0, 0, time.UTC), root+"/sys/fs/cgroup"
	n.cgroups.Set("/", nodetest.Figures{ReadBytes: 4096})
	n.cgroups.Set(n.cgroups.PodsGroup(), nodetest.Figures{})
	nodetest.Write(n.host.Proc+"/meminfo", "MemTotal: 4096 kB\nMemAvailable: 1024 kB\n")
	n.recorder = New(NewDaemons(n.host))
	n.recorder.now = func() moment { return n.clock }
	n.reader = newNodeReader(n.recorder.daemons, n.recorder.now)
	return n
}

var v2 = nodetest.Cgroups{Version: 2}

// run gives a process its figures. It started at an elapsed time, and is so many PID namespaces deep.
func (n *node) run(pid int, name string, started, cpu time.Duration, depth int) {
	folder, ticks := fmt.Sprint(n.host.Proc, "/", pid), func(d time.Duration) int64 { return d.Milliseconds() / 10 }
	nodetest.Write(folder+"/comm", name+"\n")
	nodetest.Write(folder+"/cmdline", name)
	nodetest.Write(folder+"/status", "State:\tS\nNSpid:"+strings.Repeat("\t1", depth)+"\n")
	nodetest.Write(folder+"/stat", fmt.Sprintf("%d (%s) S 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 7 0 %d 9999 256%s\n",
		pid, name, ticks(cpu), ticks(uptime*time.Second+started), strings.Repeat(" 0", 28)))
	nodetest.Write(folder+"/fd/0", "")
}

func (n *node) kill(pid int) { nodetest.Check(os.RemoveAll(fmt.Sprint(n.host.Proc, "/", pid))) }

// tick takes the first reading, or one Interval later the next. The machine's 2 CPUs are always a quarter busy.
func (n *node) tick() {
	if n.last != nil {
		n.clock = moment{n.clock.elapsed + Interval, n.clock.shown.Add(Interval)}
	}
	seconds := int(n.clock.elapsed.Seconds())
	nodetest.Write(n.host.Proc+"/uptime", fmt.Sprint(uptime+seconds, ".00 0\n"))
	nodetest.Write(n.host.Proc+"/stat", fmt.Sprintf("cpu  0 0 0 %d 0 0 0 0 0\ncpu0 0\ncpu1 0\nprocesses %d\n", 150*seconds, 3*seconds))
	n.recorder.daemons.search.pause = 0 // It goes by the real clock.
	next := n.reader.read()
	if n.last != nil {
		n.recorder.add(next.since(n.last))
	}
	n.last = next
}

// file returns a clip as a reader gets it.
func (n *node) file(clip *Clip) *history.File {
	var text bytes.Buffer
	n.Expect(history.Write(&text, clip.File())).To(Succeed())
	return nodetest.Must(history.Read(text.Bytes()))
}

func (n *node) addPod(name string, figures nodetest.Figures) nodetest.Pod {
	pod := nodetest.NewPod("shop", name)
	n.cgroups.Set(n.cgroups.PodGroup(pod), figures)
	nodetest.Append(pod.Log(n.host.Root), "")
	return pod
}

// hang makes the next read of a file wait, until the function is called.
func hang(file string) (release func()) {
	content := nodetest.Must(os.ReadFile(file))
	nodetest.Check(os.Remove(file))
	nodetest.Check(unix.Mkfifo(file, 0o600))
	return func() {
		pipe := nodetest.Must(os.OpenFile(file, os.O_RDWR, 0))
		nodetest.Check(os.Remove(file))
		nodetest.Write(file, string(content))
		nodetest.Check(pipe.Close())
	}
}

var null = math.NaN()

func beSeries(values ...float64) types.GomegaMatcher {
	return WithTransform(func(s history.Series) string { return fmt.Sprint([]float64(s)) }, Equal(fmt.Sprint(values)))
}

func TestPodsThatComeAndGoKeepTheirFiguresAndNames(t *testing.T) {
	for name, layout := range nodetest.CgroupLayouts() {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, layout)
			old := n.addPod("old", nodetest.Figures{CPU: time.Hour, Memory: 900, Inactive: 100, Tasks: 3})
			n.tick()
			n.addPod("old", nodetest.Figures{CPU: time.Hour + 10*time.Second, Memory: 1100, Inactive: 100, WrittenBytes: 500, Tasks: 4})
			nodetest.Append(old.Log(n.host.Root), strings.Repeat("x", 50))
			n.tick()
			late := nodetest.NewPod("shop", "late") // Its folder of logs comes after its cgroup.
			n.cgroups.Set(n.cgroups.PodGroup(late), nodetest.Figures{CPU: time.Second})
			n.cgroups.Remove(n.cgroups.PodGroup(old))
			nodetest.Check(os.RemoveAll(n.host.Root + "/var/log/pods"))
			n.tick()
			n.addPod("late", nodetest.Figures{CPU: 6 * time.Second})
			n.tick()

			file := n.file(n.recorder.Clip())
			n.Expect(file.Times).To(Equal([]float64{-15, -10, -5, 0}))
			n.Expect(file.Node).To(And(
				HaveField("CPUs", 2), HaveField("Cores", beSeries(0.5, 0.5, 0.5)), HaveField("ForksPerSecond", beSeries(3, 3, 3)),
				HaveField("MemoryBytes", HaveEach(3072.0*1024)), HaveField("Pods", beSeries(1, 1, 1)), HaveField("CPUPressure", BeEmpty())))
			n.Expect(file.Pods).To(ConsistOf(
				And(HaveField("Name", "old"), HaveField("Appeared", BeNil()), HaveField("Vanished", HaveValue(Equal(-5.0))),
					HaveField("Cores", beSeries(2, 0, 0)), HaveField("MemoryBytes", beSeries(1000, 0, 0)), HaveField("Tasks", beSeries(4, 0, 0)),
					HaveField("IOBytesPerSecond", beSeries(100, 0, 0)), HaveField("LogBytesPerSecond", beSeries(10, 0, 0))),
				And(HaveField("Name", "late"), HaveField("Appeared", HaveValue(Equal(-5.0))), HaveField("Vanished", BeNil()), HaveField("Cores", beSeries(0, 0.2, 1)))))
		})
	}
}

func TestADaemonIsFollowedThroughRestartsAndNotIntoAPod(t *testing.T) {
	n := newNode(t, v2)
	n.run(10, "kubelet", -time.Minute, 50*time.Second, 1)
	n.run(11, "kubelet", -2*time.Minute, time.Hour, 2)
	n.run(20, "containerd", -time.Minute, time.Second, 1)
	n.tick()
	n.run(10, "kubelet", -time.Minute, 55*time.Second, 1)
	n.tick()
	n.kill(10)
	n.tick()
	n.run(30, "kubelet", 13*time.Second, 2*time.Second, 1)
	n.tick()
	n.run(30, "kubelet", 19*time.Second, 3*time.Second, 1) // It has restarted, and has the same PID.
	n.tick()
	n.run(30, "bash", 24*time.Second, time.Second, 1)
	n.tick()

	rss := float64(256 * os.Getpagesize())
	n.Expect(n.file(n.recorder.Clip()).Daemons).To(HaveExactElements(
		And(HaveField("Name", BeEquivalentTo("kubelet")), HaveField("Starts", []float64{-12, -6}), HaveField("Cores", beSeries(1, 0, 0.4, 0.6, 0)),
			HaveField("RSSBytes", beSeries(rss, 0, rss, rss, 0)), HaveField("Threads", beSeries(7, 0, 7, 7, 0))),
		And(HaveField("Name", BeEquivalentTo("containerd")), HaveField("Starts", BeEmpty()), HaveField("Cores", beSeries(0, 0, 0, 0, 0)))))
}

func TestAReadThatHangsCostsOnlyItsOwnFiguresAndIsNotRepeated(t *testing.T) {
	n := newNode(t, v2)
	n.reader.groups.reads.Patience = 500 * time.Millisecond
	n.run(10, "kubelet", -time.Minute, 0, 1)
	pod := n.addPod("cart", nodetest.Figures{Memory: 100})
	n.tick()
	releaseGroups, releaseKubelet := hang(n.cgroups.Root+n.cgroups.PodGroup(pod)+"/cpu.stat"), hang(n.host.Proc+"/10/stat")
	reads, read := 0, n.reader.groups.read
	n.reader.groups.read = func() *groupsReading { reads++; return read() }
	n.tick()
	n.tick()
	releaseGroups()
	releaseKubelet()
	n.Eventually(n.reader.groups.take, time.Minute).ShouldNot(BeNil())
	n.Eventually(func() DaemonState { return n.recorder.daemons.Read("Kubelet").State }, time.Minute).Should(Equal(Running))
	n.Expect(reads).To(Equal(2), "one that hung, and one since")
	n.addPod("cart", nodetest.Figures{CPU: time.Minute, Memory: 100})
	n.run(10, "kubelet", -time.Minute, time.Minute, 1)
	n.tick()
	n.tick()

	// What was used meanwhile is not put into one step, and nothing seems to have come, gone or restarted.
	file := n.file(n.recorder.Clip())
	n.Expect(file.Node.ForksPerSecond).To(beSeries(3, 3, 3, 3))
	n.Expect(file.Daemons).To(ConsistOf(And(HaveField("Starts", BeEmpty()), HaveField("Cores", beSeries(null, null, null, 0)))))
	n.Expect(file.Pods).To(ConsistOf(And(
		HaveField("Appeared", BeNil()), HaveField("Vanished", BeNil()),
		HaveField("Cores", beSeries(null, null, null, 0)), HaveField("MemoryBytes", beSeries(null, null, 100, 100)))))
}

func TestAJumpOfTheClockChangesNoRateAndIsRecorded(t *testing.T) {
	n := newNode(t, v2)
	n.tick()
	n.tick()
	n.clock.shown = n.clock.shown.Add(-time.Hour)
	n.tick()
	n.clock = moment{n.clock.elapsed + time.Second, n.clock.shown.Add(time.Second + time.Minute)}

	file := n.file(n.recorder.Clip())
	n.Expect(file.Times).To(Equal([]float64{-11, -6, -1}))
	n.Expect(file.Node.Cores).To(beSeries(0.5, 0.5))
	n.Expect(file.ClockJumps).To(Equal([]history.ClockJump{{At: -1, Seconds: -3600}, {At: 0, Seconds: 60}}))
}

// idle adds steps without reading anything.
func (n *node) idle(d time.Duration) {
	for range d / Interval {
		from := n.clock
		n.clock = moment{from.elapsed + Interval, from.shown.Add(Interval)}
		n.recorder.add(&step{from: from, to: n.clock})
	}
}

func TestAClipKeepsTheMinutesBeforeHoweverLongTheCollectionTakes(t *testing.T) {
	n := newNode(t, v2)
	span := func(clip *Clip) []float64 {
		times := n.file(clip).Times
		return []float64{times[0], times[len(times)-1]}
	}
	early := n.recorder.Clip()
	n.Expect(early.File()).To(BeNil())
	n.Expect(early.Extend()).To(BeFalse())
	n.idle(10 * time.Second)
	n.Expect(early.Extend()).To(BeTrue())
	n.Expect(span(early)).To(Equal([]float64{0, 10}))

	n.idle(time.Hour)
	n.Expect(n.recorder.steps).To(HaveLen(180))
	short, long := n.recorder.Clip(), n.recorder.Clip()
	n.Expect(short.Extend()).To(BeFalse())
	n.idle(time.Minute)
	n.Expect(short.Extend()).To(BeTrue())
	n.Expect(span(short)).To(Equal([]float64{-900, 60}))
	n.idle(time.Hour)
	n.Expect(long.Extend()).To(BeFalse())
	n.Expect(span(long)).To(Equal([]float64{-900, 0}))

	n.clock.elapsed += time.Hour // The readings have stopped.
	stale := n.recorder.Clip()
	n.Expect(stale.Extend()).To(BeFalse())
	n.Expect(stale.File()).To(BeNil())
}

func TestAFileHasThePodsThatStandOutInAnyWay(t *testing.T) {
	n := newNode(t, v2)
	set := func(seconds, leaked int) {
		for i := range 10 {
			n.addPod(fmt.Sprint("large-", i), nodetest.Figures{Memory: (100 + i) << 20})
			n.addPod(fmt.Sprint("busy-", i), nodetest.Figures{CPU: time.Duration(seconds*i) * time.Second})
		}
		n.addPod("leaking", nodetest.Figures{Memory: leaked})
		n.tick()
	}
	set(0, 1<<20)
	set(5, 1<<20)
	n.addPod("new", nodetest.Figures{})
	set(10, 2<<20)

	var names []string
	for _, pod := range n.file(n.recorder.Clip()).Pods {
		names = append(names, pod.Name)
	}
	n.Expect(names).To(ConsistOf("large-7", "large-8", "large-9", "busy-7", "busy-8", "busy-9", "leaking", "new"))
}

func TestCostlyReadingsAreTakenLessOften(t *testing.T) {
	const ms = time.Millisecond
	for want, costs := range map[time.Duration][]time.Duration{
		Interval:         {900 * ms, 900 * ms, 4 * ms, 900 * ms, 900 * ms}, // A Task is at work.
		10 * time.Second: {21 * ms, 20 * ms, 22 * ms, 25 * ms, 21 * ms},
		longestInterval:  {900 * ms, 900 * ms, 900 * ms, 900 * ms, 900 * ms},
	} {
		if got := intervalFor(costs); got != want {
			t.Errorf("readings of %v are %s apart, want %s", costs, got, want)
		}
	}
}

func TestSearchesThatHangBecomeRare(t *testing.T) {
	var s search
	searches, start := 0, time.Now()
	for now := start; now.Before(start.Add(90 * 24 * time.Hour)); now = now.Add(time.Minute) {
		if s.begin(now, 0) {
			searches++
			s.end(now, 3*time.Second, time.Millisecond)
		}
	}
	if searches < 10 || searches > 20 {
		t.Errorf("%d searches in 90 days, each of which may leave a thread", searches)
	}
}
