//go:build linux

package proctree

import (
	"bytes"
	"maps"
	"strconv"
	"time"

	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
	"github.com/nodeobs/node-observability-operator/runner/internal/stuck"
)

// The limits on the descriptors that are looked at, of one process and of all.
const (
	MaxOwnDescriptors = 20_000
	maxDescriptors    = 200_000
	// firstOwn is the first descriptor after the standard ones.
	firstOwn = 3
)

var descriptorReads = stuck.Reads[int]{Patience: 500 * time.Millisecond}

// Descriptors are those of a process's descriptors that a census asks about.
type Descriptors struct {
	Sockets []Socket
	// These have the numbers of its inotify instances, its fanotify groups, and its files that have no name any more.
	Inotify, Fanotify, Deleted []int
	// Cut says that there were too many to look at.
	Cut bool
}

// Socket is a descriptor of a socket.
type Socket struct {
	FD    int
	Inode uint32
}

// ReadDescriptors looks at the descriptors of some processes, and returns them in the same order.
func ReadDescriptors(proc string, pids ...int) []Descriptors {
	all := make([]Descriptors, len(pids))
	for i, result := range stuck.Each(&descriptorReads, pids, func(pid int) Descriptors { return readDescriptors(proc, pid) }) {
		all[i] = result.Value
	}
	return all
}

func readDescriptors(proc string, pid int) (d Descriptors) {
	dir, _ := kernfile.Open(folder(proc, pid) + "/fd") // It may have ended.
	defer dir.Close()
	var buf [512]byte
	seen := 0
	for entry := range dir.Entries() {
		fd := int(kernfile.Number(entry.Name))
		if fd < firstOwn {
			continue
		}
		if seen++; seen > MaxOwnDescriptors {
			d.Cut = true
			break
		}
		switch target := dir.Link(entry.Name, buf[:]); {
		case bytes.HasPrefix(target, []byte("socket:[")):
			d.Sockets = append(d.Sockets, Socket{fd, uint32(kernfile.Value(target, "socket:["))})
		case string(target) == "anon_inode:inotify":
			d.Inotify = append(d.Inotify, fd)
		case string(target) == "anon_inode:[fanotify]":
			d.Fanotify = append(d.Fanotify, fd)
		case bytes.HasSuffix(target, []byte(" (deleted)")):
			d.Deleted = append(d.Deleted, fd)
		}
	}
	return d
}

// Descriptors returns, by PID, the descriptors of the processes that have at least some number.
// whole is false if there were too many to look at.
func (s *Snapshot) Descriptors(atLeast int) (byPID map[int]Descriptors, whole bool) {
	return s.descriptorsOf(func(p *Process) bool { return p.Files >= atLeast })
}

func (s *Snapshot) descriptorsOf(wanted func(*Process) bool) (byPID map[int]Descriptors, whole bool) {
	var pids []int
	left, whole := maxDescriptors, true
	for _, p := range s.Processes {
		if !wanted(p) {
			continue
		}
		if cost := min(p.Files, MaxOwnDescriptors); cost <= left {
			pids, left = append(pids, p.PID), left-cost
		} else {
			whole = false
		}
	}
	byPID = make(map[int]Descriptors, len(pids))
	for i, d := range ReadDescriptors(s.proc, pids...) {
		byPID[pids[i]], whole = d, whole && !d.Cut
	}
	return byPID, whole
}

// AllDescriptors is Descriptors of each process that has more than the standard ones. It takes a
// system call for each descriptor on the node, so it is for when LikelyDescriptors will not do.
func (s *Snapshot) AllDescriptors() (byPID map[int]Descriptors, whole bool) {
	return s.Descriptors(firstOwn + 1)
}

// LikelyDescriptors is AllDescriptors that reads only the first of a pool of workers, and gives the
// others the same sockets. It reads them once.
func (s *Snapshot) LikelyDescriptors() (byPID map[int]Descriptors, whole bool) {
	s.descriptors.once.Do(func() { s.descriptors.byPID, s.descriptors.whole = s.readPools() })
	return s.descriptors.byPID, s.descriptors.whole
}

// pool is what the workers of a container have in common. Most of a crowded node's processes are in one.
type pool struct {
	containerID, name string
	files             int
}

func (s *Snapshot) readPools() (byPID map[int]Descriptors, whole bool) {
	const mostOfWorker = 100 // A process with more may be among a table's largest holders.
	firstOfPool, firstFor := map[pool]int{}, map[int]int{}
	for _, p := range s.Processes {
		if p.ContainerID == "" || p.Files > mostOfWorker {
			continue
		}
		if key := (pool{p.ContainerID, p.Name, p.Files}); firstOfPool[key] == 0 {
			firstOfPool[key] = p.PID
		} else {
			firstFor[p.PID] = firstOfPool[key]
		}
	}
	byPID, whole = s.descriptorsOf(func(p *Process) bool { return p.Files > firstOwn && firstFor[p.PID] == 0 })

	// Instances of inotify are so few that each counts.
	watchers, allWatchers := s.descriptorsOf(func(p *Process) bool { return len(byPID[firstFor[p.PID]].Inotify) > 0 })
	for pid, first := range firstFor {
		if d, read := byPID[first]; read {
			byPID[pid] = Descriptors{Sockets: d.Sockets}
		}
	}
	maps.Copy(byPID, watchers)
	return byPID, whole && allWatchers
}

// File returns the path of a file in a process's folder of /proc.
func (s *Snapshot) File(pid int, name string) string { return folder(s.proc, pid) + "/" + name }

// DescriptorInfo returns the path of what /proc tells of one descriptor.
func (s *Snapshot) DescriptorInfo(pid, fd int) string { return s.File(pid, "fdinfo/"+strconv.Itoa(fd)) }
