//go:build linux

// Package podusage follows a node's pods and other cgroups through a window.
package podusage

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
	"github.com/nodeobs/node-observability-operator/runner/internal/proctree"
)

// The limits on what is listed.
const (
	maxPods       = 5000
	maxContainers = 64
	maxUnits      = 256
)

// logInterval is the least time between two readings of the logs, unless a pod needs its name.
const logInterval = 2500 * time.Millisecond

// Watch is what has been seen of the pods since the window opened.
type Watch struct {
	// Opened is the time of the first reading.
	Opened time.Time

	fs        *cgroups.FS
	proc      string
	podsGroup string
	logs      *logs
	pods      map[string]*pod
	// tooMany says that a pod was left out.
	tooMany bool
	machine machine
	// before has the first reading of each group.
	before map[string]cgroups.Counters
	// named is when the logs were last read.
	named time.Time
	// oomKills is the machine's count at the last sample.
	oomKills int64

	// window and io are set as it ends. io has the sum of each group's processes.
	window time.Duration
	io     map[string]int64
}

// pod is a pod that had a cgroup at some time.
type pod struct {
	census.Pod
	group    string
	lastSeen time.Time
	// sandbox is the ID of the container of which only the freezer is read, if any.
	sandbox string
	// killed has the containers in which a sample saw OOM kills, by ID. Version 1 forgets those with the container.
	killed map[string]census.Container
}

// Open takes the first reading. daemons has the PID of each one that runs.
func Open(h host.Host, fs *cgroups.FS, members *cgroups.Members, daemons map[artifact.Daemon]int) *Watch {
	w := &Watch{fs: fs, proc: h.Proc, podsGroup: members.PodsGroup, logs: newLogs(h), pods: map[string]*pod{}, before: map[string]cgroups.Counters{}}
	w.Opened, w.machine = time.Now(), readMachine(h.Proc)
	w.oomKills = w.machine.oomKills
	groups := append(slices.Collect(maps.Keys(w.otherGroups(members, daemons))), "/")
	names := w.logs.containerNames()
	for uid, group := range fs.Pods(w.podsGroup) {
		if p := w.add(uid, group, w.Opened); p != nil {
			containers := fs.Containers(group)
			if p.sandbox = sandboxAmong(containers, names); p.sandbox != "" {
				w.before[containers[p.sandbox]] = cgroups.Counters{Frozen: fs.Frozen(containers[p.sandbox])}
				delete(containers, p.sandbox)
			}
			groups = slices.AppendSeq(append(groups, group), maps.Values(containers))
		}
	}
	for _, group := range groups {
		w.before[group] = fs.ReadFirst(group)
	}
	w.name()
	return w
}

// sandboxAmong returns the ID of a pod's sandbox, which is the only one of its containers with no log, or nothing.
// A sandbox only sleeps, and reading it would be a third of all the work.
func sandboxAmong(containers, names map[string]string) string {
	unnamed := slices.DeleteFunc(slices.Collect(maps.Keys(containers)), func(id string) bool { return names[id] != "" })
	if len(unnamed) != 1 || len(containers) == 1 {
		return ""
	}
	return unnamed[0]
}

func (w *Watch) add(uid, group string, now time.Time) *pod {
	if len(w.pods) == maxPods {
		w.tooMany = true
		return nil
	}
	w.pods[uid] = &pod{Pod: census.Pod{UID: uid}, group: group, lastSeen: now}
	return w.pods[uid]
}

// Sample notes the pods that have come and gone, what they have logged, and their OOM kills.
func (w *Watch) Sample() {
	w.list(time.Now())
	// The logs must be read between two rotations, which are 10 s apart, and before a new pod is gone again.
	unnamed := func(p *pod) bool { return p.Name == "" && !p.Appeared.IsZero() && time.Since(p.lastSeen) < logInterval }
	if time.Since(w.named) >= logInterval || slices.ContainsFunc(slices.Collect(maps.Values(w.pods)), unnamed) {
		w.name()
	}
	if kills := readOOMKills(w.proc); w.fs.Version == 1 && kills != w.oomKills {
		w.oomKills = kills
		w.noteOOMKills()
	}
}

func (w *Watch) list(now time.Time) {
	if w.podsGroup == "" {
		w.podsGroup = w.fs.PodsGroup() // The kubelet makes it when it first starts.
	}
	for uid, group := range w.fs.Pods(w.podsGroup) {
		if p := w.pods[uid]; p != nil {
			p.group, p.lastSeen = group, now
		} else if p := w.add(uid, group, now); p != nil {
			p.Appeared = now.UTC()
		}
	}
}

// name reads the logs' folders. That of a pod is made after its cgroup, and may go soon after it.
func (w *Watch) name() {
	w.named = time.Now()
	for uid, named := range w.logs.sample() {
		if p := w.pods[uid]; p != nil {
			p.Namespace, p.Name = named.Namespace, named.Name
		}
	}
}

func (w *Watch) noteOOMKills() {
	var names map[string]string
	for _, p := range w.pods {
		for id, group := range w.fs.Containers(p.group) {
			if id == p.sandbox {
				continue
			}
			kills := w.fs.ReadOOMKills(group) - w.before[group].OOMKills
			if _, known := p.killed[id]; kills <= 0 || !known && len(p.killed) == maxContainers {
				continue
			}
			if names == nil {
				names = w.logs.containerNames()
			}
			if p.killed == nil {
				p.killed = map[string]census.Container{}
			}
			p.killed[id] = census.Container{ID: id, Name: names[id], Usage: census.Usage{OOMKills: kills}}
		}
	}
}

// otherGroups returns the groups outside the pods, each with the daemons that are in it.
func (w *Watch) otherGroups(members *cgroups.Members, daemons map[artifact.Daemon]int) map[string][]artifact.Daemon {
	groups := map[string][]artifact.Daemon{}
	for _, unit := range w.fs.Units(w.podsGroup, maxUnits) {
		groups[unit] = nil
	}
	if w.podsGroup != "" {
		groups[w.podsGroup] = nil
	}
	for _, name := range slices.Sorted(maps.Keys(daemons)) {
		for _, group := range members.GroupsAround(daemons[name]) {
			groups[group] = append(groups[group], name)
		}
	}
	return groups
}

// End takes the last reading. changes are those of the closing snapshot's processes.
func (w *Watch) End(closing *proctree.Snapshot, changes []census.Process, daemons map[artifact.Daemon]int) *census.Pods {
	now, machine := time.Now(), readMachine(w.proc)
	w.window, w.io = now.Sub(w.Opened), ioByGroup(closing, changes)
	file := &census.Pods{
		Header: census.Between(w.Opened, now), CgroupVersion: w.fs.Version, Machine: machine.since(w.machine), Node: w.usage("/"), Pods: []census.Pod{},
	}
	if cpus := w.fs.CPUs(); cpus > 0 {
		file.Machine.CPUs = cpus
	}
	for group, inIt := range w.otherGroups(closing.Members, daemons) {
		// A group that is old, and was not read at first, has nothing to be compared with.
		if _, read := w.before[group]; read || w.isNew(group, closing) {
			file.Groups = append(file.Groups, census.Group{Path: group, Daemons: inIt, HoldsPods: group == w.podsGroup, Usage: w.usage(group)})
		}
	}
	w.list(now)
	for _, p := range w.pods {
		w.finish(p, now)
	}

	w.name()
	names, own := w.logs.containerNames(), closing.Members.Owner(closing.Members.GroupOf(os.Getpid())).PodUID
	for container, written := range w.logs.written {
		if p := w.pods[container.PodUID]; p != nil {
			if p.LogBytes == nil {
				p.LogBytes = map[string]int64{}
			}
			p.LogBytes[container.Name] = written
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(w.pods)) {
		p := w.pods[uid]
		p.Runner = uid == own
		for i, container := range p.Containers {
			if container.Name == "" {
				p.Containers[i].Name = names[container.ID]
			}
		}
		file.Pods = append(file.Pods, p.Pod)
	}
	addUp(file)

	if w.tooMany {
		file.Incomplete = append(file.Incomplete, fmt.Sprintf("only the first %d pods are listed", maxPods))
	}
	if w.logs.hung {
		file.Incomplete = append(file.Incomplete, "reading the pods' logs hung, so names and the growth of logs may be missing")
	}
	return file
}

// isNew reports whether all that a group has used can have been within the window.
func (w *Watch) isNew(group string, closing *proctree.Snapshot) bool {
	return !slices.ContainsFunc(closing.Processes, func(p *proctree.Process) bool {
		return within(p.Group, group) && closing.Age(p) > time.Since(w.Opened)
	})
}

// finish gives a pod its figures. Of one that is gone, only those that samples saw are left.
func (w *Watch) finish(p *pod, now time.Time) {
	containers := map[string]census.Container{}
	maps.Copy(containers, p.killed)
	if p.lastSeen.Equal(now) {
		p.Usage = w.usage(p.group)
		for id, group := range w.fs.Containers(p.group) {
			if id == p.sandbox {
				containers[id] = census.Container{ID: id, Usage: census.Usage{Frozen: w.before[group].Frozen && w.fs.Frozen(group)}}
				continue
			}
			usage := w.usage(group)
			usage.OOMKills = max(usage.OOMKills, p.killed[id].OOMKills)
			containers[id] = census.Container{ID: id, Name: p.killed[id].Name, Usage: usage}
		}
	} else {
		p.Vanished = p.lastSeen.UTC()
	}
	var kills, refused int64
	for _, id := range slices.Sorted(maps.Keys(containers)) {
		p.Containers = append(p.Containers, containers[id])
		kills, refused = kills+containers[id].OOMKills, refused+containers[id].RefusedForks
	}
	// Depending on the kernel, a group's count includes those below it or does not.
	p.OOMKills, p.RefusedForks = max(p.OOMKills, kills), max(p.RefusedForks, refused)
}

// usage is zero for a group that has just gone.
func (w *Watch) usage(group string) census.Usage {
	counters := w.fs.Read(group)
	if !counters.Found {
		return census.Usage{}
	}
	before := w.before[group]
	usage := counters.Since(before)
	if before.Found {
		usage = fitToWindow(usage, counters.At.Sub(before.At), w.window)
	}
	// Version 1 never counts what is written through the page cache.
	if w.fs.Version == 1 || usage.IOBytes == 0 {
		usage.IOBytes = max(usage.IOBytes, w.io[group])
	}
	return usage
}
