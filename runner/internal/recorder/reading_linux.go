package recorder

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/podlogs"
	"github.com/nodeobs/node-observability-operator/runner/internal/podusage"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

const (
	// maxPods is twice what any distribution lets a node run. It bounds the memory at 4 MiB.
	maxPods = 500
	// reopenInterval is how often the cgroups' layout is read again: a kubelet makes its groups when it first starts.
	reopenInterval = time.Minute
)

// reading is a node's counters at one moment. A part that could not be read is nil.
type reading struct {
	at      moment
	machine *podusage.MachineReading
	// daemons and their openFiles are in the order of a step's.
	daemons   [2]DaemonReading
	openFiles [2]int
	groups    *groupsReading
	logs      *logsReading
	// pods has the identity of each of the groups' pods.
	pods map[string]*pod
}

type groupsReading struct {
	node cgroups.Counters
	// pods are by UID.
	pods map[string]cgroups.Counters
	// podCount includes those beyond maxPods.
	podCount int
	countsIO bool
}

type logsReading struct {
	names map[string]podlogs.Pod
	// written is what each pod, by UID, has logged since the logs were last read.
	written map[string]int64
}

// nodeReader reads a node in parts, so that one that hangs costs only its own figures.
type nodeReader struct {
	host    host.Host
	daemons *Daemons
	now     func() moment

	machine part[*podusage.MachineReading]
	groups  part[*groupsReading]
	logs    part[*logsReading]
	pods    map[string]*pod
}

func newNodeReader(daemons *Daemons, now func() moment) *nodeReader {
	h := daemons.host
	n := &nodeReader{host: h, daemons: daemons, now: now}
	n.machine.init(func() *podusage.MachineReading { return new(podusage.ReadMachine(h.Proc)) })
	n.groups.init((&groupsReader{host: h}).read)
	n.logs.init((&logsReader{host: h}).read)
	return n
}

// part is a read that can hang, and that is not made again while it does.
type part[T any] struct {
	reads stuck.Reads[struct{}]
	// underWay guards the state that read keeps from one call to the next.
	underWay sync.Mutex
	read     func() T
}

func (p *part[T]) init(read func() T) { p.read, p.reads.Patience = read, 2*time.Second }

// take returns the zero value if the read hangs. It passes a panic on to its caller.
func (p *part[T]) take() T {
	type outcome struct {
		value    T
		panicked any
	}
	result := stuck.One(&p.reads, struct{}{}, func() (o outcome) {
		defer func() { o.panicked = recover() }()
		if p.underWay.TryLock() {
			defer p.underWay.Unlock()
			o.value = p.read()
		}
		return o
	})
	if result.Value.panicked != nil {
		panic(result.Value.panicked)
	}
	return result.Value.value
}

func (n *nodeReader) read() *reading {
	r := &reading{}
	// The daemons come first, as a search for them can take long. The logs come last, as they are what is likely to hang.
	for i, target := range []v1alpha2.Target{v1alpha2.TargetKubelet, v1alpha2.TargetRuntime} {
		if r.daemons[i] = n.daemons.Read(target); r.daemons[i].State == Running {
			r.openFiles[i] = proctree.OpenFiles(n.host.Proc, r.daemons[i].PID)
		}
	}
	r.at = n.now()
	r.machine, r.groups, r.logs = n.machine.take(), n.groups.take(), n.logs.take()
	if r.groups != nil {
		n.pods = identify(r, n.pods)
		r.pods = n.pods
	}
	return r
}

// identify keeps the identity of each pod that is known, unless its name has just been found.
func identify(r *reading, known map[string]*pod) map[string]*pod {
	pods := make(map[string]*pod, len(r.groups.pods))
	for uid := range r.groups.pods {
		var named podlogs.Pod
		if r.logs != nil {
			named = r.logs.names[uid]
		}
		if pods[uid] = known[uid]; pods[uid] == nil || pods[uid].name == "" && named.Name != "" {
			pods[uid] = &pod{uid: uid, namespace: named.Namespace, name: named.Name}
		}
	}
	return pods
}

type groupsReader struct {
	host      host.Host
	fs        *cgroups.FS
	podsGroup string
	opened    time.Time
}

func (g *groupsReader) read() *groupsReading {
	if time.Since(g.opened) >= reopenInterval {
		g.opened = time.Now()
		if g.fs, _ = cgroups.Open(g.host.Resolve("/sys/fs/cgroup")); g.fs != nil && g.podsGroup == "" { // A node without them has no figures of pods.
			g.podsGroup = g.fs.PodsGroup()
		}
	}
	if g.fs == nil {
		return nil
	}
	groups := g.fs.Pods(g.podsGroup)
	r := &groupsReading{node: g.fs.ReadUse("/"), pods: make(map[string]cgroups.Counters, len(groups)), podCount: len(groups), countsIO: g.fs.CountsIO()}
	for _, uid := range slices.Sorted(maps.Keys(groups))[:min(len(groups), maxPods)] {
		if counters := g.fs.ReadUse(groups[uid]); counters.Found {
			r.pods[uid] = counters
		}
	}
	if len(groups) == 0 {
		g.podsGroup = "" // Another kubelet, or another driver, may make it elsewhere.
	}
	return r
}

type logsReader struct {
	host   host.Host
	folder string
	growth *podlogs.Growth
}

func (l *logsReader) read() *logsReading {
	if folder := l.host.Resolve(podlogs.PodsFolder); folder != l.folder {
		l.folder, l.growth = folder, podlogs.NewGrowth(folder)
	}
	r := &logsReading{names: podlogs.Pods(l.folder), written: map[string]int64{}}
	l.growth.Sample(r.names)
	for container, written := range l.growth.Written {
		r.written[container.PodUID] += written
	}
	clear(l.growth.Written)
	return r
}

// since returns the step from the reading before this one.
func (r *reading) since(earlier *reading) *step {
	s := &step{from: earlier.at, to: r.at}
	s.node = r.nodeSince(earlier, s)
	for i := range s.daemons {
		s.daemons[i] = r.daemonSince(earlier, i, s)
	}
	if r.groups != nil {
		s.pods = make([]podStep, 0, len(r.pods))
		for _, p := range r.pods {
			s.pods = append(s.pods, r.podSince(earlier, p, s))
		}
	}
	return s
}

func (s *step) length() time.Duration { return s.to.elapsed - s.from.elapsed }

func (s *step) perSecond(amount float64) figure { return figure(max(amount, 0) / s.length().Seconds()) }

func (r *reading) nodeSince(earlier *reading, s *step) nodeStep {
	n := nodeStep{
		cores: unknown, memory: unknown, forks: unknown, oomKills: unknown, pods: unknown,
		cpuPressure: unknown, memoryPressure: unknown, ioPressure: unknown,
	}
	if r.machine != nil && earlier.machine != nil {
		if m := r.machine.Since(*earlier.machine); m.CPUs > 0 {
			n.cpus, n.totalMemory = m.CPUs, m.Memory.Limit
			n.cores = s.perSecond(float64(m.CPUs)*s.length().Seconds() - m.IdleSeconds - m.StolenSeconds)
			n.memory, n.forks, n.oomKills = figure(m.Memory.Now), s.perSecond(float64(m.Forks)), figure(max(m.OOMKills, 0))
			if w := m.Waits; w != nil {
				n.cpuPressure, n.memoryPressure, n.ioPressure = min(s.perSecond(w.CPU), 1), min(s.perSecond(w.Memory), 1), min(s.perSecond(w.IO), 1)
			}
		}
	}
	if r.groups != nil {
		n.pods = figure(r.groups.podCount)
		// Where the node is itself a container, the machine's account includes its neighbours.
		if r.groups.node.CPU > 0 {
			if n.cores = unknown; earlier.groups != nil && earlier.groups.node.CPU > 0 {
				n.cores = s.perSecond((r.groups.node.CPU - earlier.groups.node.CPU).Seconds())
			}
		}
	}
	return n
}

func (r *reading) daemonSince(earlier *reading, which int, s *step) daemonStep {
	is, was := r.daemons[which], earlier.daemons[which]
	d := daemonStep{name: cmp.Or(is.Name, was.Name), cores: unknown, rss: unknown, threads: unknown, files: unknown}
	if is.State == Unread {
		return d
	}
	d.rss, d.threads, d.files = figure(is.ResidentBytes), figure(is.Threads), figure(r.openFiles[which])
	if used, ok := is.CPUSince(was, s.length()); ok {
		d.cores = s.perSecond(used.Seconds())
	}
	if is.State == Running && !is.continues(was) {
		d.started = s.to.elapsed - is.Age
	}
	return d
}

func (r *reading) podSince(earlier *reading, p *pod, s *step) podStep {
	is := r.groups.pods[p.uid]
	own := podStep{pod: p, memory: figure(is.WorkingSet), tasks: figure(is.Tasks), cores: unknown, io: unknown, log: unknown}
	if earlier.groups != nil {
		was, existed := earlier.groups.pods[p.uid]
		// On a node with too many pods, it may only have been left out before.
		if own.appeared = !existed && earlier.groups.podCount <= maxPods; existed || own.appeared {
			used := is.Since(was)
			if own.cores = s.perSecond(used.CPUSeconds); r.groups.countsIO {
				own.io = s.perSecond(float64(used.IOBytes))
			}
		}
	}
	if r.logs != nil && earlier.logs != nil {
		own.log = s.perSecond(float64(r.logs.written[p.uid]))
	}
	return own
}
