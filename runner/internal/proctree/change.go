//go:build linux

package proctree

import (
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/runner/internal/cgroups"
	"github.com/nodeobs/node-observability-operator/runner/internal/kernfile"
)

// manyFiles is the number of descriptors from which a process's limit is read.
const manyFiles = 48

// Changes returns the processes of the later snapshot, in its order, with what they did since the earlier one.
func Changes(earlier, later *Snapshot) []census.Process {
	inherited := inheritances(earlier, later)
	changes := make([]census.Process, len(later.Processes))
	for i, p := range later.Processes {
		was := earlier.Find(p.PID)
		same := p.Is(was)
		if !same {
			was = &Process{}
			// One that was there but could not be read has no figures to compare with.
			if p.started < 0 || float64(p.started) < (earlier.uptime-1)*ticksPerSecond {
				was = p
			}
		}
		changes[i] = census.Process{
			PID: p.PID, Parent: p.Parent, Name: p.Name, State: string(rune(p.state)),
			StateHeld:  same && p.state == was.state && p.cpu == was.cpu,
			AgeSeconds: later.Age(p).Round(100 * time.Millisecond).Seconds(),
			PodUID:     p.PodUID, ContainerID: p.ContainerID,
			CPUSeconds:      float64(max(0, p.cpu-was.cpu)) / ticksPerSecond,
			ChildCPUSeconds: float64(max(0, p.childCPU-was.childCPU-inherited[p.PID].cpu)) / ticksPerSecond,
			IOBytes:         max(0, p.ioBytes-was.ioBytes-inherited[p.PID].ioBytes),
			Memory:          level(p.residentBytes, was.residentBytes),
			Threads:         level(p.Threads, was.Threads),
			Files:           level(p.Files, was.Files),
			Zombies:         level(p.Zombies, was.Zombies),
		}
		if p.PodUID == "" {
			changes[i].Cgroup = p.Group
		}
	}
	return changes
}

func level[T int | int64](now, earlier T) census.Level {
	return census.Level{Now: int64(now), Growth: int64(now - earlier)}
}

type inheritance struct{ cpu, ioBytes int64 }

// inheritances returns, by PID, what the descendants that have ended had used before the window.
// The kernel adds a child's whole life to its parent's counters as that reaps it.
func inheritances(earlier, later *Snapshot) map[int]inheritance {
	unreaped := map[int]bool{}
	for _, zombie := range later.zombies {
		unreaped[zombie.PID] = true
	}
	inherited := map[int]inheritance{}
	for _, p := range slices.Concat(earlier.Processes, earlier.zombies) {
		if p.Is(later.Find(p.PID)) || unreaped[p.PID] {
			continue
		}
		heir := earlier.Find(p.Parent)
		for depth := 0; heir != nil && !heir.Is(later.Find(heir.PID)) && depth < maxDepth; depth++ {
			heir = earlier.Find(heir.Parent)
		}
		if heir != nil {
			sum := inherited[heir.PID]
			inherited[heir.PID] = inheritance{sum.cpu + p.cpu + p.childCPU, sum.ioBytes + p.ioBytes}
		}
	}
	return inherited
}

// FileLimit returns a process's limit on descriptors if it has many, and else 0.
func (s *Snapshot) FileLimit(p *Process) int64 {
	if p.Files < manyFiles {
		return 0
	}
	var buf [2048]byte
	return kernfile.Value(kernfile.Read(folder(s.proc, p.PID)+"/limits", buf[:]), "Max open files")
}

// CPUWaits are how long threads have been ready to run and had no CPU, by PID and thread.
type CPUWaits map[int]map[string]time.Duration

// Running returns the processes whose first thread runs or is ready to.
func (s *Snapshot) Running() (pids []int) {
	for _, p := range s.Processes {
		if p.state == 'R' {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// ReadCPUWaits reads the threads of some processes, in their order, up to a limit.
func ReadCPUWaits(proc string, pids []int) CPUWaits {
	const mostThreads = 2000
	waits, left := CPUWaits{}, mostThreads
	var buf [128]byte
	for _, pid := range pids {
		if waits[pid] != nil || left <= 0 {
			continue
		}
		waits[pid] = map[string]time.Duration{}
		tasks, _ := kernfile.Open(folder(proc, pid) + "/task") // It may have ended.
		for thread := range tasks.Entries() {
			stat := tasks.Read(thread.Name+"/schedstat", buf[:])
			waits[pid][thread.Name] = time.Duration(kernfile.Number(stat[slices.Index(stat, ' ')+1:]))
			if left--; len(waits[pid]) == mostThreads {
				break
			}
		}
		tasks.Close()
	}
	return waits
}

// SecondsSince returns what a process's threads have waited since an earlier reading, or 0 if that lacks the process.
func (w CPUWaits) SecondsSince(earlier CPUWaits, pid int) float64 {
	if earlier[pid] == nil {
		return 0
	}
	var sum time.Duration
	for thread, waited := range w[pid] {
		sum += max(0, waited-earlier[pid][thread])
	}
	return cgroups.Seconds(sum)
}
