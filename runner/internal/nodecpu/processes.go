//go:build linux

package nodecpu

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/perf"
)

const (
	maxProcesses = 4096
	// maxMappings bounds those of one process, and maxAllMappings those of all.
	maxMappings, maxAllMappings = 256, 12_000
	// A process moves into its container as it starts, so until then or while it is young it is inspected
	// for each sample, and later once in each inspectInterval.
	youth, inspectInterval = time.Second, 10 * time.Second
	// lastSamples is how long a process is kept after its first thread has ended. Freeing its memory takes time.
	lastSamples = time.Second
)

// side is whose a process is.
type side int

const (
	// unseen is a process that ended before it could be inspected.
	unseen side = iota
	ofHost
	ofWorkload
)

type process struct {
	pid  int
	name string
	cgroups.Owner
	side  side
	image image
	// earlier is the program that it ran before, until the first mapping of the new one is known.
	earlier *mapping
	// started is zero for a process that is older than the sampling.
	started, inspected, ended time.Time
	// hung says that a read of it did not return, so that no more are tried.
	hung bool
}

// image is a process's executable memory. A child shares its parent's mappings, so they are only appended to.
type image struct {
	mappings []*mapping
	// known says that mappings has all of them, and fromStart that the first is the program itself.
	known, fromStart bool
}

type mapping struct {
	start, end, offset uint64
	file               fileID
	// selfCopy says that the memory is of a copy of file, which a container runtime made of itself.
	selfCopy bool
	// triedBy is the last PID through which the file could not be opened. Its parent or child may do better.
	triedBy int
}

// fileID tells files apart. A program that is replaced on disk gets another inode.
type fileID struct {
	device, inode uint64
	path          string
}

func newMapping(m perf.Mapping) *mapping {
	return &mapping{start: m.Start, end: m.End, offset: m.Offset, file: fileID{m.Device, m.Inode, strings.TrimSuffix(m.Path, " (deleted)")}}
}

// at returns the mapping that holds an address, or nil. A later one replaces an earlier one.
func (im image) at(address uint64) *mapping {
	for _, m := range slices.Backward(im.mappings) {
		if address >= m.start && address < m.end {
			return m
		}
	}
	return nil
}

// isSelfCopy reports whether the process runs a runtime's copy of itself, as runc does while it becomes a container.
func (im image) isSelfCopy() bool {
	return im.fromStart && len(im.mappings) > 0 && im.mappings[0].selfCopy
}

// copies recognises the copy of itself that runc or crun runs, so that no container can overwrite the
// real one. It is in memory, or at the top of a mount that is attached nowhere. Its names are
// read from the original, as the copy is a new file each time.
func (m *mapping) copies(original *mapping) bool {
	name := m.file.path
	inMemory := strings.HasPrefix(name, "/memfd:") && strings.Contains(name, "_cloned:")
	detached := name == "/" || name == "/"+path.Base(original.file.path)
	return (inMemory || detached) && !original.selfCopy && m.file != original.file && m.offset == original.offset && m.end-m.start == original.end-original.start
}

// processes follows the node's processes through the kernel's records, which also tell of those
// that end too soon to be read in /proc.
type processes struct {
	inspector *inspector
	byPID     map[int]*process
	// started are those that have started a program since inspectStarted.
	started []*process
	// mappings is at least the number that they hold.
	mappings int
}

func newProcesses(inspector *inspector) *processes {
	return &processes{inspector: inspector, byPID: map[int]*process{}}
}

func (ps *processes) get(pid int) *process {
	if ps.byPID[pid] == nil {
		ps.put(&process{pid: pid})
	}
	return ps.byPID[pid]
}

func (ps *processes) put(p *process) {
	if len(ps.byPID) >= maxProcesses {
		ps.forgetAll()
	}
	ps.byPID[p.pid] = p
}

func (ps *processes) update(record perf.Record, now time.Time) {
	switch record := record.(type) {
	case perf.Fork:
		child := &process{pid: record.PID, started: now}
		if record.Parent > 0 {
			parent := ps.get(record.Parent)
			if parent.inspected.IsZero() && parent.started.IsZero() {
				ps.inspect(parent, now)
			}
			child.name, child.Owner, child.side, child.image = parent.name, parent.Owner, parent.side, parent.image
			child.image.mappings = slices.Clip(child.image.mappings)
		}
		ps.put(child)
	case perf.Name:
		p := ps.get(record.PID)
		if p.name = record.Name; record.Exec {
			p.exec(now)
		}
	case perf.Mapping:
		if p := ps.byPID[record.PID]; p != nil && p.image.known {
			ps.addMapping(p, newMapping(record))
		}
	case perf.Exit:
		if p := ps.byPID[record.PID]; p != nil {
			p.ended = now
		}
	}
}

func (p *process) exec(now time.Time) {
	p.earlier, p.started, p.inspected, p.ended = nil, now, time.Time{}, time.Time{}
	if p.side == ofWorkload {
		p.image = image{}
		return
	}
	if len(p.image.mappings) > 0 {
		p.earlier = p.image.mappings[0]
	}
	// This is how a workload begins too, so the new program is not yet known to be the host's.
	p.side, p.image = unseen, image{known: true, fromStart: true}
}

func (ps *processes) addMapping(p *process, m *mapping) {
	if p.image.fromStart && len(p.image.mappings) == 0 {
		if p.earlier != nil && m.copies(p.earlier) {
			m.file, m.selfCopy = p.earlier.file, true
			p.name = path.Base(m.file.path) // The kernel names it after a descriptor, such as 6.
		}
		p.earlier, ps.started = nil, append(ps.started, p)
	}
	if len(p.image.mappings) >= maxMappings {
		p.image = image{} // The next inspection reads those that it still has.
		return
	}
	p.image.mappings = append(p.image.mappings, m)
	ps.countMappings(1)
}

func (ps *processes) countMappings(added int) {
	if ps.mappings += added; ps.mappings > maxAllMappings {
		ps.forgetAll()
	}
}

// sampled returns the process of a sample. It always has a name.
func (ps *processes) sampled(pid int, now time.Time) *process {
	p := ps.get(pid)
	if p.isDue(now) {
		ps.inspect(p, now)
	}
	if p.name == "" {
		p.name = endedProcess
	}
	return p
}

// isDue reports whether a process that has been sampled is to be inspected.
func (p *process) isDue(now time.Time) bool {
	if now.Sub(p.started) >= youth {
		return now.Sub(p.inspected) >= inspectInterval
	}
	arrived := p.side == ofWorkload && p.ContainerID != ""
	return !arrived && !p.isStarting(now) && now.After(p.inspected)
}

// isStarting reports whether the host has only just started a process, whose program may be in the next records. In /proc
// it can be in a container by now, as runc's copy of itself is, and would be taken for that container's own code.
func (p *process) isStarting(now time.Time) bool {
	return p.started.Equal(now) && (p.side == ofHost && p.inspected.IsZero() || p.earlier != nil)
}

// inspectStarted inspects the processes that have just started a program, and returns those that are the host's.
func (ps *processes) inspectStarted(now time.Time) (hosts []*process) {
	for _, p := range ps.started {
		if p.inspected.IsZero() {
			ps.inspect(p, now)
		}
		if p.side == ofHost && len(p.image.mappings) > 0 {
			hosts = append(hosts, p)
		}
	}
	ps.started = nil
	return hosts
}

func (ps *processes) inspect(p *process, now time.Time) {
	if p.inspected = now; p.hung || !p.ended.IsZero() && p.name != "" {
		return
	}
	seen, returned := ps.inspector.inspect(p.pid, p.Owner, !p.image.known)
	if p.hung = !returned; p.name == "" {
		p.name = ps.inspector.node.Command(p.pid) // This takes no lock that a stuck process holds.
	}
	if seen.side == unseen {
		return
	}
	p.Owner, p.side = seen.Owner, seen.side
	if p.side == ofWorkload && !p.image.isSelfCopy() {
		p.image = image{}
	} else if seen.mappings != nil {
		p.image = image{mappings: seen.mappings, known: true}
		ps.countMappings(len(seen.mappings))
	}
}

func (ps *processes) forgetEnded(now time.Time) {
	maps.DeleteFunc(ps.byPID, func(_ int, p *process) bool { return !p.ended.IsZero() && now.Sub(p.ended) >= lastSamples })
	held := map[*mapping]bool{}
	for _, p := range ps.byPID {
		for _, m := range p.image.mappings {
			held[m] = true
		}
	}
	ps.mappings = len(held)
}

// forgetAll has each process read again from /proc when it is next sampled.
func (ps *processes) forgetAll() {
	clear(ps.byPID)
	ps.mappings = 0
}
